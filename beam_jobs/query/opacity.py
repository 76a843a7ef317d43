"""Taking a cut-out's outline from its original."""

import cv2
import numpy as np

from beam_jobs.query.originals import Original
from sr_engine.arrays import to_bytes
from sr_engine.imaging.image import Image, to_levels
from sr_engine.imaging.resample import resize
from sr_engine.methods.restore.recovery import overlay

_TOLERANCE = 24  # levels of opacity by which ways of shrinking differ along an outline
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


def with_true_opacity(large: Image, small: Image, original: Original) -> Image:
    """`large`, the enlargement of `small`, with the original's opacity wherever `small` agrees."""
    true_alpha, copy = original.alpha, original.copy
    if small.alpha is None or large.alpha is None or true_alpha is None:
        return large
    sharp = copy.framing.render(to_bytes(to_levels(true_alpha)), large.size).astype(np.float32)
    errors = np.abs(resize(sharp, small.size, "lanczos") - to_levels(small.alpha))
    usable = (cv2.dilate(errors, _NEIGHBOURHOOD) < _TOLERANCE) & copy.edits.inside
    opacity = to_levels(large.alpha)
    overlay(opacity[..., None], sharp[..., None], usable.astype(np.float32))
    return large.with_opacity(opacity)
