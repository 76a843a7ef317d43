"""Whether a photo can serve as a reference, and where it lies when no index has said."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import cv2

from sr_engine.arrays import Bytes, Floats, Size, size_of
from sr_engine.features.keypoints import find_keypoints
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize, scaled, with_long_side
from sr_engine.matching.planes import Corners
from sr_engine.matching.poses import Pose
from sr_engine.matching.registration import at_most, zoom
from sr_engine.matching.verification import Overlap, Probe
from sr_engine.methods.restore.views import Reference

_AMPLE_CORNERS = 40  # with fewer, a plane is no better than the homography that keypoints gave
# Long sides at which keypoints are looked for, in this order, and how many to each pixel of that.
_SIDES, _KEYPOINTS_A_PIXEL = (200, 480, 1100, 90), 4
_BLOCKY = 0.7  # grain and stars are fitted about as well by blocks as by a smooth picture
_LEAST_ZOOM = 1.02
# The octave beyond the input's reach, over the octave before. Interpolation stays under 0.27, and a
# camera's softest full-size photos reach 0.35.
_LEAST_FINE_DETAIL = 0.3


class Landmarks:
    """A photo's keypoints at the sizes that suit a query that shows as much, far less, or far more."""

    LONG_SIDE = max(_SIDES)

    def __init__(self, rgb: Bytes) -> None:
        grey = self._grey = luma(
            resize(rgb, with_long_side(size_of(rgb), min(max(size_of(rgb)), self.LONG_SIDE)))
        )
        self._keypoints = cache(lambda side: find_keypoints(grey, side, _KEYPOINTS_A_PIXEL * side))

    def locate(self, probe: Probe, *, copies_only: bool = False) -> Overlap | None:
        """Find the query in the photo, whatever their relative scale and rotation."""
        found = (
            probe.verify(self._keypoints(side), lambda: self._grey, copies_only=copies_only)
            for side in _SIDES
        )
        return probe.as_copy(self._grey) or next(filter(None, found), None)

    def locate_copy(self, query: Pose) -> Overlap | None:
        """Find a query that is a copy of the photo, but mirrored, turned or given a border."""
        for pose in chain(query.straightened(), query.turns()):
            if overlap := self.locate(pose.probe, copies_only=True):
                return pose.unposed(overlap)
        return None


def with_planes(
    reference: Reference, corners: Corners, seeds: Sequence[Floats], most: int
) -> Reference:
    """The reference with up to `most` homographies, fitted on the photo itself, to follow parallax."""
    grey = cv2.cvtColor(reference.rgb, cv2.COLOR_RGB2GRAY)
    planes = corners.planes(grey, [reference.homography, *seeds], most)
    if not planes:
        return reference
    first, *others = (plane.homography for plane in planes)
    if planes[0].corners.sum() < _AMPLE_CORNERS:
        first = reference.homography
    return replace(reference, homography=first, other_planes=tuple(others))


def is_sharper(rgb: Bytes, homography: Floats, size: Size) -> bool:
    """Whether a photo holds detail that an input of this size cannot, and is not merely larger."""
    if zoom(homography, size_of(rgb), size) < _LEAST_ZOOM:
        return False
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    fine, _ = at_most(grey, homography, 2 * max(size))
    factor = min(zoom(homography, size_of(grey), size), 2)
    first, second = (
        resize(
            resize(fine, scaled(size_of(fine), part / factor), "lanczos"), size_of(fine), "lanczos"
        )
        for part in (1, 0.5)
    )
    least = _LEAST_FINE_DETAIL * (factor / 2) ** 2 * cv2.norm(first, second)
    return bool(cv2.norm(fine, first) > least) and not _is_blocky(grey, size)


def _is_blocky(grey: Bytes, size: Size) -> bool:
    """Whether it is the input with its pixels repeated, whose corners would pass for detail."""
    means = cv2.resize(grey, size[::-1], interpolation=cv2.INTER_AREA)
    blocks, smooth = (
        cv2.resize(means, grey.shape[::-1], interpolation=how)
        for how in (cv2.INTER_NEAREST_EXACT, cv2.INTER_CUBIC)
    )
    return bool(cv2.norm(grey, blocks) < _BLOCKY * cv2.norm(grey, smooth))
