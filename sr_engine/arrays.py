"""Names for the array types that the engine passes around.

Pixels are float32 levels from 0 to 255 whatever the file's bit depth, shaped (height, width) or
(height, width, channels). Sizes are (height, width), as in NumPy.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Size = tuple[int, int]


def size_of(pixels: NDArray[np.generic]) -> Size:
    return pixels.shape[0], pixels.shape[1]


def to_bytes(levels: Floats) -> Bytes:
    """Round and clip levels to 8 bits."""
    return cv2.convertScaleAbs(np.maximum(levels, 0)).reshape(levels.shape)
