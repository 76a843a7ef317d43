"""What the two networks share that find small things which are only in the other photo."""

import cv2
import numpy as np
from scipy import ndimage

from sr_engine import assets
from sr_engine.arrays import Floats, Mask
from sr_engine.tiles import tiles

WINDOWS = 3, 5
"""The sides, in pixels, of the windows whose flattening is measured."""
_PROOF, _HINT = 0.0, -2.0  # log odds that prove a find, and that extend it
_NEIGHBOURS = np.ones((3, 3), np.bool_)
DILATIONS = 1, 3, 2
"""Of the first convolution in each of a network's residual blocks."""
_TILE, _REACH = 512, sum(DILATIONS) + len(DILATIONS)  # pixels taken at once, and seen on each side


def detected(network: str, features: Floats, where: Mask | bool = True) -> Mask:
    """What a network finds in (planes, H, W) features, with a margin of one pixel.

    A find outside `where` is dropped, but still vouches for the faint rim that it has inside.
    """
    odds = np.empty_like(features[0])
    for tile in tiles(odds.shape, _TILE, _REACH):
        odds[tile.own()] = assets.run_network(network, features[:, *tile.padded()])[0][
            tile.within()
        ]
    found = ndimage.binary_propagation(odds > _PROOF, _NEIGHBOURS, odds > _HINT) & where
    return ndimage.binary_dilation(found, _NEIGHBOURS)


def flattening(grey: Floats, misses: list[Floats], side: int) -> list[Floats]:
    """For each window, the norm of its pattern about its mean, and each miss's component along that.

    Blurring and pixelating both flatten a window, so what they take is a share of its own pattern.
    """
    grey, window = grey.astype(np.float64), (side, side)
    mean = cv2.blur(grey, window)
    energy, *crosses = (
        side**2 * (cv2.blur(grey * other, window) - mean * cv2.blur(other, window))
        for other in (grey, *misses)
    )
    norm = np.sqrt(np.abs(energy) + 1)
    return [plane.astype(np.float32) for plane in (norm, *(cross / norm for cross in crosses))]


def squashed(levels: Floats) -> Floats:
    """Brought to about unit strength, however large they are."""
    return np.arcsinh(levels) / 2
