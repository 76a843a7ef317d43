"""The one type for a decoded image."""

import operator
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sr_engine.arrays import Bytes, Floats, Size, size_of, to_bytes
from sr_engine.errors import UsageError
from sr_engine.imaging.colour import convert_profile, luma, profile_space
from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.provenance import Provenance
from sr_engine.imaging.resample import resize

Samples = NDArray[np.unsignedinteger[Any]]
"""Pixels in 8 or 16 bits, as a file holds them. Levels are the same as floats from 0 to 255."""

_STRIP_ROWS = 256
_DEEP_WHITE = 65_535
_DEEP_SAMPLES_A_LEVEL = _DEEP_WHITE // 255


class Timing(NamedTuple):
    """How long one frame of an animation is shown."""

    milliseconds: float
    plays: int
    """How often the whole animation is played; 0 means for ever."""


@dataclass(eq=False)
class _Conversions:
    """The other forms of an image's pixels that have been computed so far."""

    source: tuple[object, ...] = (None, None, None)
    """The colour, the alpha and the profile that they were computed from."""
    levels: weakref.ref[Floats] | None = None
    """Weak, since levels are four times the size of the samples."""
    rgb_by_profile: dict[bytes | None, Bytes] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """A pickled image leaves them behind."""
        return type(self), ()


