"""Views that are other crops of the input's own photo.

They stay views, but lend their detail as originals do. That is exact, and the copy's own compression
then helps to tell what it hides. In any doubt a crop is left to fusion, like every other view.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from beam_jobs.query.candidates import Candidate
from beam_jobs.query.originals import SPARE_RESOLUTION, is_within
from sr_engine.copies.copy import Copy
from sr_engine.copies.recognition import recognise_other_crop
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import scaled
from sr_engine.methods.restore.recovery import NEAR_ENOUGH
from sr_engine.methods.restore.selection import is_sharper

_MOST_TRIED = 4
_MOST_PERSPECTIVE = 0.2  # that keypoints may suggest, when the two crops share only a corner


def find_other_crops(
    image: Image, views: Sequence[Candidate], scale: float
) -> list[tuple[Candidate, Copy]]:
    """Those that hold all the detail of a result `scale` times larger, in the order of `views`."""
    likely = [
        view
        for view in views
        if NEAR_ENOUGH * view.zoom > scale
        and np.abs(view.overlap.homography[2, :2]).max() < _MOST_PERSPECTIVE
    ]
    found = list[tuple[Candidate, Copy]]()
    for view in likely[:_MOST_TRIED]:
        adds_a_part = not any(is_within(view, other) for other, _ in found)
        if adds_a_part and (copy := _fit(image, view, scale)):
            found.append((view, copy))
    return found


def _fit(image: Image, view: Candidate, scale: float) -> Copy | None:
    if (loaded := view.load(image, SPARE_RESOLUTION * scale)) is None:
        return None
    small, homography = image.levels(), view.overlap.homography
    grey = cv2.cvtColor(loaded.rgb, cv2.COLOR_RGB2GRAY)
    framing = recognise_other_crop(luma(small), grey, homography, view.size)
    # A crop that was itself blown up lacks the finest octave, which another view may have.
    if framing is None or not is_sharper(
        loaded.rgb, homography, scaled(image.size, max(scale / 2, 1))
    ):
        return None
    copy = Copy.fit(small, loaded.rgb, framing, is_partial=True)
    # A blur or a change of tone over the shared part may be meant for that part alone.
    return copy if copy.look.is_as_shot and not copy.damage.is_soft else None
