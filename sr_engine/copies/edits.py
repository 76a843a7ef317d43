"""Where a copy differs from its original on purpose: what it covers, and what it hides."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from sr_engine.arrays import Bytes, Floats, Mask, size_of
from sr_engine.copies.blowing_up import FormerJpeg
from sr_engine.copies.compression import saved_like
from sr_engine.copies.damage import Damage
from sr_engine.copies.erasure import Erasure
from sr_engine.copies.movement import shows_movement
from sr_engine.copies.quantisation import excess_loss
from sr_engine.copies.shrinking import Shrinking
from sr_engine.copies.softening import softened
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize
from sr_engine.matching.smoothing import smoothed_over
from sr_engine.robust import every_nth

_CONTRASTS = np.array([0, 2, 4, 8, 16, 32, 64, 128, 256])  # levels, within five pixels
_LEAST_SAMPLES, _MOST_SAMPLES = 30, 30_000
_LEAST_NOISE = 0.5  # levels
# In multiples of the noise: a miss that proves an edit, and one that extends it.
_PROOF, _HINT = 3.2, 2.2
_GROSS_MISS = 60.0  # levels, which blurring seldom reaches
_RINGING = 0.15  # of a strong miss, which compression spreads around it
_BLURRED_SPILL = 0.5  # a blurred miss ends where it has fallen by half
_ALIASING = 0.04  # of the contrast, by which ways of shrinking differ
_CHROMA_TRUST = 0.5
_STRONG_DETAIL, _MOST_STRENGTH = 4.0, 12.0
_LEAST_TOUCHED = 0.25  # of an unsupported region, by misses, for all of it to count as edited
_NOISE_GROWTH, _NOISE_STEP = 1.7, 0.3  # the most that noise rises as contrast doubles: times, plus
_MEDIAN_TO_SIGMA = 1.48  # for the absolute values of Gaussian noise
_THREE, _FIVE, _SEVEN = (np.ones((side, side), np.uint8) for side in (3, 5, 7))


@dataclass(frozen=True)
class Edits:
    ours: Floats
    theirs: Floats
    """(H, W, 3) levels: the copy, and what it would be had its original only been toned and damaged."""
    clean: Floats
    """The same before any damage."""
    inside: Mask
    """Where the original reaches."""
    former_jpeg: FormerJpeg | None
    """The smaller file that the copy was blown up from."""

    @cached_property
    def saved(self) -> Floats:
        """As `theirs`, but compressed as the copy was, where `theirs` has only the blur of that."""
        if self.former_jpeg:
            blown_up = self.former_jpeg.blown_up(self.clean)
            return Damage.fit(blown_up, self.ours, self.inside).of_picture(blown_up)
        return saved_like(_with_luma(self.clean, luma(self.theirs)), self.ours)

    @cached_property
    def covered(self) -> Mask:
        """Where something else plainly shows. It is much quicker to find than by `erasure`."""
        return self._solid(self._missed)

    def erasure(self, large: Floats) -> Erasure:
        """The plain edits, and the evidence of fainter ones.

        `large` is the (H, W, 3) levels that `clean` was shrunk from.
        """
        shrinking = Shrinking.of(large, self.clean, luma(self.ours))
        grey = shrinking.like(luma(self.ours), luma(self.theirs), _eroded(self.inside))
        if self.former_jpeg:
            # Its errors are repeated only in part, so the best prediction lies halfway to them.
            grey = (grey + luma(self.saved)) / 2
        exact = replace(self, theirs=_with_luma(self.theirs, grey))
        return exact._erasure(shrinking, _strength(large, self.clean))

    def _erasure(self, shrinking: Shrinking, strength: Floats) -> Erasure:
        plain = self._solid(self._missed | self._unsupported(strength)) | self._hidden
        excess = excess_loss(self.ours, shrinking, self.inside & ~plain)
        return Erasure(*self._greys, strength, excess, self.inside, plain)

    def _solid(self, misses: Mask) -> Mask:
        return _dilated(_without_small_holes(misses & self.inside) | misses, _THREE)

    @cached_property
    def _greys(self) -> tuple[Floats, Floats, Floats]:
        return luma(self.ours), luma(self.theirs), luma(self.saved)

    def _unsupported(self, strength: Floats) -> Mask:
        """Strong detail beside an edit that the copy gives no sign of.

        The middle of an object that was painted over may agree with the copy by chance.
        """
        # An edit's own edges must not spoil the support of what lies beside it.
        greys = np.where(self._missed, luma(self.theirs), luma(self.ours)), luma(self.theirs)
        ours, theirs = (grey - blur(grey, 1.2) for grey in greys)
        support = np.sqrt(np.maximum(blur(ours * ours - 2 * (ours - theirs) ** 2, 1.5), 0))
        unsupported = strength > _STRONG_DETAIL + _MOST_STRENGTH * support
        labels, _ = ndimage.label(unsupported)
        touched = np.bincount(labels.ravel(), _dilated(self._missed, _THREE).ravel())
        is_object = touched > _LEAST_TOUCHED * np.bincount(labels.ravel())
        return unsupported & is_object[labels]

    @property
    def shows_movement(self) -> bool:
        well_inside = ~_dilated(~self.inside, _SEVEN)  # a collage may have cut the photo's edge
        return shows_movement(self.ours, self.theirs, self._missed & well_inside)

    @cached_property
    def _contrast(self) -> Floats:
        return cv2.morphologyEx(luma(self.theirs), cv2.MORPH_GRADIENT, _FIVE)

    @cached_property
    def _hidden(self) -> Mask:
        ours, theirs, saved = self._greys
        noise = _LEAST_NOISE + self._noise(np.abs(ours - theirs), self._contrast)
        # The edge of a bar or a sticker would drown the detail beside it, which is still there.
        is_gross = np.abs(cv2.blur(ours - theirs, _THREE.shape)) > _GROSS_MISS
        ours = np.where(_dilated(is_gross, _FIVE), saved, ours)
        # Compression smooths too, so detail counts as hidden only if it would have survived that.
        hidden = smoothed_over(ours, theirs, noise, also=saved) | softened(ours, theirs, saved)
        return hidden & self.inside

    @cached_property
    def _missed(self) -> Mask:
        """Misses far beyond the noise, each grown over the lesser misses that touch it."""
        their_chroma = self.theirs - luma(self.theirs)[..., None]
        colourfulness = cv2.morphologyEx(their_chroma, cv2.MORPH_GRADIENT, _SEVEN).max(axis=2)
        proofs, hints = np.zeros((2, *self.inside.shape), np.bool_)
        for plain, saved, expected, contrast, spill in zip(
            _misses(self.ours - self.theirs),
            _misses(self.ours - self.saved),
            _misses(self.saved - self.theirs),
            (self._contrast, self._contrast, colourfulness + self._contrast / 4),
            (_RINGING, _BLURRED_SPILL, _BLURRED_SPILL),
            strict=True,
        ):
            miss = np.minimum(plain, saved)
            noise = np.maximum(self._noise(plain, contrast), np.sqrt(blur(expected**2, 2)))
            ratio = miss / (np.maximum(noise, _ALIASING * contrast) + _LEAST_NOISE)
            proofs |= blur(ratio * ratio, 1.2) > _PROOF**2
            hints |= (ratio > _HINT) & (miss > spill * cv2.dilate(miss, _SEVEN))
        return ndimage.binary_propagation(proofs & hints, _THREE, mask=hints)

    def _noise(self, miss: Floats, contrast: Floats) -> Floats:
        """The usual miss at each pixel's contrast, since compression errs most at edges."""
        some = every_nth(np.flatnonzero(self.inside), _MOST_SAMPLES)
        misses, bins = miss.ravel()[some], np.digitize(contrast.ravel()[some], _CONTRASTS[1:-1])
        groups = [misses[bins == n] for n in range(len(_CONTRASTS) - 1)]
        usual = np.array(
            [np.median(group) if len(group) > _LEAST_SAMPLES else np.inf for group in groups]
        )
        # It rises with contrast, and less than in proportion. Anything else is the work of an edit.
        usual = np.minimum.accumulate(usual[::-1])[::-1]
        usual[0] = min(usual[0], np.median(misses))
        for n in range(1, len(usual)):
            usual[n] = (
                min(usual[n], _NOISE_GROWTH * usual[n - 1] + _NOISE_STEP)
                if np.isfinite(usual[n])
                else usual[n - 1]
            )
        middles = (_CONTRASTS[:-1] + _CONTRASTS[1:]) / 2
        return np.interp(contrast, middles, _MEDIAN_TO_SIGMA * usual).astype(np.float32)


