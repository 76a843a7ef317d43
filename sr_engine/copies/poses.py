"""Ways to undo the edits that defeat a search: a border, mirroring, and for plain pictures a turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sr_engine.arrays import Bytes, Floats, size_of

_BORDER_LEVELS = 14  # by which compression may move a border's pixels off its colour
_BORDER_SHARE = 0.9  # of a row or column
_LEAST_BORDER, _LEAST_SIDE = 2, 16  # pixels


@dataclass(frozen=True)
class Pose:
    rgb: Bytes
    homography: Floats
    """From the query to `rgb`, in shares of their long sides."""

    def mirrored(self) -> "Pose":
        width = self.rgb.shape[1] / max(size_of(self.rgb))
        return self._moved(self.rgb[:, ::-1], np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]]))

    def turned(self) -> "Pose":
        """By a quarter turn anticlockwise."""
        width = self.rgb.shape[1] / max(size_of(self.rgb))
        return self._moved(np.rot90(self.rgb), np.array([[0, 1, 0], [-1, 0, width], [0, 0, 1]]))

    def trimmed(self) -> "Pose | None":
        """Without its border of one colour, if it has one."""
        near = np.abs(self.rgb - self.rgb[0, 0].astype(np.int16)).max(axis=2) < _BORDER_LEVELS
        rows, columns = (np.flatnonzero(near.mean(axis) < _BORDER_SHARE) for axis in (1, 0))
        if min(len(rows), len(columns)) < _LEAST_SIDE or max(rows[0], columns[0]) < _LEAST_BORDER:
            return None
        inner = self.rgb[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        before, after = max(size_of(self.rgb)), max(size_of(inner))
        shift = np.array([[before, 0, -columns[0]], [0, before, -rows[0]], [0, 0, after]]) / after
        return self._moved(inner, shift)

    def _moved(self, rgb: Bytes, homography: Floats) -> "Pose":
        return Pose(np.ascontiguousarray(rgb), homography @ self.homography)


def other_poses(rgb: Bytes, *, with_turns: bool) -> Iterator[Pose]:
    """The likeliest first. Keypoints are blind to a turn, so only a picture with few needs those."""
    pose = Pose(rgb, np.eye(3))
    if trimmed := pose.trimmed():
        yield trimmed
        yield trimmed.mirrored()
    yield pose.mirrored()
    for _ in range(3 if with_turns else 0):
        pose = pose.turned()
        yield pose
    if with_turns:
        yield pose.mirrored().turned()  # upside down
