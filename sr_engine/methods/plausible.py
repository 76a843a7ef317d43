"""Plausible detail: one sharp guess at what the prior's blur leaves open.

The guess is a layer to add to the prior's picture, so that it can be weakened, or left out wherever
true detail is found. It comes from a second network that reads the prior's features, or from the
user's own upscaler.
"""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple, Self

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import compiled
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, fitted, resize, scaled
from sr_engine.methods.prior import (
    MARGIN,
    SCALE,
    Quadruple,
    by_tiles,
    head_start,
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
_DETAILS, _STRENGTHS = (0, 0.5, 1), (0, 1, 1.4)
_HUE_SIGMA = 3  # input pixels; the blotches of compression are smaller
_FLAT, _TEXTURED = 1.0, 4.0  # ranges of levels among nearby input pixels
_NEARBY = np.ones((5, 5), np.uint8)


class Layered(NamedTuple):
    """Two (H, W, 3) pictures whose sum is the result."""

    base: Floats
    """The prior's enlargement."""
    plausible: Floats


@dataclass(frozen=True)
class Invention:
    """How much plausible detail to add, from 0 to 1, and from which network if not the shipped one."""

    detail: float = 0
    upscaler: Upscaler | None = None
    quadruple: Quadruple = field(default=quadrupled, compare=False, repr=False)

    @property
    def strength(self) -> float:
        """The factor on the layer, which is 1 as the network made it."""
        return float(np.interp(self.detail, _DETAILS, _STRENGTHS))

    def started(self, small: Floats, *, lossy: bool) -> Self:
        """The same, but with the prior already at work on an input, as during a search.

        The layer's network waits, since an original makes it needless, and it can have all cores later.
        """
        return replace(self, quadruple=head_start(small, lossy))

    def enlarge(self, small: Floats, size: Size, *, lossy: bool = False) -> Floats:
        """(H, W, 3) levels at `size`, with plausible detail everywhere."""
        if not self.detail:
            return self._prior(small, size, lossy)
        if self.upscaler or whole_scale(size_of(small), size) > SCALE:
            base, plausible = self.layers(small, whole_size(size_of(small), size), lossy=lossy)
            base += plausible
            return fitted(base, size)

        def summed(window: Window) -> list[Floats]:
            """A tile at a time, so that a large picture is held only once."""
            base, layer = self._quadrupled_layers(small, window, lossy=lossy)
            return [cv2.scaleAdd(layer, self.strength, base)]

        return by_tiles(size_of(small), size, summed, _MARGIN)[0]

    def layers(self, small: Floats, size: Size, *, lossy: bool = False) -> Layered:
        """The two parts of `enlarge`, which the caller may change in place."""
        made = self._make_layers(small, whole_size(size_of(small), size), lossy)
        return Layered(*(fitted(part, size) for part in made))

    def _prior(self, small: Floats, size: Size, lossy: bool) -> Floats:
        return prior(small, size, lossy=lossy, quadruple=self.quadruple)

    def _make_layers(self, small: Floats, size: Size, lossy: bool) -> Layered:
        if not self.detail:
            base = self._prior(small, size, lossy)
            return Layered(base, np.broadcast_to(np.float32(0), base.shape))
        if self.upscaler:
            base = self._prior(small, size, lossy)
            layer = _upscalers_layer(self.upscaler, small, base)
        else:
            base, layer = self._from_head(small, size, lossy)
        layer *= self.strength
        return Layered(base, layer)

    def _from_head(self, small: Floats, size: Size, lossy: bool) -> Layered:
        if whole_scale(size_of(small), size) > SCALE:
            # As the prior does, go by a halfway image. The second pass would leave a soft one soft.
            halfway = self._from_head(small, scaled(size_of(small), 2), lossy)
            base = prior(halfway.base, size)
            crisp, layer = self._from_head(halfway.base + halfway.plausible, size, lossy=False)
            crisp -= base
            layer += crisp
            return Layered(base, _off_flat_parts(layer, small))
        of_window = partial(self._quadrupled_layers, small, lossy=lossy)
        return Layered(*by_tiles(size_of(small), size, of_window, _MARGIN))

    def _quadrupled_layers(self, small: Floats, window: Window, *, lossy: bool) -> Layered:
        base, features = self.quadruple(small[window], lossy)
        planes = np.concatenate([features, tone_planes(base), _noise(window)])
        return Layered(base, _heads_layer(planes, small[window], lossy))


def _heads_layer(planes: Floats, small: Floats, lossy: bool) -> Floats:
    layer = cv2.merge(list(assets.run_network("plausible.onnx", planes)))
    # What would show at the input's size is not ours to invent, but for the colours that compression bled.
    shown = resize(layer, size_of(small))
    if lossy:
        tones = luma(shown)[..., None]
        shown = tones + blur(shown - tones, _HUE_SIGMA)
    shifts = cv2.resize(shown, None, fx=SCALE, fy=SCALE, interpolation=cv2.INTER_CUBIC)
    _shift_and_scale(layer, shifts, _busyness(small, size_of(layer)))
    return layer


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


def _upscalers_layer(upscaler: Upscaler, small: Floats, base: Floats) -> Floats:
    size = size_of(base)
    layer = upscaler.enlarge(small, size)
    layer -= base
    # Upscalers also shift tones and colours, and those the input knows better.
    layer -= resize(blur(resize(layer, size_of(small)), 1), size)
    return _off_flat_parts(layer, small)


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
