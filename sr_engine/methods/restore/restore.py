"""The whole method, a tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import in_parallel
from sr_engine.copies.copy import Copy
from sr_engine.imaging.resample import fitted, resize, scaled
from sr_engine.methods.plausible import Invention
from sr_engine.methods.prior import whole_scale
from sr_engine.methods.restore import fusion
from sr_engine.methods.restore.proposal import propose
from sr_engine.methods.restore.recovery import overlay, recovered, true_shares
from sr_engine.methods.restore.views import Reference, views_of
from sr_engine.tiles import tiles

_TILE_OUTPUT, _MARGIN = 1024, 16  # a tile's side in output pixels, and its margin in input pixels
_LEAST_SIDE = 8


@dataclass(frozen=True)
class Restored:
    levels: Floats
    shares: Floats
    """(originals + references, H, W) at the input's size: each one's part in each pixel's detail."""


def restore(
    small: Floats,
    size: Size,
    references: Sequence[Reference] = (),
    *,
    originals: Sequence[Copy] = (),
    lossy: bool = False,
    invention: Invention = Invention(),
) -> Restored:
    """Enlarge (H, W, 3) levels from their originals, else from other views, else by invention."""
    # Where originals overlap the first has the say, and a plain border may come from any.
    taken, usable = np.zeros(size_of(small), np.bool_), []
    for copy in originals:
        others = np.any([other.edits.inside for other in originals], axis=0) & ~copy.edits.inside
        usable.append(~(copy.edited | taken | others))
        taken |= usable[-1]
    if len(originals) == 1 and taken.all():
        large = recovered(originals[0], size, invention)
        shares = np.zeros((len(references), *taken.shape), np.float32)
    else:
        large, shares = _from_views(small, size, references, lossy, invention)
        for copy, mask in zip(originals, usable, strict=True):
            overlay(large, recovered(copy, size, invention), mask.astype(np.float32))
    own = [true_shares(copy, size) * mask for copy, mask in zip(originals, usable, strict=True)]
    return Restored(large, np.reshape([*own, *shares * ~taken], (-1, *taken.shape)))


def _from_views(
    small: Floats, size: Size, references: Sequence[Reference], lossy: bool, invention: Invention
) -> tuple[Floats, Floats]:
    shares = np.zeros((len(references), *size_of(small)), np.float32)
    if not references or min(size_of(small)) < _LEAST_SIDE:
        return invention.enlarge(small, size, lossy=lossy), shares
    scale = whole_scale(size_of(small), size)
    base, plausible = invention.layers(small, scaled(size_of(small), scale), lossy=lossy)
    # Whatever shrank and compressed the input, this is what the bicubic kernel would have given.
    cleaned = resize(base, size_of(small))
    planes = in_parallel(lambda reference: views_of(reference, cleaned, scale), references)
    views = [view for some in planes for view in some]
    firsts = np.cumsum([0, *map(len, planes[:-1])])
    large = base + plausible
    for tile in tiles(size_of(small), min(_TILE_OUTPUT // scale, 320), _MARGIN):
        window, large_window = tile.padded(), tile.padded(scale)
        proposal = propose(cleaned[window], window, views)
        if not proposal.evidence.reached.any():
            continue
        layers = fusion.split(small[window], base[large_window], proposal, lossy=lossy)
        weights = fusion.embolden(fusion.weigh(layers), invention.detail)
        trust = fusion.trust(weights) * tile.feather()
        large[large_window] += fusion.combine(layers, weights * tile.feather())
        if invention.detail:
            displaced = cv2.resize(trust, None, fx=scale, fy=scale)
            large[large_window] -= displaced[..., None] * plausible[large_window]
        shares[:, *window] += np.add.reduceat(proposal.shares, firsts) * trust
    return fitted(large, size), shares
