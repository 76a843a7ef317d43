"""Made-up web copies in which small things are hidden, beside like things that are not.

The ranges and shares in the calls to `rng` are the distributions that the two detectors learn from.
"""

import io
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from sr_engine.arrays import Bytes, Floats, to_bytes
from training.degrade import shrink
from training.photos import reoriented

Box = tuple[int, int, int, int]

_SCALES = 2, 2.5, 3, 3.4, 4, 4, 4, 4, 4.6, 5.3, 6, 8
_SIDES = 88, 150  # of a copy
_HIDDEN_SHARE, _UNTOUCHED_SHARE = 0.55, 0.15  # of the things, and of the scenes
_PASTED_SHARE = 0.65  # of the things; the rest are whatever the scene has there
_SIGN_SHARE = 0.35
_BLOWN_UP_SHARE, _ZOOMS = 0.12, (1.1, 2.6)
_HEIGHTS, _LARGE_HEIGHTS, _LARGE_SHARE = (2, 11), (11, 30), 0.06  # pixels of the copy
_SIGMAS, _BLOCKS = (0.55, 3), (1.1, 6)  # pixels of the copy
_QUALITIES = 25, 75, 98  # the least, the likeliest and the most
_ALPHABET = list(string.ascii_uppercase + string.digits + " ")


class Furnished(NamedTuple):
    """A scene with things put into it, before and after some of them were hidden."""

    unedited: Bytes
    edited: Bytes
    secrets: list[Box]


class WebCopy(NamedTuple):
    scene: Furnished
    original: Bytes
    """The whole photo, of which the scene is a part."""
    pixels: Bytes
    homography: Floats
    """From the copy to the original, in shares of their long sides."""


