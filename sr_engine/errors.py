"""Faults that a user can mend. Their messages are shown as they are, without a traceback."""


class ScenesrError(Exception):
    """Something outside the program went wrong."""


class UsageError(ScenesrError, ValueError):
    """The call itself is wrong, so no item was attempted."""


class ImageError(ScenesrError):
    """One image cannot be used."""
