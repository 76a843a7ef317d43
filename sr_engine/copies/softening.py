"""Large blurred or pixelated parts, found whatever was done to the copy's contrast.

A change of local contrast that was not modelled scales fine and coarse detail alike. Hiding takes far
more of the fine detail, so the ratio of their gains tells it.
"""

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask
from sr_engine.imaging.resample import blur
from sr_engine.matching.smoothing import proven_hulls

_FINE_SIGMA, _COARSE_SIGMAS = 1.0, (1.5, 4.0)  # pixels
_WINDOW = (13, 13)
_LEAST_DETAIL = 3.0  # levels of fine detail, under which a window proves nothing
_PROOF, _HINT = 0.55, 0.75  # the most of it that is kept, as a share of what compression keeps
_MOST_OWN_ENERGY = 1.2  # of the original's, since the corners of blocks add some
_GAIN_RANGE = 0.5, 3.0


def softened(ours: Floats, theirs: Floats, saved: Floats) -> Mask:
    """From (H, W) luma: the copy, its prediction, and that compressed as the copy was."""
    fine, coarse = _bands(theirs)
    our_fine, saved_fine = (_fine_at_contrast_of(coarse, grey) for grey in (ours, saved))
    energy, own = (cv2.blur(band * band, _WINDOW) for band in (fine, our_fine))
    # Lettering that is drawn over the photo shows something else, rather than less.
    shows_less = (energy > _LEAST_DETAIL**2) & (own < _MOST_OWN_ENERGY * energy)
    kept, usual = _gain(our_fine, fine), np.minimum(_gain(saved_fine, fine), 1)
    hints, proofs = (shows_less & (kept < most * usual) for most in (_HINT, _PROOF))
    return proven_hulls(hints, proofs)


def _fine_at_contrast_of(coarse: Floats, grey: Floats) -> Floats:
    """The fine band of `grey`, as it would be if its coarse band were as strong as `coarse`."""
    its_fine, its_coarse = _bands(grey)
    return its_fine / np.clip(_gain(its_coarse, coarse), *_GAIN_RANGE)


def _bands(grey: Floats) -> tuple[Floats, Floats]:
    first, second = (blur(grey, sigma) for sigma in _COARSE_SIGMAS)
    return grey - blur(grey, _FINE_SIGMA), first - second


def _gain(band: Floats, wanted: Floats) -> Floats:
    cross, energy = (cv2.blur(wanted * other, _WINDOW) + 1 for other in (band, wanted))
    return cross / energy
