"""The baseline."""

import numpy as np
import PIL.Image

from sr_engine.arrays import Size, to_bytes
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import resize


def bicubic(image: Image, size: Size) -> Image:
    """Bicubic interpolation. In 8 bits it is Pillow's own, rounding and all, as tables assume."""
    if image.bit_depth == 16:
        return image.with_levels(resize(image.levels(), size))
    small = PIL.Image.fromarray(to_bytes(image.levels()))
    large = small.resize(size[::-1], PIL.Image.Resampling.BICUBIC)
    return image.with_levels(np.asarray(large, np.float32))
