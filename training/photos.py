"""Training photos."""

from pathlib import Path

import numpy as np
from PIL import Image

from sr_engine.arrays import Bytes, size_of
from sr_engine.errors import ImageError
from sr_engine.imaging.decode import decode

_LEAST_SIDE, _MOST_SIDE = 320, 1024  # pixels
_SHRUNK_SHARE, _ZOOMS = 0.35, (0.6, 0.9)
_GREY_SHARE, _RECOLOURED_SHARE = 0.04, 0.15
_TURNS = (*Image.Transpose, None)
_SIDE_STEP = 8  # so that a photo shrinks evenly by 2, 4 or 8


def load_photos(folder: Path) -> list[Bytes]:
    """The JPEG and PNG photos under a folder, in name order, as RGB of at most 1,024 pixels a side.

    Hidden files are passed over, and so are photos with a side under 320 pixels.
    """
    paths = sorted(
        p for p in folder.rglob("[!.]*") if p.suffix.lower() in {".jpg", ".jpeg", ".png"}
    )
    photos = [photo for photo in map(_read, paths) if min(size_of(photo)) >= _LEAST_SIDE]
    if len(photos) < 2:
        raise SystemExit(
            f"Training needs JPEG or PNG photos of at least {_LEAST_SIDE} pixels a side, "
            f"some to learn from and some to score on. {folder} holds {len(photos)}."
        )
    return photos


def _read(path: Path) -> Bytes:
    try:
        image = Image.fromarray(decode(path.read_bytes()).rgb())
    except (ImageError, OSError) as error:
        raise SystemExit(f"{path} cannot be read: {error}") from None
    image.thumbnail((_MOST_SIDE, _MOST_SIDE), Image.Resampling.LANCZOS)
    return np.asarray(image)


def augment(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """A reoriented, and sometimes smaller, copy."""
    image = Image.fromarray(photo)
    if rng.random() < _SHRUNK_SHARE:
        zoom = rng.uniform(*_ZOOMS)
        size = (round(image.width * zoom), round(image.height * zoom))
        image = image.resize(size, Image.Resampling.LANCZOS)
    return reoriented(np.asarray(image), rng)


def reoriented(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """A turned or flipped, and sometimes recoloured or grey, copy whose sides are multiples of 8."""
    image = Image.fromarray(photo)
    if rng.random() < _GREY_SHARE:
        image = image.convert("L").convert("RGB")
    if (turn := _TURNS[rng.integers(len(_TURNS))]) is not None:
        image = image.transpose(turn)
    height, width = (side - side % _SIDE_STEP for side in (image.height, image.width))
    pixels = np.asarray(image)[:height, :width]
    return np.ascontiguousarray(pixels[..., ::-1] if rng.random() < _RECOLOURED_SHARE else pixels)
