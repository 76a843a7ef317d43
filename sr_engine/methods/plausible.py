"""Plausible detail: one sharp guess at what the prior's blur leaves open.

The guess is a layer to add to the prior's picture, so that it can be weakened, or left out wherever
true detail is found. It comes from a second network that reads the prior's features, or from the
user's own upscaler.
"""

import math
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple, Self

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import compiled, has_spare_core, in_background
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, fitted, resize, scaled
from sr_engine.methods.prior import (
    MARGIN,
    SCALE,
    by_tiles,
    prior,
    quadrupled,
    whole_scale,
    whole_size,
)
from sr_engine.methods.upscaler import Upscaler
from sr_engine.tiles import Window

NOISE_PLANES, NOISE_SPREAD = 4, 0.5
_NOISE_PERIOD = 251  # input pixels
_MARGIN = MARGIN + 6  # input pixels on each side of a tile, beyond which the head barely looks
_LARGEST_HEAD_START = 256 * 256  # input pixels; past that, a search is brief by comparison
_DETAILS, _STRENGTHS = (0, 0.5, 1), (0, 1, 1.4)
_HUE_SIGMA = 3  # input pixels; the blotches of compression are smaller
_FLAT, _TEXTURED = 1.0, 4.0  # ranges of levels among nearby input pixels
_NEARBY = np.ones((5, 5), np.uint8)


class Layered(NamedTuple):
    """Two (H, W, 3) pictures whose sum is the result."""

    base: Floats
    """The prior's enlargement."""
    plausible: Floats


class _HeadStart(NamedTuple):
    small: Floats
    size: Size
    lossy: bool
    layers: Future[Layered]

    def is_for(self, small: Floats, size: Size, lossy: bool) -> bool:
        return (self.size, self.lossy) == (size, lossy) and np.array_equal(self.small, small)


@dataclass(frozen=True)
class Invention:
    """How much plausible detail to add, from 0 to 1, and from which network if not the shipped one."""

    detail: float = 0
    upscaler: Upscaler | None = None
    _head_starts: list[_HeadStart] = field(default_factory=list, compare=False, repr=False)

    @property
    def strength(self) -> float:
        """The factor on the layer, which is 1 as the network made it."""
        return float(np.interp(self.detail, _DETAILS, _STRENGTHS))

    def started(self, small: Floats, size: Size, *, lossy: bool) -> Self:
        """The same, but already at work on a small input if a core is spare, as during a search."""
        if not (has_spare_core() and _is_small(small)):
            return self
        whole = whole_size(size_of(small), size)
        future = in_background(partial(self._make_layers, small, whole, lossy))
        return replace(self, _head_starts=[_HeadStart(small, whole, lossy, future)])

    def enlarge(self, small: Floats, size: Size, *, lossy: bool = False) -> Floats:
        """(H, W, 3) levels at `size`, with plausible detail everywhere."""
        # Small inputs are summed in one way with or without a head start, so they round alike.
        if _is_small(small) or self.upscaler or whole_scale(size_of(small), size) > SCALE:
            base, plausible = self.layers(small, whole_size(size_of(small), size), lossy=lossy)
            base += plausible
            return fitted(base, size)
        if not self.detail:
            return prior(small, size, lossy=lossy)

        def summed(window: Window) -> list[Floats]:
            """A tile at a time, so that a large picture is held only once."""
            base, layer = _quadrupled_layers(small, window, lossy=lossy)
            return [cv2.scaleAdd(layer, self.strength, base)]

        return by_tiles(size_of(small), size, summed, _MARGIN)[0]

    def layers(self, small: Floats, size: Size, *, lossy: bool = False) -> Layered:
        """The two parts of `enlarge`, which the caller may change in place."""
        whole = whole_size(size_of(small), size)
        early = self._head_starts.pop() if self._head_starts else None
        if early and early.is_for(small, whole, lossy):
            made = early.layers.result()
        else:
            made = self._make_layers(small, whole, lossy)
        return Layered(*(fitted(part, size) for part in made))

    def _make_layers(self, small: Floats, size: Size, lossy: bool) -> Layered:
        if not self.detail:
            base = prior(small, size, lossy=lossy)
            return Layered(base, np.broadcast_to(np.float32(0), base.shape))
        if self.upscaler:
            base, layer = _from_upscaler(self.upscaler, small, size, lossy)
        else:
            base, layer = _from_head(small, size, lossy)
        layer *= self.strength
        return Layered(base, layer)


