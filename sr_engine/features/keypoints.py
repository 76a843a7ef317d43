"""RootSIFT keypoints, with descriptors projected to a few bytes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.imaging.resample import resize, with_long_side

LENGTH = 48
UNIT = 200.0
"""The length, in stored steps, of a unit descriptor."""
LIBRARY_SIDE, LIBRARY_COUNT = 160, 300
# Under Lowe's 1.6, to find the finer blobs that a thumbnail still holds.
_SIGMA = 1.3
_CONTRAST = 0.012
_OCTAVE_LAYERS, _EDGE_THRESHOLD = 3, 12


@dataclass(frozen=True)
class Keypoints:
    frames: Floats
    """(N, 4): x, y and size as shares of the image's long side, and the angle in radians."""
    descriptors: Bytes
    """(N, LENGTH), centred on 128."""

    def squared_distances(self, others: Keypoints) -> Floats:
        """(N, M), from each descriptor to each of theirs, as one product of matrices."""
        return self._as_rows() @ others._as_columns

    def _as_rows(self) -> Floats:
        """Each descriptor, its squared length, and 1."""
        rows = np.ones((len(self.descriptors), LENGTH + 2), np.float32)
        centred = np.subtract(self.descriptors, np.float32(128), out=rows[:, :LENGTH])
        rows[:, LENGTH] = np.vecdot(centred, centred)
        return rows

    @cached_property
    def _as_columns(self) -> Floats:
        rows = self._as_rows()
        return np.vstack([-2 * rows[:, :LENGTH].T, rows[:, -1], rows[:, -2]])


class Sift(NamedTuple):
    frames: Floats
    """As in `Keypoints`."""
    descriptors: Floats
    """(N, 128) of unit length: 4 x 4 cells, with the rows along the angle, by 8 directions."""

    def projected(self) -> Keypoints:
        model = assets.arrays("keypoints.npz")
        steps = (self.descriptors - model["mean"]) @ model["axes"] * UNIT + 128
        return Keypoints(self.frames, np.clip(np.rint(steps), 0, 255).astype(np.uint8))

    def moved(self, motion: Floats) -> Sift:
        """What would be found after a (3, 3) shift, turn or mirroring, without looking again."""
        x, y, sizes, angles = self.frames.T
        places = motion[:2] @ [x, y, np.ones_like(x)]
        across, down = motion[:2, :2] @ [np.cos(angles), np.sin(angles)]
        frames = np.column_stack([*places, sizes, np.arctan2(down, across)]).astype(np.float32)
        cells = self.descriptors.reshape(-1, 4, 4, 8)
        if np.linalg.det(motion) < 0:
            cells = cells[:, ::-1, :, -np.arange(8)]
        return Sift(frames, cells.reshape(self.descriptors.shape))


def find_keypoints(
    grey: Floats, long_side: int = LIBRARY_SIDE, count: int = LIBRARY_COUNT
) -> Keypoints:
    """The strongest keypoints of (H, W) levels, looked for at the given size."""
    return root_sift(grey, long_side, count).projected()


def root_sift(grey: Floats, long_side: int, count: int) -> Sift:
    """Lowe's keypoints, with Arandjelović and Zisserman's square roots."""
    size = with_long_side(size_of(grey), long_side)
    sift = cv2.SIFT_create(
        count,
        _OCTAVE_LAYERS,
        _CONTRAST,
        _EDGE_THRESHOLD,
        _SIGMA,
        cv2.CV_32F,
        enable_precise_upscale=True,
    )
    points, descriptors = sift.detectAndCompute(to_bytes(resize(grey, size)), None)
    if not points:
        return Sift(np.zeros((0, 4), np.float32), np.zeros((0, 128), np.float32))
    frames = np.array([(*point.pt, point.size, point.angle) for point in points], np.float32)
    frames[:, :2] += 0.5
    frames *= (1 / long_side, 1 / long_side, 1 / long_side, np.pi / 180)
    roots = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
    return Sift(frames[:count], roots[:count])
