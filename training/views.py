"""Make up other views of a photo: moved, relit, partly hidden, and taken with another camera.

The ranges in the calls to `rng` are the distributions that the fusion network learns from. Lengths
are in pixels, angles in radians unless they go to OpenCV, and a homography is in shares of the side.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, Size, size_of, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_jpeg
from sr_engine.imaging.resample import blur, resize, scaled
from sr_engine.methods.restore.views import Reference
from sr_engine.tiles import Window

_SAME_SIZE_SHARE, _RESAVED_SHARE = 0.5, 0.3  # of the copies
_FULL_SIZE_SHARE = 0.8  # of the other views; the rest are smaller than the scene
_PLANE_COUNTS = (1, 1, 2, 3)
_PASTED, _PASTED_OR_PATTERNED = 0.55, 0.85  # shares of the alterations; the rest are blurred
_NOTICEABLE = 3.5  # input pixels that an alteration must span to count as a change


@dataclass
class ViewMaker:
    """Draws square scenes from `photos`, and makes references for them."""

    rng: np.random.Generator
    photos: list[Bytes]

    def scene(self, size: Size) -> Floats:
        """Part of a photo, shrunk where it allows, which washes out its own compression."""
        photo = self.photos[self.rng.integers(len(self.photos))]
        least = max(np.divide(size, size_of(photo)))
        levels = resize(
            photo, scaled(size_of(photo), max(self.rng.uniform(0.5, 0.9), least)), "lanczos"
        )
        top, left = (
            self.rng.integers(have - want + 1)
            for have, want in zip(size_of(levels), size, strict=True)
        )
        return levels[top : top + size[0], left : left + size[1]].copy()

    def copy(self, scene: Floats) -> Reference:
        """The same photo, at its own size or another."""
        zoom = 1 if self.rng.random() < _SAME_SIZE_SHARE else self.rng.uniform(0.6, 1.3)
        pixels = to_bytes(resize(scene, scaled(size_of(scene), zoom), "lanczos"))
        if self.rng.random() < _RESAVED_SHARE:
            pixels = decode(encode_jpeg(pixels, quality=int(self.rng.integers(80, 98)))).rgb()
        return Reference(pixels, np.eye(3))

    def other_view(self, scene: Floats, severity: float) -> Reference:
        """`severity` runs from 0, a moment later, to 1, another day from another spot."""
        rng, homography = self.rng, self._viewpoint(severity)
        zoom = rng.uniform(0.95, 1.25) if rng.random() < _FULL_SIZE_SHARE else rng.uniform(0.4, 1.0)
        view = self._seen_from(homography, scene, zoom, severity)
        homography /= homography[2] @ (0.5, 0.5, 1)
        # Most of a real scene lies off any one plane, and is seen at another slant.
        first, *others = (
            homography @ self._skew(rng.exponential(0.07) * severity)
            for _ in range(rng.choice(_PLANE_COUNTS))
        )
        return Reference(self._photographed(self._relit(view, severity)), first, tuple(others))

    def alter(self, scene: Floats, scale: int) -> tuple[Floats, Floats]:
        """The scene with things pasted in or moved, and a map that is 1 where those are noticeable."""
        altered, changed = scene.copy(), np.zeros(size_of(scene), np.float32)
        other = self.scene(size_of(scene))
        for _ in range(self.rng.integers(1, 7)):
            height, width = (np.exp(self.rng.uniform(0.7, 3.3, 2)) * scale).astype(int)
            corners = self.rng.integers(0, (len(scene) - height, len(scene) - width), (2, 2))
            here, there = (np.s_[top : top + height, left : left + width] for top, left in corners)
            altered[here] = self._replacement(scene, other, here, there, scale)
            changed[here] = min(height, width) >= _NOTICEABLE * scale
        return altered.clip(0, 255), changed

    def with_foreground(self, scene: Floats, scale: int) -> tuple[Floats, Floats]:
        """The scene behind ragged nearer things, from one spot and from another.

        From the second, those things have moved against the scene, and its highlights have changed.
        """
        rng, size = self.rng, size_of(scene)
        nearer = self.scene(size)
        shapes = blur(luma(nearer), rng.uniform(0.2, 1) * scale) - blur(luma(nearer), 4 * scale)
        cover = (shapes * rng.choice((-1, 1)) > rng.uniform(5, 25)) + self._regions(size, 50, 0.8)[
            ..., 0
        ]
        cover = blur(cover.clip(0, 1), 0.6)[..., None] * self._regions(
            size, 90, rng.uniform(-1, 0.5)
        )
        shift = np.rint(rng.normal(0, (0.7 * scale, 2.5 * scale))).astype(int)
        here, there = (
            scene + np.roll(cover, by, (0, 1)) * (np.roll(nearer, by, (0, 1)) - scene)
            for by in ((0, 0), tuple(shift))
        )
        highlights = (luma(there) - blur(luma(there), 2 * scale) - 25).clip(min=0)[..., None]
        return here, (there + highlights * self._field(size, 25) * rng.uniform(0, 0.6)).clip(0, 255)

    def _replacement(
        self, scene: Floats, other: Floats, here: Window, there: Window, scale: int
    ) -> Floats:
        """For `scene[here]`: a part of either picture, a fine pattern, or the same part blurred."""
        kind = self.rng.random()
        if kind < _PASTED:
            patch = (other if self.rng.random() < 0.5 else scene)[there]
        elif kind < _PASTED_OR_PATTERNED:
            patch = other[there].mean(axis=(0, 1)) + self._fine_pattern(size_of(scene[here]), scale)
        else:
            patch = blur(scene, self.rng.uniform(1.2, 4) * scale)[here]
        if self.rng.random() < 0.5:  # the hard kind: the same colour on average
            return patch - patch.mean(axis=(0, 1)) + scene[here].mean(axis=(0, 1))
        return patch

    def _viewpoint(self, severity: float) -> Floats:
        """The homography from the scene to a camera that is turned, zoomed, tilted and moved."""
        rng = self.rng
        turn = cv2.getRotationMatrix2D((0.5, 0.5), rng.normal(0, 6), np.exp(rng.normal(0, 0.1)))
        homography = np.vstack([turn, (*rng.normal(0, 0.08, 2), 1)])
        homography[:2, 2] += rng.normal(0, 0.14, 2)
        return homography @ self._skew(0.25 * severity)

    def _seen_from(self, homography: Floats, scene: Floats, zoom: float, severity: float) -> Floats:
        """The scene warped to that camera, `zoom` times its size, with depth that no plane explains."""
        size = scaled(size_of(scene), zoom)
        grid = (np.dstack(np.meshgrid(*[np.arange(size[0])] * 2)) + 0.5) / size[0]
        shares = cv2.perspectiveTransform(grid, np.linalg.inv(homography)).astype(np.float32)
        source = shares * len(scene) - 0.5
        source += self._parallax(size, severity)
        source += self._relief(cv2.remap(luma(scene), source, None, cv2.INTER_LINEAR), severity)
        unaliased = blur(scene, 0.35 / zoom) if zoom < 0.9 else scene
        weathered = self._weathered(unaliased, severity)
        return cv2.remap(weathered, source, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)

    def _fine_pattern(self, size: Size, scale: int) -> Floats:
        """(H, W, 1) stripes, checks or grain, too fine to show in the input."""
        rng, (y, x) = self.rng, np.indices(size, np.float32)
        angle, period = rng.uniform(0, np.pi), rng.uniform(2, max(1.8 * scale, 2.5))
        waves = [
            np.sin(2 * np.pi * (x * np.cos(turn) + y * np.sin(turn)) / period)
            for turn in (angle, angle + np.pi / 2)
        ]
        grain = rng.standard_normal(size, np.float32)
        patterns = (waves[0], np.sign(waves[0] * waves[1]), grain - blur(grain, scale / 3))
        pattern = patterns[rng.integers(len(patterns))] * np.exp(rng.uniform(0.5, 4.5))
        return pattern[..., None].astype(np.float32)

    def _skew(self, amount: float) -> Floats:
        """A random stretch and shear about a point of the frame."""
        change = self.rng.normal(0, amount, (2, 2)).clip(-0.4, 0.4) * (1, 0.5)
        return np.vstack(
            [np.c_[np.eye(2) + change, -change @ self.rng.uniform(0.2, 0.8, 2)], (0, 0, 1)]
        )

    def _relief(self, grey: Floats, severity: float) -> Floats:
        """Ledges, frames and recesses shift against their walls by a pixel or two."""
        depth = np.tanh((blur(grey, self.rng.uniform(1, 3)) - blur(grey, 8)) / 12)[..., None]
        return (depth * self.rng.normal(0, (1.1 * severity, 0.5 * severity))).astype(np.float32)

    def _field(self, size: Size, cell: float, channels: int = 1) -> Floats:
        """Smooth noise of about unit strength that varies over `cell` pixels."""
        cells = (int(side / cell) + 2 for side in size)
        coarse = self.rng.standard_normal((*cells, channels), np.float32)
        return np.atleast_3d(cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC))

    def _regions(self, size: Size, cell: float, threshold: float) -> Floats:
        """Soft-edged blobs of 1 on 0, which are rarer the higher the threshold."""
        return np.clip(8 * (self._field(size, cell) - threshold), 0, 1)

    def _parallax(self, size: Size, severity: float) -> Floats:
        """(H, W, 2) shifts: a smooth bend, nearer objects that move as one, and swaying leaves."""
        rng = self.rng
        bend = self._field(size, rng.uniform(50, 160), 2) * rng.uniform(0, 1 + 5 * severity)
        nearer = (self._field(size, 90) > rng.uniform(0.3, 2)) * rng.normal(0, 1 + 8 * severity, 2)
        leaves = self._field(size, rng.uniform(5, 16), 2)
        leaves *= self._regions(size, 80, rng.uniform(-1, 1.5))
        return (bend + nearer + leaves * rng.uniform(0, 0.5 + 1.5 * severity)).astype(np.float32)

    def _weathered(self, scene: Floats, severity: float) -> Floats:
        """Fine texture differs between real photos even where the coarse picture agrees."""
        fine = scene - blur(scene, self.rng.uniform(0.6, 2.5))
        # The angle turns the scene's own fine texture towards a foreign one of the same strength.
        angle = self._field(size_of(scene), 70) * 0.4 + self.rng.uniform(0, 1.1) * severity
        angle = np.clip(angle, 0, 1.5) * min(1, 0.3 + 2 * severity)
        strength = np.sqrt(blur((fine * fine).mean(axis=2), 3))[..., None] + 0.3
        foreign = np.roll(fine / strength, self.rng.integers(9, 60, 2), axis=(0, 1)) * strength
        return scene + (np.cos(angle) - 1) * fine + 0.7 * np.sin(angle) * foreign

    def _relit(self, view: Floats, severity: float) -> Floats:
        """With uneven light, shadows, and another exposure, white balance and gamma."""
        rng, size = self.rng, size_of(view)
        light = 0.15 * self._field(size, 100)
        light -= rng.uniform(0, 0.6) * self._regions(size, 40, rng.uniform(0.3, 3))
        light = light + rng.normal(0, 0.3) + rng.normal(0, 0.1, 3).astype(np.float32)
        tones = (view.clip(0, 255) / 255) ** float(np.exp(rng.normal(0, 0.3) * severity))
        return 255 * tones * np.exp(light * (0.1 + severity))

    def _photographed(self, view: Floats) -> Bytes:
        """Softened or sharpened, with a sensor's noise, and saved as a JPEG."""
        rng = self.rng
        if rng.random() < 0.5:
            softer = blur(view, rng.uniform(0.5, 2.0))
            view = view + (softer - view) * rng.uniform(-0.6, 1)
        view = view + rng.standard_normal((*size_of(view), 1), np.float32) * rng.uniform(0, 2.5)
        return decode(encode_jpeg(to_bytes(view), quality=int(rng.integers(70, 97)))).rgb()
