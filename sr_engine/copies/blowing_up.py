"""A copy that was blown up from a smaller JPEG, whose compression flattened small things.

Those would pass for hidden. Repeating that compression at the former size tells them apart.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.Image import Resampling

from sr_engine.arrays import Floats, Size, size_of, to_bytes
from sr_engine.copies.compression import as_jpeg

_LEAST_ZOOM, _MOST_ZOOM = 1.15, 3.2
_USUAL_QUALITIES, _QUALITIES = (60, 75, 85), range(30, 95, 5)
_USUAL_FILTERS = (Resampling.LANCZOS,)
_FILTERS = *_USUAL_FILTERS, Resampling.BICUBIC, Resampling.BOX
_BLOCK = 8
_COMPARED_BLOCKS, _LEAST_BLOCKS = 8, 3  # along a side
_FINALISTS = 3
# Correlations of compression's error with the miss: more than chance gives, and enough to look no further.
_LEAST_LIKENESS, _AMPLE_LIKENESS = 0.25, 0.5


class FormerJpeg(NamedTuple):
    """How the smaller file was made."""

    size: Size
    shrinking: Resampling
    quality: int

    def blown_up(self, clean: Floats) -> Floats:
        """(H, W, 3) levels after being shrunk, compressed and enlarged again."""
        smaller = PIL.Image.fromarray(to_bytes(clean)).resize(self.size[::-1], self.shrinking)
        saved = as_jpeg(np.asarray(smaller)[..., ::-1], self.quality)[..., ::-1].astype(np.float32)
        return cv2.resize(saved, size_of(clean)[::-1], interpolation=cv2.INTER_CUBIC)


def find_former_jpeg(clean: Floats, miss: Floats) -> FormerJpeg | None:
    """From (H, W) luma: the undamaged copy, and what no filter explains of the real one."""
    judge, size = _Judge(clean, miss), np.array(clean.shape)
    if size.min() < _LEAST_ZOOM * _LEAST_BLOCKS * _BLOCK:
        return None
    if judge.ranked([size], _USUAL_FILTERS, _QUALITIES)[0].likeness > _AMPLE_LIKENESS:
        return None
    long_sides = np.arange(round(size.max() / _MOST_ZOOM), size.max() / _LEAST_ZOOM + 1)
    sizes = np.outer(long_sides, size / size.max())
    rough = judge.ranked(sizes[sizes.min(axis=1) >= _LEAST_BLOCKS * _BLOCK], _USUAL_FILTERS)
    # Programs round the shorter side either way.
    roundings = np.outer((-1, 0, 1), np.arange(2) == size.argmin())
    near = np.vstack([guess.former.size + roundings for guess in rough[:_FINALISTS]])
    former = judge.ranked(near, _FILTERS)[0].former
    best = judge.ranked([np.array(former.size)], [former.shrinking], _QUALITIES)[0]
    return best.former if best.likeness > _LEAST_LIKENESS else None


class _Guess(NamedTuple):
    likeness: float
    former: FormerJpeg


class _Judge:
    """Compression errs as the copy does only if its blocks lie where the former file's did."""

    def __init__(self, clean: Floats, miss: Floats) -> None:
        self._size = np.array(clean.shape)
        self._clean, self._miss = map(PIL.Image.fromarray, (to_bytes(clean), miss))
        # Only one window is compared. The root keeps a single strong edit from choosing it.
        spread = cv2.blur(np.sqrt(np.abs(miss)), (_BLOCK * _COMPARED_BLOCKS,) * 2)
        self._middle = np.divide(np.unravel_index(spread.argmax(), spread.shape), self._size)

    def ranked(
        self,
        sizes: Iterable[NDArray[np.number]],
        filters: Sequence[Resampling],
        qualities: Sequence[int] = _USUAL_QUALITIES,
    ) -> list[_Guess]:
        """The likeliest first."""
        guesses = []
        for (height, width), how in product(sizes, filters):
            size = round(height), round(width)
            clean, miss = (self._window(image, size, how) for image in (self._clean, self._miss))
            for quality in qualities:
                error = as_jpeg(clean, quality) - clean.astype(np.float32)
                likeness = np.vdot(error, miss) / (cv2.norm(error) * cv2.norm(miss) + 1)
                guesses.append(_Guess(float(likeness), FormerJpeg(size, how, quality)))
        return sorted(guesses, reverse=True)

    def _window(self, image: PIL.Image.Image, size: Size, how: Resampling) -> NDArray[Any]:
        """Some whole blocks of the image, as they would be at another size."""
        blocks = np.floor_divide(size, _BLOCK)
        count = np.minimum(blocks, _COMPARED_BLOCKS)
        first = np.rint(self._middle * blocks - count / 2).clip(0, blocks - count)
        box = np.concatenate(
            [(n * _BLOCK * self._size / size)[::-1] for n in (first, first + count)]
        )
        return np.asarray(image.resize((count * _BLOCK)[::-1].tolist(), how, box.tolist()))
