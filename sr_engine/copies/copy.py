"""How a copy came from its original, worked out on the original itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, Mask, Size, size_of
from sr_engine.copies.blowing_up import find_former_jpeg
from sr_engine.copies.damage import Damage
from sr_engine.copies.edits import Edits
from sr_engine.copies.erasure import Erasure
from sr_engine.copies.framing import Framing
from sr_engine.copies.shading import Shading
from sr_engine.copies.toning import Toning
from sr_engine.copies.vignette import Vignette
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize, scaled
from sr_engine.robust import every_nth

_FITTED_SCALE = 4  # at most, since tones are changed before a photo is shrunk
_TONE_SIGMA = 1.2  # pixels, under which compression and sharpening change colours too
_TONE_SAMPLES = 2000
_RIM = 3  # pixels beyond the photo that tell a border's colour
_NEAR_EXTREME = 24  # levels from black or white
_RESAVED = 0.8
_UNTONED = 1.0  # levels of change that compression accounts for


@dataclass(frozen=True)
class Look:
    """What was done on purpose to the whole photo, once it was framed."""

    surroundings: Floats
    """What the copy has beyond the photo's edges: a border's colour, or else its own (H, W, 3) levels."""
    toning: Toning | None = None
    vignette: Vignette | None = None
    shading: Shading | None = None

    @property
    def is_partial(self) -> bool:
        """Whether the photo shows only part of the copy's scene."""
        return self.surroundings.ndim > 1

    @property
    def is_as_shot(self) -> bool:
        return not (self.toning or self.vignette or self.shading)

    def applied(self, framed: Bytes, framing: Framing) -> Floats:
        large = self.toning.of_photo(framed) if self.toning else framed.astype(np.float32)
        if self.vignette:
            large *= self.vignette.gains(size_of(large))
        if self.shading:
            large = self.shading.applied(large)
        size = size_of(large)
        beyond = ~framing.covered(size)
        fill = resize(self.surroundings, size)[beyond] if self.is_partial else self.surroundings
        large[beyond] = fill.clip(0, 255)
        return large


@dataclass(frozen=True)
class Copy:
    """All that is needed to make the copy again at any size, without its damage."""

    photo: Bytes
    framing: Framing
    look: Look
    damage: Damage
    edits: Edits
    framed: Bytes
    """The photo as the copy frames it, at the size that it is compared from."""
    is_stretched: bool
    """Whether `framed` has a stretch from padding, which `framing` leaves out."""

    @classmethod
    def fit(
        cls, small: Floats, photo: Bytes, framing: Framing, *, is_partial: bool = False
    ) -> Self:
        """`small` is the copy's (H, W, 3) levels. With `is_partial`, its scene goes on beyond the photo."""
        size, at_hand = size_of(small), framing.for_size(size_of(photo)).native_size
        scale = np.clip(min(np.divide(at_hand, size)), 1, _FITTED_SCALE)
        framed = framing.render(photo, scaled(size, scale))
        stretched, framing = framing, framing.without_padding(size)
        is_stretched = not np.array_equal(stretched.matrix, framing.matrix)
        covered = framing.covered(size)
        inside = cv2.erode(covered.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0

        def predicted(look: Look) -> tuple[Floats, Damage]:
            clean = resize(look.applied(framed, framing), size, "lanczos")
            return clean, Damage.fit(clean, small, inside)

        look = Look(small if is_partial else _border_colour(small, covered))
        clean, damage = predicted(look)
        plain, expected = clean, damage.of_picture(clean)
        vignette = Vignette.fit(expected, small, inside)
        if vignette or _is_toned(expected, small, inside):
            gains, toning = vignette.gains(size) if vignette else np.float32(1), Toning.none()
            expected = damage.of_picture(clean * gains)
            for _ in range(2):
                toning = _refitted(toning, plain, (small - expected) / gains, inside)
                clean, damage = predicted(look := Look(look.surroundings, toning, vignette))
                expected = damage.of_picture(clean)
        # Shading would pass a blur over the whole picture off as a loss of local contrast.
        if not damage.is_deliberate and (shading := Shading.fit(clean, small, inside)):
            clean, damage = predicted(look := replace(look, shading=shading))
            expected = damage.of_picture(clean)
        miss = luma(small - expected) * inside
        former = find_former_jpeg(luma(clean), miss) if damage.may_be_enlargement else None
        edits = Edits(small, expected, clean, covered, former)
        return cls(photo, framing, look, damage, edits, framed, is_stretched)

    @cached_property
    def edited(self) -> Mask:
        """(H, W): where the copy does not show the photo, or its border."""
        if self.damage.is_deliberate:
            return np.ones_like(self.edits.inside)
        mask = self.erasure().mask()
        return mask | ~self.edits.inside if self.look.is_partial else mask

    def erasure(self) -> Erasure:
        return self.edits.erasure(self.look.applied(self.framed, self.framing))

    @property
    def is_resaved(self) -> bool:
        """Whether compressing the photo gives the copy's own artefacts, so that the photo is cleaner."""
        ours, theirs, saved = map(luma, (self.edits.ours, self.edits.theirs, self.edits.saved))
        return bool(
            cv2.norm(ours, saved, cv2.NORM_L1)
            < _RESAVED * cv2.norm(ours, theirs, cv2.NORM_L1) - _UNTONED * ours.size / 4
        )

    def render(self, size: Size) -> Floats:
        """(H, W, 3) levels, right wherever the copy is not `edited`."""
        is_at_hand = size == size_of(self.framed) and not self.is_stretched
        framed = self.framed if is_at_hand else self.framing.render(self.photo, size)
        return self.look.applied(framed, self.framing)


def _border_colour(small: Floats, covered: Mask) -> Floats:
    distances = cv2.distanceTransform((~covered).astype(np.uint8), cv2.DIST_C, 3)
    rim = small[~covered & (distances <= _RIM)]
    if not len(rim):
        return np.zeros(3, np.float32)
    colour = np.median(rim, axis=0)
    # Compression bleeds the photo's colours into a hairline, and those are nearly all black or white.
    grey = float(luma(colour[None, None])[0, 0])
    if distances.max() < _RIM and min(grey, 255 - grey) < _NEAR_EXTREME:
        return np.full(3, 255 * round(grey / 255), np.float32)
    return colour


def _samples(levels: Floats, inside: Mask) -> Floats:
    chosen = every_nth(np.flatnonzero(inside), _TONE_SAMPLES)
    return blur(levels, _TONE_SIGMA).reshape(-1, 3)[chosen]


def _is_toned(expected: Floats, small: Floats, inside: Mask) -> bool:
    before, after = _samples(expected, inside), _samples(small, inside)
    if len(before) < 32:
        return False
    is_grey = np.ptp(after, axis=1).max() < 1 and np.ptp(before, axis=1).max() >= 1
    if not is_grey and np.quantile(np.abs(after - before).max(axis=1), 0.8) < 1.5 * _UNTONED:
        return False
    toned = Toning.fit(before, after).of_colours(before)
    change, noise = (
        np.quantile(np.abs(toned - other).max(axis=1), 0.8) for other in (before, after)
    )
    return bool(is_grey or change > _UNTONED + 0.7 * noise)


def _refitted(toning: Toning, plain: Floats, miss: Floats, inside: Mask) -> Toning:
    """Fitting what is still missed corrects for curves acting before the shrinking, not after."""
    before = _samples(plain, inside)
    return Toning.fit(before, toning.of_colours(before) + _samples(miss, inside))
