"""The descriptors of a scene and of its segments (Sun and Hays, sections 3 and 4.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.features import colour, gist, layout, textons
from sr_engine.features.segmentation import segment
from sr_engine.imaging.colour import lab, luma
from sr_engine.imaging.resample import resize, with_long_side

INDEX_SIDE = 96
"""The fixed low resolution, on the long side, at which a library is described."""
_SURFACES = len(layout.SURFACES)


@dataclass(frozen=True)
class Feature:
    length: int
    is_histogram: bool = False
    """Histograms are stored square-rooted, so that Euclidean distance is close to chi-square."""


SCENE_FEATURES = {
    "colour": Feature(colour.BINS, is_histogram=True),
    "tiny": Feature(3 * colour.TINY_SIDE**2),
    "gist": Feature(gist.LENGTH),
    "textons": Feature(textons.TEXTONS, is_histogram=True),
    "layout": Feature(_SURFACES * layout.POOLED_SIDE**2),
    "surface_colour": Feature(_SURFACES * colour.COARSE_BINS, is_histogram=True),
    "surface_textons": Feature(_SURFACES * textons.TEXTONS, is_histogram=True),
}
SEGMENT_FEATURES = {
    "colour": Feature(colour.COARSE_BINS, is_histogram=True),
    "textons": Feature(textons.TEXTONS, is_histogram=True),
}

Descriptor = dict[str, Bytes]
"""A vector for each feature, with 0 to 1 stored as 0 to 255."""


@dataclass(frozen=True)
class Segments:
    labels: Bytes
    """(H, W) segment numbers, at the resolution of the description."""
    descriptors: list[Descriptor]


class SceneView:
    """A photo at one resolution, ready to be described. Takes (H, W, 3) sRGB levels."""

    def __init__(self, rgb: Floats | Bytes, long_side: int = INDEX_SIDE) -> None:
        self.rgb = resize(rgb, with_long_side(size_of(rgb), long_side))
        self.lab = lab(self.rgb)
        self.grey = luma(self.rgb)
        self._colours = colour.colour_votes(self.lab)
        self._textons = textons.texton_votes(self.grey)

    def describe(self) -> Descriptor:
        """The dense features. Visual words come from keypoints, at a resolution of their own."""
        maps = layout.surface_maps(self.rgb)
        surfaces = cv2.resize(maps, self.grey.shape[::-1])
        return _quantise(
            SCENE_FEATURES,
            colour=self._colours.histogram(),
            tiny=colour.tiny_image(self.rgb),
            gist=gist.gist(self.grey),
            textons=self._textons.histogram(),
            layout=cv2.resize(
                maps, (layout.POOLED_SIDE,) * 2, interpolation=cv2.INTER_AREA
            ).ravel(),
            surface_colour=colour.coarsen(self._colours.weighted(surfaces)).ravel(),
            surface_textons=self._textons.weighted(surfaces).ravel(),
        )

    def segments(self) -> Segments:
        labels = segment(self.lab)
        rows = _quantise(
            SEGMENT_FEATURES,
            colour=colour.coarsen(self._colours.by_region(labels)),
            textons=self._textons.by_region(labels),
        )
        descriptors = [
            dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)
        ]
        return Segments(labels.astype(np.uint8), descriptors)


def _quantise(features: dict[str, Feature], **values: Floats) -> Descriptor:
    return {
        name: to_bytes(255 * (np.sqrt(values[name]) if feature.is_histogram else values[name]))
        for name, feature in features.items()
    }
