"""The formats that results can be written in."""

from typing import Literal

Format = Literal["png", "jpeg", "webp", "tiff"]
EXTENSIONS: dict[Format, str] = {"png": "png", "jpeg": "jpg", "webp": "webp", "tiff": "tif"}
