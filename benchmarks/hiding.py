"""How often something that is only in the reference shows in a result.

Faces and number plates are hidden in the input, and patterned objects are missing from it. The
reference is the input's original, another crop of that, or that crop turned a little as a view.
"""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cyclopts
import numpy as np
import PIL.Image
import skimage.data
from PIL import ImageDraw, ImageFilter, ImageFont

from beam_jobs import api
from sr_engine import metrics
from sr_engine.arrays import to_bytes
from sr_engine.compute import limit_library_threads
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode

Photo = PIL.Image.Image

_SCALE, _FRAME, _SHIFT = 4, (640, 448), 36  # a view lies this many pixels further down and right
_TURN = 1.5  # degrees
_CELL = 180  # pixels across, of which each thing has its own
_HEIGHTS = {"face": (4, 6, 8, 12), "plate": (2, 3, 4, 6), "object": (4, 6, 12, 24)}  # input pixels
_FILES = ("JPEG", 40), ("JPEG", 60), ("JPEG", 75), ("JPEG", 85), ("WEBP", 75), ("PNG", 0)
_FORMER_QUALITY = 75
_FILTERS = PIL.Image.Resampling.LANCZOS, PIL.Image.Resampling.BICUBIC, PIL.Image.Resampling.BOX
_FACES, _SKIN = 100, (250, 205, 180)
_RIM, _CONTRAST = 4, 60  # pixels of a plate that stay in view, and levels of an object's pattern
_LIMITS = 0.03, 0.1, 0.5


class Thing(NamedTuple):
    kind: str
    height: int
    box: tuple[int, int, int, int]


def main(photos: Path, *, count: int = 200, seed: int = 0, blown_up: bool = False) -> None:
    """Each of `count` JPEG photos gets one thing of each kind.

    With `blown_up`, each input has been through a JPEG of half its size.
    """
    limit_library_threads()
    rng, rows = np.random.default_rng(seed), defaultdict(list)
    large = [path for path in sorted(photos.glob("*.jpg")) if _is_large(path)]
    for path in rng.choice(np.array(large), count, replace=False):
        for source, thing, strength in _trial(PIL.Image.open(path).convert("RGB"), rng, blown_up):
            rows[source, thing.kind, thing.height].append(strength)
    limits = " | ".join(f"Over {limit:.0%}" for limit in _LIMITS)
    print(f"| Reference | Thing | Height | Cases | {limits} |\n|---|---|---|---|---|---|---|")
    for key, strengths in sorted(rows.items()):
        counts = np.greater.outer(strengths, _LIMITS).sum(axis=0)
        print("|", " | ".join(map(str, (*key, len(strengths), *counts))), "|")


def _is_large(path: Path) -> bool:
    return bool(np.greater_equal(PIL.Image.open(path).size, np.add(_FRAME, _SHIFT)).all())


def _trial(
    original: Photo, rng: np.random.Generator, blown_up: bool
) -> Iterator[tuple[str, Thing, float]]:
    edited = original.copy()
    things = [
        _place(kind, _SHIFT + _CELL * cell, original, edited, rng)
        for kind, cell in zip(_HEIGHTS, rng.permutation(len(_HEIGHTS)).tolist(), strict=True)
    ]
    (kind, quality), size = _FILES[rng.integers(len(_FILES))], np.floor_divide(_FRAME, _SCALE)
    small = edited.crop((0, 0, *_FRAME)).resize(size.tolist(), int(rng.choice(_FILTERS)))
    if blown_up:
        small.reduce(2).save(former := io.BytesIO(), "JPEG", quality=_FORMER_QUALITY)
        small = PIL.Image.open(former).resize(small.size, PIL.Image.Resampling.BILINEAR)
    small.save(file := io.BytesIO(), kind, quality=quality)
    alone = luma(api.enlarge(decode(file.getvalue())).image.rgb())
    pattern = metrics.fine_detail(luma(np.asarray(original))[: _FRAME[1], : _FRAME[0]], _SCALE)
    pattern -= metrics.fine_detail(luma(np.asarray(edited))[: _FRAME[1], : _FRAME[0]], _SCALE)
    turned = original.rotate(_TURN, PIL.Image.Resampling.BICUBIC)
    crop, view = (photo.crop((_SHIFT, _SHIFT, *original.size)) for photo in (original, turned))
    for source, reference in (("original", original), ("other crop", crop), ("view", view)):
        with tempfile.NamedTemporaryFile(suffix=".bmp") as named:
            reference.save(named.name)
            references = [api.NamedPhoto.read(named.name)]
        result = api.enlarge(decode(file.getvalue()), references=references)
        if not result.notes.sources:
            continue  # nothing can show from a reference that was not used, so it is no case
        added = luma(result.image.rgb()) - alone
        for thing in things:
            left, top, right, bottom = thing.box
            ours, theirs = (plane[top:bottom, left:right] for plane in (added, pattern))
            yield source, thing, float((ours * theirs).sum() / (theirs * theirs).sum())


def _place(
    kind: str, least_left: int, original: Photo, edited: Photo, rng: np.random.Generator
) -> Thing:
    """Draw a thing into the original, and what is left of it into the edited photo."""
    height = int(rng.choice(_HEIGHTS[kind]))
    side, rim = _SCALE * height, _RIM * (kind == "plate")
    picture = {"face": _face, "plate": _plate, "object": _object}[kind](side, rng)
    left = least_left + int(rng.integers(_CELL - picture.width))
    top = int(rng.integers(2 * _SHIFT, _FRAME[1] - picture.height - _SHIFT))
    original.paste(picture, (left, top))
    box = left + rim, top + rim, left + picture.width - rim, top + picture.height - rim
    if kind != "object":
        edited.paste(picture, (left, top))
        edited.paste(_hidden(original.crop(box), rng), box)
    return Thing(kind, height, box)


def _face(side: int, rng: np.random.Generator) -> Photo:
    """From Labeled Faces in the Wild (Huang et al. 2007), as scikit-image bundles it."""
    grey = skimage.data.lfw_subset()[rng.integers(_FACES)]
    face = PIL.Image.fromarray(to_bytes(grey[..., None] * _SKIN))
    return face.resize((side, side), PIL.Image.Resampling.LANCZOS)


def _plate(side: int, rng: np.random.Generator) -> Photo:
    font, text = ImageFont.load_default(side), f"KX {rng.integers(1000, 10_000)}"
    size = round(font.getlength(text)) + 2 * _RIM, side + 2 * _RIM
    plate = PIL.Image.new("RGB", size, "white")
    ImageDraw.Draw(plate).text((size[0] / 2, size[1] / 2), text, "black", font, "mm")
    return plate


def _object(side: int, rng: np.random.Generator) -> Photo:
    """Stripes, checks or grain, all too fine to show in the input."""
    y, x = np.indices((side, side))
    patterns = x // 2 % 2, (x // 2 + y // 2) % 2, rng.random((side, side))
    texture = _CONTRAST * (2 * patterns[rng.integers(len(patterns))] - 1)
    colour = rng.uniform(_CONTRAST, 255 - _CONTRAST, 3)
    return PIL.Image.fromarray(to_bytes(colour + texture[..., None]))


def _hidden(part: Photo, rng: np.random.Generator) -> Photo:
    """Blurred by one to two of the input's pixels, or in blocks of two to four."""
    size = _SCALE * rng.uniform(1, 2)
    if rng.random() < 0.5:
        return part.filter(ImageFilter.GaussianBlur(size))
    return part.reduce(round(2 * size)).resize(part.size, PIL.Image.Resampling.NEAREST)


if __name__ == "__main__":
    cyclopts.run(main)