@dataclass
class HidingMaker:
    rng: np.random.Generator
    photos: Sequence[Bytes]
    things: int = 12
    pattern_share: float = 0.07
    removed_share: float = 0.12
    """Of the secrets: those that are retouched away, or were never there."""

    def web_copy(self) -> WebCopy:
        original = self._photo()
        scale = min(float(self.rng.choice(_SCALES)), min(original.size) / _SIDES[0])
        size = np.minimum(self.rng.integers(*_SIDES, 2), np.divide(original.size, scale)).astype(
            int
        )
        extent = (size * scale).astype(int)
        corner = self.rng.integers(np.subtract(original.size, extent) + 1)
        # A copy that was blown up from a smaller one hid its secrets at that size.
        zoom = self.rng.uniform(*_ZOOMS) if self.rng.random() < _BLOWN_UP_SHARE else 1
        part = np.asarray(original.crop(np.r_[corner, corner + extent].tolist()))
        scene = self.furnished(part, scale * zoom)
        original.paste(Image.fromarray(scene.unedited), tuple(corner))
        small = shrink(self._toned(Image.fromarray(scene.edited)), tuple(size), self.rng)
        if zoom > 1:
            small = self._blown_up(small, zoom)
        placing = np.c_[np.diag(extent / size * max(size)), corner] / max(original.size)
        homography = np.vstack([placing, (0, 0, 1)])
        return WebCopy(scene, np.asarray(original), np.asarray(self._damaged(small)), homography)

    def _photo(self) -> Image.Image:
        photo = self.photos[int(self.rng.integers(len(self.photos)))]
        return Image.fromarray(reoriented(photo, self.rng))

    def furnished(self, scene: Bytes, scale: float) -> Furnished:
        """For a copy that is `scale` times smaller."""
        unedited, edited, secrets = Image.fromarray(scene), Image.fromarray(scene), list[Box]()
        hidden_share = _HIDDEN_SHARE * (self.rng.random() > _UNTOUCHED_SHARE)
        taken = np.zeros(unedited.size, np.bool_)
        for _ in range(self.things):
            heights = _LARGE_HEIGHTS if self.rng.random() < _LARGE_SHARE else _HEIGHTS
            thing, rim = self._thing(round(scale * self._between(heights)))
            if thing.width >= unedited.width or thing.height >= unedited.height:
                continue
            left, top = self.rng.integers(np.subtract(unedited.size, thing.size)).tolist()
            box = left, top, left + thing.width, top + thing.height
            if (place := taken[left : box[2], top : box[3]]).any():
                continue
            place[:], behind = True, unedited.crop(box)
            outline = None if rim else self._outline(thing.size)
            if self.rng.random() < _PASTED_SHARE:
                unedited.paste(thing, box, outline)
                edited.paste(thing, box, outline)
            if self.rng.random() >= hidden_share:
                continue
            if self.rng.random() < self.removed_share:
                edited.paste(behind, box)
            else:
                box = left + rim, top + rim, box[2] - rim, box[3] - rim
                edited.paste(self._cover(unedited, box, scale), box, outline)
            secrets.append(box)
        return Furnished(np.asarray(unedited), np.asarray(edited), secrets)

    def _thing(self, height: int) -> tuple[Image.Image, int]:
        """Print, a pattern or a shrunk part of a photo, and the width of a rim that stays in view."""
        kind = self.rng.random()
        if kind < _SIGN_SHARE:
            return self._sign(height)
        size = max(round(height * self._between((0.7, 1.4))), 2), height
        if kind < _SIGN_SHARE + self.pattern_share:
            y, x = np.indices(size[::-1]) * self.rng.uniform(-2.5, 2.5, (2, 1, 1))
            waves = self.rng.uniform(15, 70) * np.sign(np.sin(x + y))[..., None]
            return Image.fromarray(to_bytes(self.rng.uniform(60, 200, 3) + waves)), 0
        photo = self._photo()
        side = min(round(height * self._between((2, 14))), *photo.size)
        corners = self.rng.integers(np.subtract(photo.size, side - 1), size=(3, 2))
        parts = [photo.resize(size, box=(x, y, x + side, y + side)) for x, y in corners.tolist()]
        return max(parts, key=lambda part: np.asarray(part.convert("L")).std()), 0

    def _sign(self, height: int) -> tuple[Image.Image, int]:
        font, rim = ImageFont.load_default(height), int(self.rng.integers(1, 7))
        text = "".join(self.rng.choice(_ALPHABET, self.rng.integers(2, 9)))
        light, dark = (tuple(self.rng.integers(*span, 3)) for span in ((150, 256), (0, 110)))
        paper, ink = (light, dark) if self.rng.random() < 0.75 else (dark, light)
        sign = Image.new("RGB", (round(font.getlength(text)) + 2 * rim, height + 2 * rim), paper)
        middle, boldness = (sign.width / 2, sign.height / 2), self.rng.choice((0, height / 30))
        ImageDraw.Draw(sign).text(middle, text, ink, font, "mm", stroke_width=boldness)
        return sign, rim

    def _outline(self, size: tuple[int, int]) -> Image.Image | None:
        if self.rng.random() < 0.6:
            return None
        ImageDraw.Draw(oval := Image.new("L", size)).ellipse((0, 0, *size), 255)
        return oval

    def _cover(self, picture: Image.Image, box: Box, scale: float) -> Image.Image:
        """That part of a picture, blurred, pixelated or painted over."""
        part, kind = picture.crop(box), self.rng.random()
        blur = ImageFilter.GaussianBlur(scale * self._between(_SIGMAS))
        if kind < 0.3:
            return part.filter(blur)
        if kind < 0.55:
            return picture.filter(blur).crop(box)  # which draws in what lies around it
        if kind < 0.6:
            return Image.new("RGB", part.size, tuple(self.rng.choice((0, 0, 255), 3)))
        block = scale * self._between(_BLOCKS) if kind < 0.93 else max(part.size)
        blocks = [max(round(side / block), 1) for side in part.size]
        return part.resize(blocks, Image.Resampling.BOX).resize(part.size, Image.Resampling.NEAREST)

    def _toned(self, picture: Image.Image) -> Image.Image:
        kind = self.rng.random()
        if kind < 0.08:
            dark, light = (tuple(self.rng.integers(*span, 3)) for span in ((0, 40), (215, 256)))
            return ImageOps.colorize(picture.convert("L"), dark, light)
        if kind < 0.22:
            tones = (np.arange(256) / 255) ** self.rng.uniform(0.7, 1.3, (3, 1))
            tones += self.rng.random() * (tones**2 * (3 - 2 * tones) - tones)
            return picture.point(to_bytes(255 * tones).ravel().tolist())
        return picture

    def _blown_up(self, copy: Image.Image, zoom: float) -> Image.Image:
        smaller = shrink(copy, (int(copy.width / zoom), int(copy.height / zoom)), self.rng)
        if self.rng.random() < 0.6:
            smaller = self._compressed(smaller)
        kernels = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS
        return smaller.resize(copy.size, kernels[self.rng.integers(len(kernels))])

    def _damaged(self, copy: Image.Image) -> Image.Image:
        kind = self.rng.random()
        if kind < 0.07:
            plain = copy.quantize(int(self.rng.choice((32, 64, 128, 256))))
            return (plain if kind < 0.04 else copy.quantize(palette=plain)).convert("RGB")
        if kind < 0.12:
            return copy
        if kind < 0.17:
            copy = self._compressed(copy)
        elif kind < 0.21:  # saved before it was cropped, so that the blocks lie elsewhere
            pad = int(self.rng.integers(1, 8))
            padded = np.pad(np.asarray(copy), ((pad, 0), (pad, 0), (0, 0)), "edge")
            copy = Image.fromarray(
                np.asarray(self._compressed(Image.fromarray(padded)))[pad:, pad:]
            )
        elif kind < 0.29:
            radius, percent = self.rng.uniform(0.7, 2), int(self.rng.integers(100, 250))
            copy = copy.filter(ImageFilter.UnsharpMask(radius, percent, int(self.rng.integers(4))))
        elif kind < 0.32:
            copy = Image.fromarray(
                to_bytes(self.rng.normal(np.asarray(copy), self.rng.uniform(1, 7)))
            )
        return self._compressed(copy)

    def _compressed(self, copy: Image.Image) -> Image.Image:
        kind = "WEBP" if self.rng.random() < 0.2 else "JPEG"
        copy.save(file := io.BytesIO(), kind, quality=int(self.rng.triangular(*_QUALITIES)))
        return Image.open(file).convert("RGB")

    def _between(self, ends: tuple[float, float]) -> float:
        """Evenly in the logarithm."""
        return float(np.exp(self.rng.uniform(*np.log(ends))))