def _is_small(small: Floats) -> bool:
    return math.prod(size_of(small)) <= _LARGEST_HEAD_START


def _from_head(small: Floats, size: Size, lossy: bool) -> Layered:
    if whole_scale(size_of(small), size) > SCALE:
        # As the prior does, go by a halfway image. The second pass would leave a soft one soft.
        halfway = _from_head(small, scaled(size_of(small), 2), lossy)
        base = prior(halfway.base, size)
        crisp, layer = _from_head(halfway.base + halfway.plausible, size, lossy=False)
        crisp -= base
        layer += crisp
        return Layered(base, _off_flat_parts(layer, small))
    quadruple = partial(_quadrupled_layers, small, lossy=lossy)
    return Layered(*by_tiles(size_of(small), size, quadruple, _MARGIN))


def _quadrupled_layers(small: Floats, window: Window, *, lossy: bool) -> Layered:
    base, features = quadrupled(small[window], lossy=lossy)
    planes = np.concatenate([features, tone_planes(base), _noise(window)])
    layer = cv2.merge(list(assets.run_network("plausible.onnx", planes)))
    # What would show at the input's size is not ours to invent, but for the colours that compression bled.
    shown = resize(layer, size_of(small[window]))
    if lossy:
        tones = luma(shown)[..., None]
        shown = tones + blur(shown - tones, _HUE_SIGMA)
    shifts = cv2.resize(shown, None, fx=SCALE, fy=SCALE, interpolation=cv2.INTER_CUBIC)
    _shift_and_scale(layer, shifts, _busyness(small[window], size_of(layer)))
    return Layered(base, layer)


@compiled
def _shift_and_scale(rgb: Floats, shifts: Floats, factors: Floats) -> None:
    """NumPy's broadcasting over three channels would be slow."""
    for y, x in np.ndindex(factors.shape):
        for channel in range(3):
            rgb[y, x, channel] = (rgb[y, x, channel] - shifts[y, x, channel]) * factors[y, x]


def tone_planes(base: Floats) -> Floats:
    """(4, H, W) of about unit strength: the local contrast in luma and chroma, and the brightness.

    The prior's features tell what interpolation lacks, and little of what it already has.
    """
    means = cv2.resize(base, None, fx=1 / SCALE, fy=1 / SCALE, interpolation=cv2.INTER_AREA)
    contrast = means - cv2.blur(means, (5, 5))
    grey = luma(contrast)
    red, blue = (contrast[..., channel] - grey for channel in (0, 2))
    return np.stack([grey / 16, red / 6, blue / 6, luma(means) / 128 - 1])


def _from_upscaler(upscaler: Upscaler, small: Floats, size: Size, lossy: bool) -> Layered:
    base = prior(small, size, lossy=lossy)
    layer = upscaler.enlarge(small, size)
    layer -= base
    # Upscalers also shift tones and colours, and those the input knows better.
    layer -= resize(blur(resize(layer, size_of(small)), 1), size)
    return Layered(base, _off_flat_parts(layer, small))


def _off_flat_parts(layer: Floats, small: Floats) -> Floats:
    """Works in place."""
    layer *= _busyness(small, size_of(layer))[..., None]
    return layer


def _busyness(small: Floats, size: Size) -> Floats:
    """0 on a clear sky or a flat colour, where anything added looks like dirt, and 1 on textures."""
    bends = small - cv2.blur(small, _NEARBY.shape)  # an even slope is no texture
    ranges = cv2.morphologyEx(bends, cv2.MORPH_GRADIENT, _NEARBY)
    return cv2.resize(np.clip((luma(ranges) - _FLAT) / (_TEXTURED - _FLAT), 0, 1), size[::-1])


def _noise(window: Window) -> Floats:
    """Tied to the place in the input, so that neither a rerun nor another tiling changes it."""
    rows, columns = (np.arange(span.start, span.stop) % _NOISE_PERIOD for span in window)
    return _noise_planes().take(rows, axis=1).take(columns, axis=2)


@cache
def _noise_planes() -> Floats:
    shape = NOISE_PLANES, _NOISE_PERIOD, _NOISE_PERIOD
    return NOISE_SPREAD * np.random.default_rng(0).standard_normal(shape, np.float32)
