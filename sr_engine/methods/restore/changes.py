"""Where the scene has changed between a reference and the input.

The fusion network learns this too, but only as a matter of odds. Carrying over what is no longer
there is worse than a missed gain, so it is also a rule. `carry_over` finds fainter changes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from sr_engine.arrays import Floats, Mask, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur
from sr_engine.matching.smoothing import smoothed_over
from sr_engine.methods.restore.proposal import Evidence

_BAND_SIGMA, _LOCAL_SIGMA = 1.2, 1.5  # input pixels
# A miss proves a change when it passes these levels, plus a part of the edge's contrast, plus a
# multiple of the misses nearby.
_NOISE_FLOOR, _EDGE_TOLERANCE, _USUAL_MISSES = 3.5, 0.16, 3
_NEARBY = 15  # input pixels
_LOSSY_CHROMA_TRUST = 0.35  # compression halves the resolution of colour, and bleeds it
_LEAST_PIXELS = 3  # lone outliers are glints
# Levels of new detail, and its multiples of the support, beyond which it is unusual or outlandish.
_FAINT_DETAIL, _USUAL_STRENGTH = 0.7, 1.0
_STRONG_DETAIL, _MOST_STRENGTH = 10.0, 4.0
_CLOSE = 0.4  # of the energy in the input's finest octave, that is missed
_MISS_PENALTY = 0.5
# A bad fit misses this share of that energy, and this many times what is usual in the picture.
_LOOSE, _USUAL_MISFITS = 0.3, 1.5
_CLEAR_DETAIL, _CLEAR_STRENGTH = 3.0, 2.0  # levels, and multiples of the input's own finest detail
_COLOUR_FLOOR, _USUAL_COLOUR_MISSES = 4.0, 4
_LOSSY_COLOUR_TRUST = 0.5  # as for chroma, but for the colours of whole spots
_MEDIAN_STEPS = 4  # to a level, since OpenCV's wide median takes only bytes
_VIEW_NOISE = 4.0  # levels of detail that another camera may have in excess
_SMALL_SQUARE = np.ones((3, 3), np.uint8)
_SQUARE, _DISC = np.ones((5, 5), np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class Bands(NamedTuple):
    """Local energies of the finest octave that the input holds."""

    ours: Floats
    theirs: Floats
    miss: Floats


@dataclass(frozen=True)
class Comparison:
    """The input and a proposal, at the input's size."""

    ours: Floats
    theirs: Floats
    """(H, W, 3) levels: the cleaned input, and the shrunk proposal."""
    strength: Floats
    """(H, W): the RMS of the detail that the proposal would add."""

    @cached_property
    def chroma_miss(self) -> Floats:
        difference = self.theirs - self.ours
        return difference - luma(difference)[..., None]

    @cached_property
    def bands(self) -> Bands:
        ours, theirs = (
            luma(rgb) - blur(luma(rgb), _BAND_SIGMA) for rgb in (self.ours, self.theirs)
        )
        return Bands(*(blur(band * band, _LOCAL_SIGMA) for band in (ours, theirs, ours - theirs)))


def changed(comparison: Comparison, evidence: Evidence, *, lossy: bool) -> Mask:
    """(H, W): where nothing may be taken from the proposal.

    A small change shows as a miss. Inside a large one, only its colour may tell, and that could be
    a change of light. So detail is judged by its support: how much of the input's own finest
    octave the proposal explains there. The less support, the less it takes to rule detail out.
    """
    bands, strength = comparison.bands, comparison.strength
    support = np.sqrt(np.maximum(bands.ours - _MISS_PENALTY * bands.miss, 0))
    unsupported = strength > _FAINT_DETAIL + _USUAL_STRENGTH * support
    # Louvres and railings all but vanish in an input, but what is left of them then agrees closely.
    agrees_closely = bands.miss + _FAINT_DETAIL**2 < _CLOSE * bands.ours
    outlandish = (strength > _STRONG_DETAIL + _MOST_STRENGTH * support) & ~agrees_closely
    ruled_out = (_contradicted(comparison, lossy) > 0) | _solid(outlandish)
    ruled_out |= _solid(_recoloured(evidence, lossy) & unsupported)
    ruled_out |= _solid(_misplaced(comparison, evidence))
    # What is ruled out in part of an object is ruled out in all of it.
    ruled_out |= ndimage.binary_propagation(ruled_out & outlandish, mask=outlandish)
    closed = cv2.morphologyEx(ruled_out.astype(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
    hidden = smoothed_over(luma(comparison.ours), luma(comparison.theirs), _VIEW_NOISE)
    return (cv2.dilate(closed, _DISC) > 0) | hidden


def _solid(mask: Mask) -> Mask:
    """Without its specks and hairlines."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, _SMALL_SQUARE) > 0


def _misplaced(comparison: Comparison, evidence: Evidence) -> Mask:
    """Strong detail on a spot that fits far worse than the rest.

    Among textures, a small object borrows support from its surroundings, but it still fits badly.
    """
    bands = comparison.bands
    usual = np.median(bands.miss[evidence.reached > 0])
    fits_badly = bands.miss > np.maximum(_USUAL_MISFITS * usual, _LOOSE * bands.ours)
    return fits_badly & (
        comparison.strength > _CLEAR_DETAIL + _CLEAR_STRENGTH * np.sqrt(bands.ours)
    )


def _recoloured(evidence: Evidence, lossy: bool) -> Mask:
    """Where the references' colour is far further off than usual, after allowing for their light."""
    miss = np.maximum(
        evidence.luma_miss, evidence.chroma_miss * (_LOSSY_COLOUR_TRUST if lossy else 1)
    )
    usual = np.median(miss[evidence.reached > 0])
    return miss > _COLOUR_FLOOR + _USUAL_COLOUR_MISSES * usual


def _contradicted(comparison: Comparison, lossy: bool) -> Mask:
    """Where the proposal misses the input by far more than it does nearby, or than an edge explains."""
    grey = luma(comparison.ours)
    grey_contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SMALL_SQUARE)
    colour = comparison.ours - grey[..., None]
    colour_contrast = cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, _SMALL_SQUARE).max(axis=2)
    colour_miss = np.abs(blur(comparison.chroma_miss, 1)).max(axis=2)
    # An edge between greys excuses no miss in colour.
    return _outliers(np.abs(grey - luma(comparison.theirs)), grey_contrast) | _outliers(
        colour_miss * (_LOSSY_CHROMA_TRUST if lossy else 1), colour_contrast
    )


def _outliers(miss: Floats, contrast: Floats) -> Mask:
    usual = cv2.medianBlur(to_bytes(_MEDIAN_STEPS * miss), _NEARBY) / np.float32(_MEDIAN_STEPS)
    tolerance = _NOISE_FLOOR + _EDGE_TOLERANCE * contrast + _USUAL_MISSES * usual
    outliers = (miss > tolerance).astype(np.uint8)
    return outliers & (cv2.boxFilter(outliers, -1, _SQUARE.shape, normalize=False) >= _LEAST_PIXELS)
