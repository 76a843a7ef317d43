"""The whole method, a tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import in_parallel
from sr_engine.copies.copy import Copy
from sr_engine.imaging.resample import fitted, resize, scaled
from sr_engine.methods.plausible import Invention, Layered
from sr_engine.methods.prior import whole_scale
from sr_engine.methods.restore import fusion
from sr_engine.methods.restore.carry_over import carried_over
from sr_engine.methods.restore.proposal import propose
from sr_engine.methods.restore.recovery import overlay, recovered, true_shares
from sr_engine.methods.restore.views import Reference, View, views_of
from sr_engine.tiles import Window, around, tiles

_TILE_OUTPUT, _TILE_INPUT = 1280, 320  # a tile's side at most, in pixels of each
_MARGIN, _MARGIN_OF_REACH = 16, 8  # input pixels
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
    planes = in_parallel(lambda reference: views_of(reference, small, scale), references)
    views = [view for some in planes for view in some]
    firsts = np.cumsum([0, *map(len, planes[:-1])])
    large = np.zeros((*scaled(size_of(small), scale), 3), np.float32)
    for tile in tiles(size_of(small), min(_TILE_OUTPUT // scale, _TILE_INPUT), _MARGIN):
        window = tile.padded()
        levels, parts = _enlarge_tile(small[window], window, views, lossy, invention)
        if tile.inner != tile.outer:
            levels *= tile.feather(scale)[..., None]
        large[tile.padded(scale)] += levels
        shares[:, *window] += np.add.reduceat(parts, firsts) * tile.feather()
    return fitted(large, size), shares


def _enlarge_tile(
    small: Floats, window: Window, views: Sequence[View], lossy: bool, invention: Invention
) -> tuple[Floats, Floats]:
    """One window of the input enlarged, and (views, H, W) shares of true detail in it."""
    size, scale = size_of(small), views[0].scale
    base, plausible = invention.layers(small, scaled(size, scale), lossy=lossy)
    large, shares = base + plausible, np.zeros((len(views), *size), np.float32)
    # Matching and fusing cost more than all else, so they keep to what the views reach.
    if part := around(np.any([view.reach(window) for view in views], axis=0), _MARGIN_OF_REACH):
        own, enlarged = part.padded(), part.padded(scale)
        layers = Layered(base[enlarged].copy(), plausible[enlarged])
        place = part.padded_in(window)
        large[enlarged], shares[:, *own] = _fuse(
            small[own], layers, place, views, lossy, invention.detail
        )
    return large, shares


def _fuse(
    small: Floats,
    layers: Layered,
    window: Window,
    views: Sequence[View],
    lossy: bool,
    detail: float,
) -> tuple[Floats, Floats]:
    base, plausible = layers
    # Whatever shrank and compressed the input, this is what the bicubic kernel would have given.
    cleaned = resize(base, size_of(small))
    proposal = propose(cleaned, window, views, lossy=lossy)
    if not proposal.evidence.reached.any():
        return base + plausible, np.zeros_like(proposal.shares)
    case = fusion.examine(small, cleaned, base, proposal, lossy=lossy)
    weights = fusion.weigh(case)
    weights *= case.usable * ~carried_over(small, case, weights)
    weights = fusion.embolden(weights, detail)
    trust = fusion.trust(weights)
    fusion.add_layers(base, case.layers, weights, plausible, 1 - trust)
    return base, proposal.shares * trust
