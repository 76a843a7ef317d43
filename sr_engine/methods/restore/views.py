"""A reference photo, bent into the input's frame."""

from dataclasses import dataclass

import numpy as np

from sr_engine.arrays import Bytes, Floats, Mask, Size, size_of, to_bytes
from sr_engine.compute import in_bands
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur
from sr_engine.matching.registration import at_most, in_pixels, reach, seen_through, warp, zoom
from sr_engine.methods.restore.lighting import as_colourful
from sr_engine.tiles import Window

OVERSAMPLING = 1.3
"""How much finer than the output a reference is kept. Interpolating it then blurs less."""
_GAIN_LIMIT = 4
_CONTRAST_SIGMA = 3  # input pixels


@dataclass(frozen=True)
class Reference:
    rgb: Bytes
    """(H, W, 3), in the input's colour space."""
    homography: Floats
    """From the input to this photo, in shares of their long sides."""
    other_planes: tuple[Floats, ...] = ()
    """Homographies for the parts of the scene that parallax has moved off the first."""


@dataclass(frozen=True)
class View:
    """One plane of a reference, at the scale and contrast of the enlargement."""

    rgb: Bytes
    mapping: Floats
    """From pixels of the enlargement to pixels of `rgb`."""
    scale: int
    gain: float

    def render(self, window: Window, margin: int) -> tuple[Floats, Mask]:
        """A window of the input with a margin, at the output's scale, and the input pixels reached."""
        (top, left), (height, width), scale = *_widened(window, margin), self.scale
        rgb = np.empty((height * scale, width * scale, 3), np.float32)

        def fill(rows: range) -> None:
            mapping = self.mapping @ _grid(1, top * scale + rows.start, left * scale)
            warped = warp(self.rgb, mapping, (len(rows), width * scale))
            np.multiply(warped, np.float32(self.gain), out=rgb[rows.start : rows.stop])

        in_bands(fill, len(rgb))
        return rgb, self.reach(window, margin)

    def reach(self, window: Window, margin: int = 0) -> Mask:
        """The pixels that it shows of a window of the input."""
        corner, size = _widened(window, margin)
        centres = _grid(self.scale, *(n * self.scale + self.scale // 2 for n in corner))
        return reach(size_of(self.rgb), self.mapping @ centres, size)

    def resolution(self, rows: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """The fewest and the most of its pixels that span an output pixel, over all directions.

        These are the singular values of the mapping's Jacobian, on a grid of input coordinates.
        """
        x, y = np.meshgrid(columns * self.scale, rows * self.scale)
        u, v, w = (row[0] * x + row[1] * y + row[2] for row in self.mapping)
        w = np.maximum(w, 1e-3)  # beyond the horizon nothing is seen anyway
        (a, b), (c, d) = (
            [(self.mapping[i, j] - mapped / w * self.mapping[2, j]) / w for j in (0, 1)]
            for i, mapped in enumerate((u, v))
        )
        even, uneven = np.hypot(a + d, c - b) / 2, np.hypot(a - d, c + b) / 2
        return np.abs(even - uneven).astype(np.float32), (even + uneven).astype(np.float32)


def views_of(reference: Reference, small: Floats, scale: int) -> list[View]:
    """A view for each plane of a reference, for enlarging the (H, W, 3) levels `small`."""
    rgb, homography, size = reference.rgb, reference.homography, size_of(small)
    if zoom(homography, size_of(rgb), size) > scale * OVERSAMPLING:
        levels, homography = at_most(rgb, homography, max(size) * scale * OVERSAMPLING)
        rgb = to_bytes(levels)
    seen, inside = seen_through(homography, rgb, size)
    gain = _contrast_ratio(luma(small), luma(seen), inside)
    rgb = as_colourful(rgb, gain, seen * gain, small, inside > 0)
    to_resized = homography @ np.linalg.inv(reference.homography)
    large: Size = (size[0] * scale, size[1] * scale)
    return [
        View(rgb, in_pixels(to_resized @ plane, large, size_of(rgb)), scale, gain)
        for plane in (reference.homography, *reference.other_planes)
    ]


def _widened(window: Window, margin: int) -> tuple[Size, Size]:
    """The top left corner and the size of a window with a margin."""
    top, left = (span.start - margin for span in window)
    height, width = (span.stop - span.start + 2 * margin for span in window)
    return (top, left), (height, width)


def _grid(step: int, top: int, left: int) -> Floats:
    """From the places of a grid to the pixels that it samples."""
    return np.array([[step, 0, left], [0, step, top], [0, 0, 1]])


def _contrast_ratio(ours: Floats, theirs: Floats, inside: Floats) -> float:
    first, second = (
        np.abs(image - blur(image, _CONTRAST_SIGMA))[inside > 0].sum() + 1
        for image in (ours, theirs)
    )
    return float(np.clip(first / second, 1 / _GAIN_LIMIT, _GAIN_LIMIT))
