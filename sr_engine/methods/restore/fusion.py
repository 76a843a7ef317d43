"""How much of a proposal to believe.

The proposal differs from the prior's image in a few layers: what is new in it, by octave, and what
comes of its disagreeing with the input. A small network weighs each layer at each input pixel.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Mask, size_of, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize, scaled
from sr_engine.methods.prior import prior
from sr_engine.methods.restore.proposal import Proposal

LUMA_LAYERS, COLOUR_LAYERS = 5, 2


@dataclass(frozen=True)
class Layers:
    grey: list[Floats]
    """Three octaves of new detail, then the coarse and the fine part of the disagreement."""
    colour: list[Floats]
    """The new detail and the disagreement as RGB. Their luma is in `grey` as well."""
    features: Floats
    """(planes, H, W) at the input's scale, for the network."""
    usable: Floats
    """(H, W): 0 where no reference reaches or the scene has plainly changed, else 1."""


def split(small: Floats, base: Floats, proposal: Proposal, *, lossy: bool) -> Layers:
    size, scale = size_of(small), len(base) // len(small)
    shrunk = resize(proposal.rgb, size)
    expected = prior(shrunk, size_of(base))
    new, disagreement = proposal.rgb - expected, expected - base
    new_grey, disagreement_grey, base_grey = luma(new), luma(disagreement), luma(base)

    def below(plane: Floats, times: int) -> Floats:
        return (
            resize(resize(plane, scaled(size, times)), size_of(plane)) if times < scale else plane
        )

    def pooled(plane: Floats) -> Floats:
        return cv2.resize(plane, size[::-1], interpolation=cv2.INTER_AREA)

    first, second, coarse = below(new_grey, 2), below(new_grey, 4), below(disagreement_grey, 1)
    grey = [first, second - first, new_grey - second, coarse, disagreement_grey - coarse]
    known = base_grey - below(base_grey, 1)
    cleaned = resize(base, size)
    ours, theirs, raw = luma(cleaned), luma(shrunk), luma(small)
    slope = np.hypot(*(cv2.Sobel(ours, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))))
    colour_miss = (shrunk - cleaned) - (theirs - ours)[..., None]
    energies = [pooled(plane * plane) for plane in (*grey, known)]
    energies += [slope**2, (colour_miss**2).mean(axis=2), (raw - theirs) ** 2]
    signed = [theirs - ours, raw - ours, cv2.Laplacian(ours, -1) / 4]
    features = [
        *(np.log(energy + 0.05) / 3 for energy in energies),
        *(np.arcsinh(plane) / 2 for plane in signed),
        pooled(first * known) / np.sqrt((energies[0] + 0.1) * (energies[5] + 0.1)),
        *proposal.evidence,
        *(np.full(size, value, np.float32) for value in (np.log2(scale) - 2, lossy)),
    ]
    return Layers(
        grey,
        [new, disagreement],
        np.stack(features).astype(np.float32),
        proposal.reached * ~_changed(cleaned, shrunk, lossy),
    )


def _changed(ours: Floats, theirs: Floats, lossy: bool) -> Mask:
    """Where the proposal misses the input by far more than it does nearby, or than an edge explains.

    The network learns this too, but only as a matter of odds. Carrying over what is no longer there
    is worse than a missed gain, so it is also a rule.
    """
    difference = ours - theirs
    colour = np.abs(blur(difference - luma(difference)[..., None], 1)).max(axis=2)
    # Compression halves the resolution of colour and bleeds it, so there it proves much less.
    miss = np.maximum(np.abs(luma(difference)), colour * (0.25 if lossy else 1))
    typical = cv2.medianBlur(to_bytes(4 * miss), 15) / np.float32(4)
    contrast = cv2.morphologyEx(luma(ours), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    outliers = (miss > 3.5 + 0.12 * contrast + 3 * typical).astype(np.uint8)
    outliers &= cv2.boxFilter(outliers, -1, (5, 5), normalize=False) >= 3  # lone ones are glints
    solid = cv2.morphologyEx(outliers, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return cv2.dilate(solid, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))) > 0


def weigh(layers: Layers) -> Floats:
    """(layers, H, W) weights, exactly 0 where the references are not believed."""
    return assets.run_network("fusion.onnx", layers.features) * layers.usable


def combine(layers: Layers, weights: Floats) -> Floats:
    """What to add to the prior's image."""
    large = [cv2.resize(plane, layers.grey[0].shape[::-1]) for plane in weights]
    grey = sum(weight * layer for weight, layer in zip(large, layers.grey, strict=False))
    rgb = large[-2][..., None] * layers.colour[0] + large[-1][..., None] * layers.colour[1]
    return rgb + (grey - luma(rgb))[..., None]