@dataclass(frozen=True, eq=False)
class Image:
    """Upright pixels with what is needed to write them back faithfully.

    Methods see only `levels()` and answer through `with_levels()`, so none of them deals with
    orientation, grey, alpha, profiles or bit depth.
    """

    colour: Samples
    """(H, W) grey or (H, W, 3) RGB, in 8 or 16 bits, with the file's orientation applied."""
    alpha: Samples | None = None
    """(H, W) opacity of the same dtype, not multiplied into the colour."""
    profile: bytes | None = None
    """The ICC profile of `colour`; none means sRGB."""
    extension: str = "png"
    """The usual extension of the format that it was decoded from."""
    lossy: bool = False
    """Whether the file's compression may have left artefacts."""
    frames: int = 1
    """How many frames or pages the file has. These pixels are the first."""
    reduced_from: Size | None = None
    """The upright size of the file's own pixels, if it was decoded small for speed."""
    metadata: Metadata = field(default_factory=Metadata)
    timing: Timing | None = None
    """Only the frames of an animation have one; pages do not."""
    later: Callable[[], Sequence[Image]] = tuple
    """Gives the frames after the first, decoding them if need be."""
    warnings: tuple[str, ...] = ()
    """What was wrong with the file, such as missing pixels."""
    _conversions: _Conversions = field(default_factory=_Conversions, repr=False)
    """A field, so that `dataclasses.replace` hands it on while the pixels stay the same."""

    def __post_init__(self) -> None:
        is_grey_or_rgb = self.colour.ndim == 2 or self.colour.shape[2:] == (3,)
        if self.colour.dtype not in (np.uint8, np.uint16) or not is_grey_or_rgb:
            raise UsageError("an image is uint8 or uint16, shaped (H, W) or (H, W, 3)")
        source = (self.colour, self.alpha, self.profile)
        if not all(map(operator.is_, source, self._conversions.source, strict=False)):
            object.__setattr__(self, "_conversions", _Conversions(source))

    @property
    def size(self) -> Size:
        return size_of(self.colour)

    @property
    def full_size(self) -> Size:
        return self.reduced_from or self.size

    @property
    def bit_depth(self) -> int:
        return 8 * self.colour.itemsize

    def each_frame(self) -> list[Image]:
        """Every frame or page as an image of its own, or an `ImageError` past the limits.

        An animation's frames are whole pictures of one size. Pages may differ in every way.
        """
        return [replace(self, frames=1, later=tuple), *self.later()] if self.frames > 1 else [self]

    @staticmethod
    def of_frames(frames: Sequence[Image]) -> Image:
        """The inverse of `each_frame`."""
        return replace(frames[0], frames=len(frames), later=partial(tuple, frames[1:]))

    def interleaved(self) -> Samples:
        """The colour with alpha as its last channel, if there is any."""
        return self.colour if self.alpha is None else np.dstack([self.colour, self.alpha])

    def levels(self) -> Floats:
        """(H, W, 3) float32 from 0 to 255, in the image's own profile.

        Hidden pixels take the colour of visible ones nearby, so that they leave no fringe.
        Callers share one array for as long as any of them holds it, so they must not write to it.
        """
        known = self._conversions
        if known.levels is None or (levels := known.levels()) is None:
            levels = self._fresh_levels()
            known.levels = weakref.ref(levels)
        return levels

    def rgb(self, profile: bytes | None = None) -> Bytes:
        """(H, W, 3) uint8, converted to `profile` (sRGB by default).

        It is computed once and shared, so callers must not write to it.
        """
        known = self._conversions.rgb_by_profile
        if profile not in known:
            known[profile] = self._fresh_rgb(profile)
        return known[profile]

    def with_levels(self, levels: Floats) -> Self:
        """This frame with new pixels of any size, in the form that `levels()` returns."""
        alpha = self.alpha
        if alpha is not None:
            alpha = self._to_samples(resize(to_levels(alpha), size_of(levels)))
        colour = self._to_samples(luma(levels) if self.colour.ndim == 2 else levels)
        return replace(
            self, colour=colour, alpha=alpha, lossy=False, frames=1, later=tuple, reduced_from=None
        )

    def with_opacity(self, levels: Floats) -> Self:
        """This image with a new alpha, from (H, W) levels that run from 0 (hidden) to 255."""
        return replace(self, alpha=self._to_samples(levels))

    def map_samples(self, change: Callable[[Samples], Samples]) -> Self:
        """The same change to colour and to alpha."""
        return replace(
            self,
            colour=change(self.colour),
            alpha=None if self.alpha is None else change(self.alpha),
        )

    def marked_as_result(self, provenance: Provenance = Provenance(), *, strip: bool) -> Self:
        """With metadata that is true of a result of this size. `strip` drops the input's own."""
        marked = self.metadata.marked(provenance, self.size)
        return replace(self, metadata=marked.stripped() if strip else marked)

    def _fresh_levels(self) -> Floats:
        levels = to_levels(self.colour)
        if levels.ndim == 2:
            levels = cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB)
        if self.alpha is not None and self.alpha.any() and not self.alpha.all():
            levels = _fill_hidden(levels, (self.alpha > 0).astype(np.float32))
        return levels

    def _fresh_rgb(self, profile: bytes | None) -> Bytes:
        is_plain = self.colour.ndim == 3 and self.bit_depth == 8 and self.alpha is None
        pixels = np.asarray(self.colour, np.uint8) if is_plain else to_bytes(self.levels())
        source, target = (p if profile_space(p) == "RGB" else None for p in (self.profile, profile))
        if source == target:
            return pixels
        return np.array(convert_profile(PIL.Image.fromarray(pixels), source, target))

    def _to_samples(self, levels: Floats) -> Samples:
        """By strips, since rounding copies the levels, and those of a large result fill a gigabyte."""
        samples = np.empty(levels.shape, self.colour.dtype)
        rounded = to_bytes if self.bit_depth == 8 else _rounded_to_16_bits
        for top in range(0, len(levels), _STRIP_ROWS):
            samples[top : top + _STRIP_ROWS] = rounded(levels[top : top + _STRIP_ROWS])
        return samples


def to_levels(samples: Samples) -> Floats:
    """Float32 levels from 0 to 255, of samples of any shape in 8 or 16 bits."""
    levels = samples.astype(np.float32)
    return levels if samples.itemsize == 1 else levels / np.float32(_DEEP_SAMPLES_A_LEVEL)


def _rounded_to_16_bits(levels: Floats) -> Floats:
    return np.rint(levels * _DEEP_SAMPLES_A_LEVEL).clip(0, _DEEP_WHITE)


def _fill_hidden(levels: Floats, visible: Floats) -> Floats:
    """Fill the hidden pixels from ever coarser averages of the visible ones (push-pull)."""
    if visible.all():
        return levels
    height, width = visible.shape
    half = ((width + 1) // 2, (height + 1) // 2)
    cover = cv2.resize(visible, half, interpolation=cv2.INTER_AREA)
    total = cv2.resize(levels * visible[..., None], half, interpolation=cv2.INTER_AREA)
    coarse = _fill_hidden(
        total / np.maximum(cover, 1e-6)[..., None], (cover > 0).astype(np.float32)
    )
    return np.where(visible[..., None] > 0, levels, cv2.resize(coarse, (width, height)))
