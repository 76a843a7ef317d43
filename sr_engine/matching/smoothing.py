"""Where a picture has been blurred, pixelated or painted over, judged against another of the scene.

People do that to hide faces, number plates and print, so nothing may be restored there.
"""

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask
from sr_engine.imaging.resample import blur

_OCTAVES = ((0, 1.0, 5), (0, 1.0, 11), (1.0, 2.5, 9))  # two sigmas, and the side of a window
_PROOF_GAIN, _HINT_GAIN = 0.3, 0.55  # the most of their detail that ours may keep
_MOST_OWN_ENERGY = 0.6  # of theirs; with more, ours shows something else rather than less
_PROOF_STRENGTH = 10.0  # multiples of the noise, over a window's side
_LEAST_STRENGTH = 1.2  # multiples of the noise, however wide the window
# Hints come only from windows narrower than this, and need so many times less energy than proofs.
_HINT_SIDE, _HINT_FAINTER = 10, 6
_DIMMED, _DIMMED_WINDOW = 0.8, (9, 9)  # the share of the difference that has one sign
_MARGIN = np.ones((5, 5), np.uint8)


def smoothed_over(
    ours: Floats, theirs: Floats, noise: Floats | float, also: Floats | None = None
) -> Mask:
    """Where our (H, W) levels lack detail that theirs have, and that is too strong to be lost by chance.

    Detail of about `noise` levels may be lost. If `also` is given, it must hold the detail too.
    """
    proofs, hints = _lacking(ours, theirs, noise)
    if proofs.any() and also is not None:
        proofs &= _lacking(ours, also, noise)[0]
    return proven_hulls(hints | proofs, proofs)


def _lacking(ours: Floats, theirs: Floats, noise: Floats | float) -> tuple[Mask, Mask]:
    """Where it is proved, and where it is likely."""
    proofs, hints = np.zeros((2, *ours.shape), np.bool_)
    for fine, coarse, side in _OCTAVES:
        a, b = (
            (blur(grey, fine) if fine else grey) - blur(grey, coarse) for grey in (ours, theirs)
        )
        cross, energy, own = (cv2.blur(product, (side, side)) for product in (a * b, b * b, a * a))
        floor = (noise * max(_PROOF_STRENGTH / side, _LEAST_STRENGTH)) ** 2
        proofs |= (
            (cross < _PROOF_GAIN * energy) & (energy > floor) & (own < _MOST_OWN_ENERGY * energy)
        )
        if side < _HINT_SIDE:
            hints |= (cross < _HINT_GAIN * energy) & (energy > floor / _HINT_FAINTER)
    # Under a dark band or a veil, detail fades with all else, and its edge is plain to see.
    is_clear = ~_is_dimmed(ours - theirs)
    return proofs & is_clear, hints & is_clear


def _is_dimmed(difference: Floats) -> Mask:
    signed, unsigned = (cv2.blur(d, _DIMMED_WINDOW) for d in (difference, np.abs(difference)))
    return np.abs(signed) > _DIMMED * unsigned


def proven_hulls(regions: Mask, proofs: Mask) -> Mask:
    """The convex hulls of the regions that hold a proof, since what is hidden has flat parts too."""
    if not proofs.any():
        return proofs
    joined = cv2.morphologyEx(regions.astype(np.uint8), cv2.MORPH_CLOSE, _MARGIN)
    _, labels = cv2.connectedComponents(joined)
    proven = np.isin(labels, np.unique(labels[proofs])).astype(np.uint8)
    for outline in cv2.findContours(proven, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(proven, cv2.convexHull(outline), 1)
    return cv2.dilate(proven, _MARGIN) > 0
