"""What the references together say that a part of the input looks like."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import in_parallel
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur
from sr_engine.methods.restore.correspond import MARGIN, STRIDE, Field, correspond
from sr_engine.methods.restore.views import View
from sr_engine.methods.restore.voting import REACH, taper, vote
from sr_engine.tiles import Window

_LIGHT = 2.5  # input pixels; anything smoother is lighting, and comes from the input
_NEGLIGIBLE = 0.005  # of the best vote nearby
_NO_MATCH = 1e4


@dataclass(frozen=True)
class Proposal:
    rgb: Floats
    """At the output's scale. Where no reference reaches, it is smooth."""
    shares: Floats
    """(references, H, W) at the input's scale: each one's part in it."""
    evidence: list[Floats]
    """(H, W) planes that tell how far to trust it."""

    @property
    def reached(self) -> Floats:
        """1 where some reference has a say, else 0."""
        return self.evidence[0]


def propose(small: Floats, window: Window, views: Sequence[View]) -> Proposal:
    """`small` is (H, W, 3) levels of the given window of the input."""
    size, scale, grey = size_of(small), views[0].scale, luma(small)

    def match(view: View) -> tuple[Floats, Field]:
        rgb, reaches = view.render(window, MARGIN)
        inside = reaches[scale // 2 :: scale, scale // 2 :: scale] > 0
        field = correspond(grey, luma(rgb), inside, scale, rigid=view.rigid)
        rgb -= _lighting(cv2.resize(rgb, inside.shape[::-1], interpolation=cv2.INTER_AREA), scale)
        return rgb, field

    details, fields = zip(*in_parallel(match, views), strict=True)
    costs = np.stack([field.costs for field in fields])
    strays = np.stack([_stray(field.offsets) / scale for field in fields])
    zooms = np.array([min(view.zoom / scale, 1.25) for view in views], np.float32).reshape(-1, 1, 1)
    weights = (zooms.clip(max=1) / (costs + 0.5)) ** 1.5 / (1 + strays)
    weights *= weights > _NEGLIGIBLE * np.stack([cv2.dilate(w, None) for w in weights]).max(axis=0)
    totals = in_parallel(
        lambda k: vote(details[k], fields[k], weights[k], size, scale), range(len(views))
    )
    summed = _spread(weights.sum(axis=0), size, scale)
    rgb = sum(totals[1:], totals[0]) / (summed + 1e-20)[..., None] + _lighting(small, scale)

    parts = np.stack([_spread(plane, size, 1) for plane in weights])
    total = parts.sum(axis=0) + 1e-20

    def mean(values: Floats) -> Floats:
        return _spread((weights * values).sum(axis=0), size, 1) / total

    reached, shares = (total > 1e-19).astype(np.float32), parts / total
    log_costs = np.log(np.minimum(np.nan_to_num(costs, nan=_NO_MATCH), _NO_MATCH))
    distances = np.stack([np.log1p(np.abs(field.offsets).sum(axis=2) / scale) for field in fields])
    rigid = np.array([view.rigid for view in views], np.float32).reshape(-1, 1, 1)
    gains = np.abs(np.log([field.gains for field in fields]))
    evidence = [
        reached,
        mean(log_costs) / 2,
        mean(strays),
        mean(distances),
        4 * mean(gains),
        mean(zooms),
        mean(rigid),
        (shares**2).sum(axis=0),
    ]
    return Proposal(rgb, shares, evidence)


def _lighting(small: Floats, scale: int) -> Floats:
    return cv2.resize(blur(small, _LIGHT), None, fx=scale, fy=scale)


def _stray(offsets: Floats) -> Floats:
    """How far each window moved from its neighbours. A chance match has none that agree."""
    padded = np.pad(offsets, ((1, 1), (1, 1), (0, 0)), mode="edge")
    around = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return np.abs(np.stack(around) - offsets).sum(axis=3).clip(max=8).mean(axis=0)


def _spread(nodes: Floats, size: Size, scale: int) -> Floats:
    """Values of the windows, summed over the patches that cover each pixel."""
    rows, columns = (
        _cover(count, length, scale) for count, length in zip(nodes.shape, size, strict=True)
    )
    return rows @ nodes @ columns.T


def _cover(count: int, length: int, scale: int) -> Floats:
    """(pixels, windows) weights along one axis."""
    place = np.arange(length * scale)[:, None] - (np.arange(count) * STRIDE - REACH) * scale
    return np.pad(taper(scale), 1)[place.clip(-1, 2 * REACH * scale) + 1]
