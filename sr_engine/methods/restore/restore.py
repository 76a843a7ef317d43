"""The whole method, a tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import in_parallel
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize, scaled
from sr_engine.methods.prior import prior, whole_scale
from sr_engine.methods.restore import fusion
from sr_engine.methods.restore.proposal import propose
from sr_engine.methods.restore.views import Reference, View
from sr_engine.tiles import tiles

_TILE_OUTPUT, _MARGIN = 1024, 16  # a tile's side in output pixels, and its margin in input pixels
_LEAST_SIDE = 8


@dataclass(frozen=True)
class Restored:
    levels: Floats
    shares: Floats
    """(references, H, W) at the input's size: how much of each pixel's detail came from each, 0 to 1."""


def restore(
    small: Floats, size: Size, references: Sequence[Reference], *, lossy: bool = False
) -> Restored:
    """Enlarge (H, W, 3) levels, with detail from the references wherever they agree with them."""
    shares = np.zeros((len(references), *size_of(small)), np.float32)
    if not references or min(size_of(small)) < _LEAST_SIDE:
        return Restored(prior(small, size, lossy=lossy), shares)
    scale = whole_scale(size_of(small), size)
    large = prior(small, scaled(size_of(small), scale), lossy=lossy)
    # Whatever shrank and compressed the input, this is what the bicubic kernel would have given.
    cleaned = resize(large, size_of(small))
    views = in_parallel(lambda reference: View(reference, luma(cleaned), scale), references)
    added = np.zeros_like(large)
    for tile in tiles(size_of(small), min(_TILE_OUTPUT // scale, 320), _MARGIN):
        window = tile.padded()
        proposal = propose(cleaned[window], window, views)
        if proposal.reached.any():
            layers = fusion.split(small[window], large[tile.padded(scale)], proposal, lossy=lossy)
            weights = fusion.weigh(layers) * tile.feather()
            added[tile.padded(scale)] += fusion.combine(layers, weights)
            shares[:, *window] += proposal.shares * np.minimum(
                weights[:2].mean(axis=0), tile.feather()
            )
    large += added
    return Restored(large if size_of(large) == size else resize(large, size, "lanczos"), shares)
