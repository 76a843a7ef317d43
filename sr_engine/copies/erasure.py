"""Hidden things of a few pixels, such as the print on a plate whose outline survives around it.

No single pixel proves them. But blurring and pixelating both flatten a window, so the copy's miss
there is a share of the original's own pattern. Compression flattens too, but only by so much.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from sr_engine.arrays import Floats, Mask
from sr_engine.compute import lazy
from sr_engine.copies.quantisation import Excess
from sr_engine.robust import every_nth

Window = tuple[int, int]
"""Width and height, in pixels."""

_WINDOWS = (3, 3), (5, 5), (9, 3)  # the last suits a line of print
_HINT = 0.7  # of a proof, from which a window that touches one is hidden too
_FRINGE, _FRINGE_HINT = 2, 0.5  # pixels beside a plainer edit, and the share that they need
_SPOT = 200  # pixels, under which an edit is small
_MARGIN = np.ones((3, 3), np.uint8)
_LEAST_STRENGTH = 4.0  # levels of the original's detail, under which it would show nothing
_STRONG = 30.0  # levels of it, under which a proof has to be clearer...
_FLATTENED = 0.6  # ...unless the copy has lost most of the pattern
# What a proof takes in a JPEG: levels beyond quantisation, and as a share of the pattern. The pattern
# must also have lost this share of itself.
_EXCESS_LEVELS, _EXCESS_SHARE, _LOST_IN_JPEG = 1.6, 0.023, 0.2
# It takes more where some excess is usual: a polynomial in that, since a poor model errs unevenly.
_USUAL_EXCESSES, _FAINT = (35, 2, 0), 50
# In other files: levels, plus multiples of the usual loss's spread and median, and of what our own
# compression takes from that very window.
_LOSS_LEVELS, _SPREADS, _MEDIANS, _OWN_LOSS, _LOST = 10.8, 3.7, 0.6, 0.4, 0.26
# A pattern that stands out from its surroundings is likelier to be a face or print, and to give
# something away. So each level by which it does takes this much off a proof, down to a floor.
_SALIENCE, _SURROUNDINGS, _FLOOR = 0.4, (21, 21), 1.5
# A miss of any shape, in levels a pixel, multiples of the spread, and as a share of the pattern.
_MISS_LEVELS, _MISS_SPREADS, _MISS_SHARE, _MISS_STRENGTH = 5.4, 3.0, 0.16, 24.0
_PATTERN_BINS = 5, 10, 20, 30, 45, 70, 100, 150
_LEAST_SAMPLES, _MOST_SAMPLES = 200, 20_000
_ONE_SIGMA_BELOW = 0.16  # a quantile that hidden things, which only raise the loss, leave alone


@dataclass(frozen=True)
class Erasure:
    ours: Floats
    theirs: Floats
    saved: Floats
    """(H, W) luma: the copy, its prediction, and that compressed as the copy was."""
    strength: Floats
    """The RMS of the detail that the original would add to each pixel."""
    excess: Excess | None
    inside: Mask
    edited: Mask
    """Where the original reaches, and where plainer edits were found."""

    def mask(self) -> Mask:
        """Besides the plainer edits."""
        usable, reached = self._usable, np.zeros_like(self.ours)
        proofs = np.zeros_like(usable)
        if not usable.any():
            return proofs
        for window in _WINDOWS:
            evidence = self._evidence(window)
            proofs |= evidence > 1
            reached = np.maximum(reached, cv2.dilate(evidence, np.ones(window[::-1], np.uint8)))
        found = ndimage.binary_propagation(proofs, _MARGIN, mask=reached > _HINT)
        # A small one of the plainer edits is often only the middle of what was hidden.
        found |= usable & ndimage.binary_dilation(
            _spots(self.edited & self.inside), _MARGIN, _FRINGE, mask=reached > _FRINGE_HINT
        )
        found = ndimage.binary_dilation(found, _MARGIN)
        if not self.excess:  # with no steps to go by, a spot's faint rim cannot be judged
            found |= ndimage.binary_dilation(_spots(found | self.edited), _MARGIN)
        return found

    @lazy
    def _usable(self) -> Mask:
        return self.inside & ~self.edited

    @lazy
    def _lost(self) -> Floats:
        return (self.theirs - self.ours) * self._usable

    def _evidence(self, window: Window) -> Floats:
        """Over 1 at the centres of the windows that prove something hidden."""
        pattern, loss = _along(self.theirs, self._lost, window)
        median, spread = self._usual_loss(pattern, loss)
        strength, share = _rms(self.strength, window), loss / pattern
        if self.excess:
            proof, least = self._beyond_steps(self.excess, window, pattern), _LOST_IN_JPEG
        else:
            proof, least = loss / self._provable_loss(window, strength, median, spread), _LOST
        stake = np.minimum(strength / _STRONG + _FLATTENED * share * share, 1)
        flattened = np.minimum(proof * stake, share / least)
        allowed = _MISS_LEVELS + _MISS_SPREADS * spread
        allowed += _MISS_SHARE * pattern / np.sqrt(np.prod(window))
        missed = np.minimum(_rms(self._lost, window) / allowed, strength / _MISS_STRENGTH)
        return np.where(strength > _LEAST_STRENGTH, np.maximum(flattened, missed), 0)

    def _beyond_steps(self, excess: Excess, window: Window, pattern: Floats) -> Floats:
        _, beyond = _along(excess.expected, excess.lost * self._usable, window)
        usual = np.polyval(_USUAL_EXCESSES, excess.usual) * (pattern + _FAINT)
        return beyond / (_EXCESS_LEVELS + _EXCESS_SHARE * pattern + usual)

    def _provable_loss(
        self, window: Window, strength: Floats, median: Floats, spread: Floats
    ) -> Floats:
        _, own_loss = _along(self.theirs, self.theirs - self.saved, window)
        needed = _LOSS_LEVELS + _SPREADS * spread + _MEDIANS * median + _OWN_LOSS * own_loss
        needed -= _SALIENCE * (strength - _rms(self.strength, _SURROUNDINGS))
        return np.maximum(needed, _FLOOR * (_LOSS_LEVELS + spread))

    def _usual_loss(self, pattern: Floats, loss: Floats) -> tuple[Floats, Floats]:
        """The median and the spread of the loss among patterns as strong as each window's."""
        some = every_nth(np.flatnonzero(self._usable), _MOST_SAMPLES)
        patterns, losses = pattern.ravel()[some], loss.ravel()[some]
        bins = np.digitize(patterns, _PATTERN_BINS)
        counts = np.bincount(bins)
        groups = [bins == n for n in np.flatnonzero(counts >= min(_LEAST_SAMPLES, counts.max()))]
        middles = [np.median(patterns[group]) for group in groups]
        low, median = np.transpose(
            [np.quantile(losses[g], (_ONE_SIGMA_BELOW, 0.5)) for g in groups]
        )
        return np.interp(pattern, middles, median), np.interp(pattern, middles, median - low)


def _spots(edits: Mask) -> Mask:
    labels, _ = ndimage.label(edits)
    return edits & (np.bincount(labels.ravel()) < _SPOT)[labels]


def _along(grey: Floats, miss: Floats, window: Window) -> tuple[Floats, Floats]:
    """For each window, the norm of its pattern about its mean, and the miss's component along that."""
    grey, count = grey.astype(np.float64), window[0] * window[1]
    mean = cv2.blur(grey, window)
    energy, cross = (
        count * (cv2.blur(grey * other, window) - mean * cv2.blur(other, window))
        for other in (grey, miss)
    )
    norm = np.sqrt(np.abs(energy) + 1)
    return norm, cross / norm


def _rms(plane: Floats, window: Window) -> Floats:
    return np.sqrt(np.abs(cv2.blur(plane * plane, window)))
