"""Training photos."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sr_engine.arrays import Bytes


def load_photos(folder: Path, *, limit: int | None = None) -> list[Bytes]:
    """The JPEG and PNG photos under a folder, in name order, as RGB of at most 1,024 pixels."""
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg", ".png"})
    if not paths:
        raise SystemExit(f"{folder} holds no JPEG or PNG photos")
    photos = []
    for path in paths[:limit]:
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        image.thumbnail((1024, 1024), Image.Resampling.LANCZOS)
        if min(image.size) >= 320:
            photos.append(np.asarray(image))
    return photos


def augment(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """A reoriented, and sometimes smaller, copy."""
    image = Image.fromarray(photo)
    if rng.random() < 0.35:
        zoom = rng.uniform(0.6, 0.9)
        size = (round(image.width * zoom), round(image.height * zoom))
        image = image.resize(size, Image.Resampling.LANCZOS)
    return reoriented(np.asarray(image), rng)


def reoriented(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """A flipped, and sometimes recoloured or grey, copy whose sides are multiples of 8."""
    image = Image.fromarray(photo)
    if rng.random() < 0.04:
        image = image.convert("L").convert("RGB")
    if (turn := int(rng.integers(8))) < len(Image.Transpose):
        image = image.transpose(Image.Transpose(turn))
    pixels = np.asarray(image)[: image.height // 8 * 8, : image.width // 8 * 8]
    return np.ascontiguousarray(pixels[..., ::-1] if rng.random() < 0.15 else pixels)
