"""Telling the next frame of a burst from an edited copy, when both line up with a photo exactly."""

import cv2
import numpy as np
from scipy import ndimage

from sr_engine.arrays import Floats, Mask
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur

_PLAIN_MISS = 12.0  # levels
_DAMAGE_SIGMA, _DAMAGE_MISS = 1.6, 9.0  # pixels, and levels
_LEAST_AREA, _MOST_REGIONS = 25, 20
_HALF_PATCH, _PATCHES, _LEAST_MOVED_PATCHES = 4, 12, 2
_FOUND_AGAIN = 0.4  # the RMS miss of a patch at its new place, over its own contrast
_OUTLINE, _LEAST_OUTLINE = 2.0, 0.25  # times as steep in the photo, along this share of a rim
_BLUR_SIGMAS, _LEFT_BY_BLUR = (1.5, 3, 6), 0.55  # pixels, and the share of the miss that may remain
_FLAT_PAINT, _SLOPE_NOISE = 0.5, 2  # of the slopes around it, and levels
_VEILED = 0.5  # the least correlation of a region's detail in the two pictures
_THREE, _SEVEN = (np.ones((side, side), np.uint8) for side in (3, 7))


def differs_plainly(ours: Floats, theirs: Floats) -> bool:
    """Whether (H, W, 3) levels differ by enough for `shows_movement`, which damage alone seldom does."""
    red, green, blue = cv2.split(np.abs(blur(ours - theirs, _DAMAGE_SIGMA)))
    return bool((np.maximum(np.maximum(red, green), blue) > _DAMAGE_MISS).sum() >= _LEAST_AREA)


def shows_movement(ours: Floats, theirs: Floats, differs: Mask) -> bool:
    """Whether something in their (H, W, 3) levels has moved in ours, or has left them.

    What is laid over a copy comes from elsewhere and adds its own outline, and a blur keeps the colours.
    """
    plain = differs & (np.abs(blur(ours - theirs, 1)).max(axis=2) > _PLAIN_MISS)
    plain = cv2.morphologyEx(plain.astype(np.uint8), cv2.MORPH_CLOSE, _THREE) > 0
    if plain.sum() < _LEAST_AREA:
        return False
    labels, _ = ndimage.label(plain)
    large = np.flatnonzero(np.bincount(labels.ravel())[1:] >= _LEAST_AREA)[:_MOST_REGIONS] + 1
    return _is_found_again(ours, theirs, plain) or _is_vacated(
        ours, theirs, [labels == n for n in large]
    )


def _is_found_again(ours: Floats, theirs: Floats, differs: Mask) -> bool:
    """Whether patches that are gone from their places lie in other changed places."""
    ours, theirs, half = blur(ours, 0.7), blur(theirs, 0.7), _HALF_PATCH
    side = 2 * half + 1
    changed = np.zeros(differs.shape, np.uint8)
    changed[half:-half, half:-half] = (
        cv2.blur(differs.astype(np.float32), (side, side))[half:-half, half:-half] > 0.5
    )
    corners = cv2.goodFeaturesToTrack(luma(theirs), _PATCHES, 0.05, half, mask=changed)
    moved = 0
    for x, y in () if corners is None else corners[:, 0].astype(int):
        patch = theirs[y - half : y + half + 1, x - half : x + half + 1]
        misses = cv2.matchTemplate(ours, patch, cv2.TM_SQDIFF) / patch.size
        contrast = patch.var(axis=(0, 1)).mean()
        least = misses[changed[half:-half, half:-half] > 0].min()
        moved += bool(
            contrast > _PLAIN_MISS**2
            and least < _FOUND_AGAIN**2 * contrast < misses[y - half, x - half] / 4
        )
    return bool(moved >= _LEAST_MOVED_PATCHES)


def _is_vacated(ours: Floats, theirs: Floats, regions: list[Mask]) -> bool:
    """Whether a region has an outline in theirs alone, and in ours is like its surroundings."""
    our_slopes, their_slopes = (
        cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, _THREE).max(axis=2) for rgb in (ours, theirs)
    )
    outlined = their_slopes > _OUTLINE * our_slopes + _PLAIN_MISS
    for region in regions:
        near, far = (cv2.dilate(region.astype(np.uint8), size) > 0 for size in (_THREE, _SEVEN))
        rim, around = near & (cv2.dilate((~region).astype(np.uint8), _THREE) > 0), far & ~near
        if not around.any() or outlined[rim].mean() < _LEAST_OUTLINE:
            continue
        within, beside = np.median(our_slopes[region]), np.median(our_slopes[around])
        is_painted = within + _SLOPE_NOISE < _FLAT_PAINT * beside
        if not (
            is_painted
            or _is_backdrop(ours, region)
            or _is_blurred(ours, theirs, region)
            or _is_veiled(ours, theirs, region & ~rim)
        ):
            return True
    return False


def _is_backdrop(ours: Floats, region: Mask) -> bool:
    """Whether it is what shows behind rounded corners."""
    corners = ours[[0, 0, -1, -1], [0, -1, 0, -1]]
    is_at_edge = region[[0, -1]].any() or region[:, [0, -1]].any()
    return bool(
        is_at_edge and np.abs(corners - np.median(ours[region], axis=0)).max() < _PLAIN_MISS
    )


def _is_blurred(ours: Floats, theirs: Floats, region: Mask) -> bool:
    most = _LEFT_BY_BLUR * np.abs(ours - theirs)[region].mean()
    return any(np.abs(ours - blur(theirs, sigma))[region].mean() < most for sigma in _BLUR_SIGMAS)


def _is_veiled(ours: Floats, theirs: Floats, region: Mask) -> bool:
    """Under a veil the scene is still there, only fainter."""
    a, b = (luma(rgb - blur(rgb, 2))[region] for rgb in (ours, theirs))
    return bool(a @ b > _VEILED * np.sqrt((a @ a) * (b @ b)))
