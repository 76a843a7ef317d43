"""Laying a copy's original over its enlargement, wherever the copy was not edited."""

import math

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.copies.copy import Copy
from sr_engine.imaging.resample import scaled
from sr_engine.methods.plausible import Invention

NEAR_ENOUGH = 1.1  # a result this much larger than its original is only interpolated


def recovered(copy: Copy, size: Size, invention: Invention) -> Floats:
    """The original as the copy frames and tones it, enlarged further if it is too small."""
    shortfall = min(np.divide(size, copy.framing.native_size))
    if shortfall < NEAR_ENOUGH:
        return copy.render(size)
    return invention.enlarge(copy.render(scaled(size, 1 / shortfall)), size, lossy=True)


def true_shares(copy: Copy, size: Size) -> Floats:
    """(H, W) at the copy's size: how many of the result's new octaves of detail the original gives."""
    small = size_of(copy.edited)
    given, wanted = (
        math.log(NEAR_ENOUGH * max(np.divide(other, small)))
        for other in (copy.framing.native_size, size)
    )
    return np.float32(np.clip(given / wanted, 0, 1)) * (copy.edits.inside & ~copy.edited)


def overlay(large: Floats, original: Floats, usable: Floats) -> None:
    """Blend in place, by weights at the copy's size."""
    original -= large
    original *= cv2.resize(usable, large.shape[1::-1])[..., None]
    large += original
