"""EXIF's orientation, from 1 to 8: what has to be done to the stored pixels to make them upright."""

import PIL.Image
from PIL import ExifTags

from sr_engine.arrays import Size

UPRIGHT = 1
# The three steps are taken in this order.
TRANSPOSED = {5, 6, 7, 8}
MIRRORED = {2, 3, 6, 7}
FLIPPED = {3, 4, 7, 8}


def orientation_of(exif: PIL.Image.Exif) -> int:
    """A missing or invalid tag means upright."""
    orientation = exif.get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else UPRIGHT


def turned_size(size: Size, orientation: int) -> Size:
    """The upright size of stored pixels, or the stored size of upright ones."""
    return size[::-1] if orientation in TRANSPOSED else size
