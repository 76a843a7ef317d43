"""The formats that results can be written in."""

from typing import Literal

from sr_engine.errors import UsageError

Format = Literal["png", "jpeg", "jpg", "webp", "tiff", "tif"]
EXTENSIONS: dict[Format, str] = {"png": "png", "jpeg": "jpg", "webp": "webp", "tiff": "tif"}


def format_named(name: str) -> Format:
    """The format with this name or extension, under its name in `EXTENSIONS`."""
    for kind, extension in EXTENSIONS.items():
        if name in (kind, extension):
            return kind
    raise UsageError(f"the format must be one of {', '.join(EXTENSIONS)}")
