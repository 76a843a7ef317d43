"""What the references together say that a part of the input looks like."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import CORES, compiled, in_parallel
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur
from sr_engine.methods.restore.correspond import Field, correspond
from sr_engine.methods.restore.lighting import unexplained_colour
from sr_engine.methods.restore.views import View
from sr_engine.methods.restore.voting import REACH, taper, vote
from sr_engine.methods.restore.windows import (
    MARGIN,
    STRIDE,
    InputWindows,
    against_view,
    input_windows,
)
from sr_engine.tiles import Window

_LIGHT = 2.5  # input pixels; anything smoother is lighting, and comes from the input
_SPOT = 1.5  # input pixels over which the colours of matching spots are compared
_NEGLIGIBLE = 0.005  # of the best vote nearby
_NO_MATCH = 1e4  # the misfit that stands for a window which no view reaches
_NOISE = 1.5  # misfit under which one match is as good as another
_USUAL_STRAY = 2.0  # input pixels
_MOST_STRAY = 8  # output pixels from one neighbour, beyond which it is simply elsewhere
_VOTE_POWER = 1.3  # low, since the mean of several fair matches beats the best one alone
_AMPLE_RESOLUTION = 1.25  # pixels of a view for each of the output


class Evidence(NamedTuple):
    """(H, W) planes that tell how far to trust a proposal, each a mean over the votes."""

    reached: Floats
    """1 where some reference has a say, else 0."""
    log_misfit: Floats
    stray: Floats
    log_distance: Floats
    """From the spot that the geometry gives."""
    log_gain: Floats
    resolution: Floats
    unanimity: Floats
    foreshortening: Floats
    luma_miss: Floats
    chroma_miss: Floats
    """Levels by which the references' own colours are off, after allowing for their light."""


@dataclass(frozen=True)
class Proposal:
    rgb: Floats
    """At the output's scale. Where no reference reaches, it is smooth."""
    shares: Floats
    """(views, H, W) at the input's scale: each one's part in it."""
    evidence: Evidence


class _Match(NamedTuple):
    """One view against the input. All but `detail` have a value for each window."""

    detail: Floats
    field: Field
    weights: Floats
    evidence: dict[str, Floats]


def propose(small: Floats, window: Window, views: Sequence[View], *, lossy: bool) -> Proposal:
    """`small` is (H, W, 3) levels of the given window of the input."""
    size, scale = size_of(small), views[0].scale
    # A view that would leave the other cores idle comes last, and spreads its own rows over them.
    rounds = [views[:-1], views[-1:]] if len(views) % CORES == 1 else [views]
    match_view = partial(_match, small, input_windows(luma(small), lossy=lossy), window)
    matches = [match for some in rounds for match in in_parallel(match_view, some)]
    weights = np.stack([match.weights for match in matches])
    weights *= weights > _NEGLIGIBLE * np.stack([cv2.dilate(w, None) for w in weights]).max(axis=0)
    rgb = vote([m.detail for m in matches], [m.field for m in matches], weights, size, scale)
    summed = _spread(weights.sum(axis=0), size, scale)
    rgb = _mean_over_lighting(rgb, summed, _lighting(small, scale))

    parts = np.stack([_spread(plane, size, 1) for plane in weights])
    total = parts.sum(axis=0) + 1e-20
    shares = parts / total

    def mean(name: str) -> Floats:
        votes = [w * match.evidence[name] for w, match in zip(weights, matches, strict=True)]
        return _spread(np.sum(votes, axis=0), size, 1) / total

    evidence = Evidence(
        reached=(total > 1e-19).astype(np.float32),
        unanimity=(shares**2).sum(axis=0),
        **{name: mean(name) for name in matches[0].evidence},
    )
    return Proposal(rgb, shares, evidence)


def _match(small: Floats, ours: InputWindows, window: Window, view: View) -> _Match:
    """Find each window of the input in a view, and judge how much its vote should count."""
    scale = view.scale
    rgb, inside = view.render(window, MARGIN)
    field = correspond(against_view(ours, luma(rgb), inside, scale))
    shrunk = cv2.resize(rgb, inside.shape[::-1], interpolation=cv2.INTER_AREA)
    rgb -= _lighting(shrunk, scale)

    rows, columns = (STRIDE * np.arange(n, dtype=np.float32) for n in field.costs.shape)
    least, most = view.resolution(rows + window[0].start, columns + window[1].start)
    resolution = np.minimum(np.sqrt(least * most), _AMPLE_RESOLUTION)
    stray = _stray(field.offsets) / scale
    weights = (resolution.clip(max=1) / (field.costs + _NOISE)) ** _VOTE_POWER
    weights /= _USUAL_STRAY + stray

    centres = np.dstack(np.meshgrid(columns, rows)) - 0.5
    luma_miss, chroma_miss = unexplained_colour(
        _spot_colours(small, centres),
        _spot_colours(shrunk, centres + MARGIN + field.offsets[..., ::-1] / scale),
        np.isfinite(field.costs) / (_USUAL_STRAY + stray) ** 2,
    )
    evidence: dict[str, Floats] = {
        "log_misfit": np.log(np.minimum(np.nan_to_num(field.costs, nan=_NO_MATCH), _NO_MATCH)),
        "stray": stray,
        "log_distance": np.log1p(np.abs(field.offsets).sum(axis=2) / scale),
        "log_gain": np.abs(np.log(field.gains)),
        "resolution": resolution,
        "foreshortening": 1 - least / (most + 1e-6),
        "luma_miss": luma_miss,
        "chroma_miss": chroma_miss,
    }
    return _Match(rgb, field, weights, evidence)


@compiled
def _mean_over_lighting(votes: Floats, weights: Floats, lighting: Floats) -> Floats:
    """Works in place on the lighting."""
    for y, x in np.ndindex(weights.shape):
        inverse = 1 / (weights[y, x] + np.float32(1e-20))
        for channel in range(3):
            lighting[y, x, channel] += votes[y, x, channel] * inverse
    return lighting


def _spot_colours(small: Floats, places: Floats) -> Floats:
    """`places` is (rows, columns, 2) of x and y."""
    return cv2.remap(
        blur(small, _SPOT), places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def _lighting(small: Floats, scale: int) -> Floats:
    return cv2.resize(blur(small, _LIGHT), None, fx=scale, fy=scale)


def _stray(offsets: Floats) -> Floats:
    """How far each window moved from its neighbours. A chance match has none that agree."""
    padded = np.pad(offsets, ((1, 1), (1, 1), (0, 0)), mode="edge")
    around = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return np.abs(np.stack(around) - offsets).sum(axis=3).clip(max=_MOST_STRAY).mean(axis=0)


def _spread(nodes: Floats, size: Size, scale: int) -> Floats:
    """Values of the windows, summed over the patches that cover each pixel."""
    rows, columns = (
        _cover(count, length, scale) for count, length in zip(nodes.shape, size, strict=True)
    )
    return rows @ nodes @ columns.T


@lru_cache(maxsize=32)
def _cover(count: int, length: int, scale: int) -> Floats:
    """(pixels, windows) weights along one axis."""
    place = np.arange(length * scale)[:, None] - (np.arange(count) * STRIDE - REACH) * scale
    return np.pad(taper(scale), 1)[place.clip(-1, 2 * REACH * scale) + 1]
