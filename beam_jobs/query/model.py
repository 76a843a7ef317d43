"""The user's own upscaler, read from storage."""

import posixpath
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id
from sr_engine.errors import UsageError
from sr_engine.methods.upscaler import Upscaler

_MOST_BYTES = 2**31  # protobuf's limit, and so that of an ONNX model in one file


@dataclass(frozen=True)
class Model:
    name: str
    """Its file's name."""
    id: str
    """A hash of its file."""
    upscaler: Upscaler

    @classmethod
    def read(cls, location: files.Location) -> Self:
        """Load an ONNX file and try it out, or raise `UsageError` with the reason that it does not fit."""
        uri = files.absolute(location)
        try:
            found = files.stat(uri)
            if found is None:
                raise UsageError("there is no such file")
            if found.size >= _MOST_BYTES:
                raise UsageError("it is larger than an ONNX file can be")
            data = files.read(uri)
            return cls(posixpath.basename(uri), content_id(data), _upscaler(data))
        except (UsageError, IsADirectoryError, PermissionError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise UsageError(f"the model {location} cannot be used: {reason}") from None


# A job checks its model before it starts, and each of a worker's threads then opens it.
_upscaler = lru_cache(maxsize=1)(Upscaler)


def checked_uri(location: files.Location | None) -> str | None:
    """Where workers find a model, which has been tried out."""
    if location is None:
        return None
    Model.read(location)
    return files.absolute(location)


def open_model(uri: str | None) -> Model | None:
    return Model.read(uri) if uri else None
