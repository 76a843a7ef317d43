"""A frame as its file stores it, and the way from there to an upright `Image`."""

from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np
import PIL.Image

from sr_engine.arrays import Size, size_of
from sr_engine.imaging.colour import convert_profile, profile_space
from sr_engine.imaging.image import Image, Samples, Timing
from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.orientation import FLIPPED, MIRRORED, TRANSPOSED, UPRIGHT
from sr_engine.imaging.resample import scaled
from sr_engine.imaging.stated_colour import StatedColour


@dataclass(frozen=True)
class Stored:
    """The fields that are not described here are those of `Image`."""

    samples: Samples
    """(H, W) or (H, W, C): grey or RGB, with alpha last if there is any."""
    extension: str
    lossy: bool
    orientation: int = UPRIGHT
    """The EXIF orientation that has yet to be applied."""
    profile: bytes | None = None
    stated: StatedColour = field(default_factory=StatedColour)
    """It applies if there is no usable profile, and always if it is HDR."""
    metadata: Metadata = field(default_factory=Metadata)
    timing: Timing | None = None
    warnings: tuple[str, ...] = ()

    def image(self, long_side: int | None) -> Image:
        """Upright, in standard range. With `long_side`, it may be shrunk, though never below that."""
        samples = np.atleast_3d(_upright(_shrunk(self.samples, long_side), self.orientation))
        channels = samples.shape[2]
        colour = samples[..., :3] if channels >= 3 else samples[..., 0]
        profile, stated = self.profile, StatedColour.of_hdr_profile(self.profile) or self.stated
        # A profile cannot describe HDR. One that comes with it is a stand-in for older viewers.
        if stated.hdr_curve or profile_space(profile) != ("RGB" if channels >= 3 else "GRAY"):
            colour, profile = stated.convert(colour, is_animated=self.timing is not None)
        return Image(
            colour=np.ascontiguousarray(colour),
            alpha=np.ascontiguousarray(samples[..., -1]) if channels in {2, 4} else None,
            profile=profile,
            lossy=self.lossy,
            extension=self.extension,
            metadata=self.metadata,
            timing=self.timing,
            warnings=self.warnings,
        )


class Reader(Protocol):
    """An open file. Previews, masks and gain maps are not among its frames."""

    def count(self) -> int:
        """How many frames it has."""

    def size(self, frame: int) -> Size:
        """The size of a frame before it is turned, from the headers alone."""

    def draft(self, long_side: int) -> Size:
        """Ask for the first frame to be decoded small. Returns the size that it will have."""

    def read(self, frame: int) -> Stored:
        """Decode one frame. The first is number 0."""

    def close(self) -> None: ...


def samples_of(picture: PIL.Image.Image, profile: bytes | None) -> Samples:
    """8-bit grey or RGB, with alpha last if there is any, from any of Pillow's 8-bit modes."""
    if picture.mode == "CMYK" and profile_space(profile) == "CMYK":
        return np.array(convert_profile(picture, profile, None))
    mode = "L" if picture.mode in {"1", "L", "LA"} else "RGB"
    mode += "A" if picture.has_transparency_data else ""
    return np.array(picture if picture.mode == mode else picture.convert(mode))


def full_range(samples: Samples, bits: int) -> Samples:
    """Samples of any depth up to 16, stretched to fill 8 bits or else 16."""
    dtype = np.uint8 if bits <= 8 else np.uint16
    if bits in {8, 16}:
        return samples.astype(dtype, copy=False)
    table: Samples = np.rint(np.linspace(0, np.iinfo(dtype).max, 2**bits)).astype(dtype)
    return table[samples.astype(dtype, copy=False)]


def unmultiplied(colour: Samples, alpha: Samples) -> Samples:
    """Straight (H, W, C) colour, from colour that was premultiplied by its (H, W, 1) alpha."""
    top = np.iinfo(colour.dtype).max
    opacity = np.maximum(alpha, 1) / np.float32(top)
    return np.minimum(np.rint(colour / opacity), top).astype(colour.dtype)


def _shrunk(samples: Samples, long_side: int | None) -> Samples:
    size = size_of(samples)
    if not long_side or (factor := max(size) // (2 * long_side)) <= 1:
        return samples
    return cv2.resize(samples, scaled(size, 1 / factor)[::-1], interpolation=cv2.INTER_AREA)


def _upright(samples: Samples, orientation: int) -> Samples:
    if orientation in TRANSPOSED:
        samples = samples.swapaxes(0, 1)
    if orientation in MIRRORED:
        samples = samples[:, ::-1]
    if orientation in FLIPPED:
        samples = samples[::-1]
    return samples