def _with_luma(levels: Floats, grey: Floats) -> Floats:
    return np.clip(levels + (grey - luma(levels))[..., None], 0, 255)


def _strength(large: Floats, clean: Floats) -> Floats:
    """The RMS of the detail that the original would add to each of the copy's pixels."""
    detail = luma(large) - resize(luma(clean), size_of(large), "lanczos")
    return np.sqrt(cv2.resize(detail * detail, size_of(clean)[::-1], interpolation=cv2.INTER_AREA))


def _eroded(mask: Mask) -> Mask:
    return ~_dilated(~mask, _FIVE)


def _misses(difference: Floats) -> tuple[Floats, Floats, Floats]:
    """In each pixel's luma, in the luma around it, and in the chroma around it."""
    grey, around = luma(difference), blur(difference, 1.2)
    red, green, blue = cv2.split(np.abs(around - luma(around)[..., None]))
    return (
        np.abs(grey),
        np.abs(luma(around)),
        np.maximum(np.maximum(red, green), blue) * _CHROMA_TRUST,
    )


def _dilated(mask: Mask, element: Bytes) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), element) > 0


def _without_small_holes(mask: Mask) -> Mask:
    """A hole much smaller than the edit round it is a chance likeness. A frame's hole is not."""
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, _THREE) > 0
    labels, _ = ndimage.label(ndimage.binary_fill_holes(closed))
    solid = np.bincount(labels.ravel(), closed.ravel()) > 0.5 * np.bincount(labels.ravel())
    return closed | solid[labels]
