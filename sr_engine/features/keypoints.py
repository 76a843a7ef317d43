"""RootSIFT keypoints, with descriptors projected to a few bytes."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Keypoints:
    frames: Floats
    """(N, 4): x, y and size as shares of the image's long side, and the angle in radians."""
    descriptors: Bytes
    """(N, LENGTH), centred on 128."""


def find_keypoints(
    grey: Floats, long_side: int = LIBRARY_SIDE, count: int = LIBRARY_COUNT
) -> Keypoints:
    """The strongest keypoints of (H, W) levels, looked for at the given size."""
    frames, descriptors = root_sift(grey, long_side, count)
    model = assets.arrays("keypoints.npz")
    projected = (descriptors - model["mean"]) @ model["axes"] * UNIT + 128
    return Keypoints(frames, np.clip(np.rint(projected), 0, 255).astype(np.uint8))


def root_sift(grey: Floats, long_side: int, count: int) -> tuple[Floats, Floats]:
    """Frames as in `Keypoints`, and (N, 128) unit descriptors."""
    size = with_long_side(size_of(grey), long_side)
    sift = cv2.SIFT_create(count, 3, _CONTRAST, 12, _SIGMA, cv2.CV_32F, True)
    points, descriptors = sift.detectAndCompute(to_bytes(resize(grey, size)), None)
    if not points:
        return np.zeros((0, 4), np.float32), np.zeros((0, 128), np.float32)
    frames = np.array([(*point.pt, point.size, point.angle) for point in points], np.float32)
    frames[:, :2] += 0.5
    frames *= (1 / long_side, 1 / long_side, 1 / long_side, np.pi / 180)
    return frames[:count], np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))[
        :count
    ]
