"""A reference photo, bent into the input's frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.imaging.resample import blur, warp
from sr_engine.matching.registration import at_most, in_pixels, zoom
from sr_engine.matching.verification import refine_affine, seen_through
from sr_engine.tiles import Window

OVERSAMPLING = 1.3
"""How much finer than the output a reference is kept. Interpolating it then blurs less."""


@dataclass(frozen=True)
class Reference:
    rgb: Bytes
    """(H, W, 3), in the input's colour space."""
    homography: Floats
    """From the input to this photo, in shares of their long sides."""
    same_photo: bool = False


class View:
    """A reference at the scale and contrast of an enlargement of the (H, W) levels `grey`."""

    def __init__(self, reference: Reference, grey: Floats, scale: int) -> None:
        rgb, homography, size = reference.rgb, reference.homography, size_of(grey)
        self.scale, self.rigid = scale, reference.same_photo
        self.zoom = zoom(homography, size_of(rgb), size)
        if self.zoom > scale * OVERSAMPLING:
            levels, homography = at_most(rgb, homography, max(size) * scale * OVERSAMPLING)
            rgb = to_bytes(levels)
        theirs, rough = at_most(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), homography, 2 * max(size))
        if self.rigid:
            refined = refine_affine(grey, rough, theirs)
            homography, rough = homography @ np.linalg.inv(rough) @ refined, refined
        seen, inside = seen_through(rough, theirs, size)
        ours, other = (
            np.abs(image - blur(image, 3))[inside > 0].sum() + 1 for image in (grey, seen)
        )
        self.gain = float(np.clip(ours / other, 0.25, 4))
        self._rgb = rgb
        self._mapping = in_pixels(homography, (size[0] * scale, size[1] * scale), size_of(rgb))

    def render(self, window: Window, margin: int) -> tuple[Floats, Floats]:
        """A window of the input with a margin, at the output's scale, and 1 where the reference reaches."""
        top, left = ((span.start - margin) * self.scale for span in window)
        height, width = ((span.stop - span.start + 2 * margin) * self.scale for span in window)
        shift = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
        rgb, inside = warp(self._rgb, self._mapping @ shift, (height, width))
        return rgb * np.float32(self.gain), inside
