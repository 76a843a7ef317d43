"""Ways to undo the edits that defeat a search: a border, mirroring, and for plain pictures a turn."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, size_of
from sr_engine.features.keypoints import Sift
from sr_engine.imaging.colour import luma
from sr_engine.matching.verification import Overlap, Probe

_BORDER_LEVELS = 13  # by which compression may move a border's pixels off its colour
_BORDER_SHARE = 0.9  # of a row or column
_LEAST_BORDER, _LEAST_SIDE = 2, 16  # pixels


@dataclass(frozen=True)
class Pose:
    rgb: Bytes
    """(H, W, 3) sRGB."""
    homography: Floats = field(default_factory=lambda: np.eye(3))
    """From the query to `rgb`, in shares of their long sides."""
    sift: Sift | None = None
    """Its keypoints, if they follow from another pose's."""

    @cached_property
    def probe(self) -> Probe:
        return Probe(luma(self.rgb), self.sift)

    def unposed(self, overlap: Overlap) -> Overlap:
        """An overlap of this pose, as one of the query."""
        return replace(overlap, homography=overlap.homography @ self.homography)

    def straightened(self) -> Iterator[Pose]:
        """Without a border, mirrored, or both, the likeliest first."""
        if self.trimmed:
            yield self.trimmed
            yield self.trimmed.mirrored()
        yield self.mirrored()

    def turns(self) -> Iterator[Pose]:
        """Keypoints are blind to a turn, so only a picture with few of them needs these."""
        pose = self
        for _ in range(3):
            yield (pose := pose.turned())
        yield pose.mirrored().turned()  # upside down

    def mirrored(self) -> Pose:
        width = self.rgb.shape[1] / max(size_of(self.rgb))
        return self._moved(self.rgb[:, ::-1], np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]]))

    def turned(self) -> Pose:
        """By a quarter turn anticlockwise."""
        width = self.rgb.shape[1] / max(size_of(self.rgb))
        return self._moved(np.rot90(self.rgb), np.array([[0, 1, 0], [-1, 0, width], [0, 0, 1]]))

    @cached_property
    def trimmed(self) -> Pose | None:
        """Without its border of one colour, if it has one."""
        corner = self.rgb[0, 0].astype(np.float64)
        near = cv2.inRange(self.rgb, corner - _BORDER_LEVELS, corner + _BORDER_LEVELS) > 0
        rows, columns = (np.flatnonzero(near.mean(axis) < _BORDER_SHARE) for axis in (1, 0))
        if min(len(rows), len(columns)) < _LEAST_SIDE or max(rows[0], columns[0]) < _LEAST_BORDER:
            return None
        inner = self.rgb[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        before, after = max(size_of(self.rgb)), max(size_of(inner))
        shift = np.array([[before, 0, -columns[0]], [0, before, -rows[0]], [0, 0, after]]) / after
        return Pose(np.ascontiguousarray(inner), shift @ self.homography)

    def _moved(self, rgb: Bytes, motion: Floats) -> Pose:
        sift = self.probe.sift.moved(motion)
        return Pose(np.ascontiguousarray(rgb), motion @ self.homography, sift)
