"""How much of a proposal to believe.

The proposal differs from the prior's image in a few layers: what is new in it, by octave, and what
comes of its disagreeing with the input. A small network weighs each layer at each input pixel.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, size_of
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize, scaled
from sr_engine.methods.prior import prior
from sr_engine.methods.restore.changes import Comparison, changed
from sr_engine.methods.restore.proposal import Evidence, Proposal

LUMA_LAYERS, COLOUR_LAYERS = 5, 2
_NEW_DETAIL = [0, 1, 2, LUMA_LAYERS]
_SURROUNDINGS = 6  # input pixels
_DOUBTFUL, _LIKELY = 0.1, 0.4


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
    comparison = Comparison(resize(base, size), shrunk, np.sqrt(pooled(new_grey**2)))
    energies = [pooled(plane * plane) for plane in (*grey, known)]
    # Whether the new detail carries on the edges that the prior found by itself.
    continuation = pooled(first * known) / np.sqrt((energies[0] + 0.1) * (energies[-1] + 0.1))
    settings = [np.full(size, value, np.float32) for value in (np.log2(scale) - 2, lossy)]
    features = [
        *map(_log_energy, energies),
        *_agreement_planes(comparison, luma(small)),
        continuation,
        *_evidence_planes(proposal.evidence),
        *settings,
    ]
    usable = proposal.evidence.reached * ~changed(comparison, proposal.evidence, lossy=lossy)
    return Layers(grey, [new, disagreement], np.stack(features).astype(np.float32), usable)


def _log_energy(energy: Floats) -> Floats:
    return np.log(np.maximum(energy, 0) + 0.05) / 3


def _agreement_planes(comparison: Comparison, raw: Floats) -> list[Floats]:
    """How the shrunk proposal meets the input, cleaned and `raw`, at each pixel and around it."""
    ours, theirs = luma(comparison.ours), luma(comparison.theirs)
    slope = np.hypot(*(cv2.Sobel(ours, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))))
    energies = [slope**2, (comparison.chroma_miss**2).mean(axis=2), (raw - theirs) ** 2]
    signed = [theirs - ours, raw - ours, cv2.Laplacian(ours, -1) / 4]
    bands = comparison.bands
    misfit = _log_energy(bands.miss) - _log_energy(bands.ours)
    return [
        *map(_log_energy, energies),
        *(np.arcsinh(plane) / 2 for plane in signed),
        *map(_log_energy, (bands.ours, bands.theirs)),
        misfit,
        *(blur(plane, _SURROUNDINGS) for plane in (misfit, _log_energy(bands.miss))),
    ]


def _evidence_planes(evidence: Evidence) -> list[Floats]:
    """Each brought to about unit strength."""
    scaled_evidence = evidence._replace(
        log_misfit=evidence.log_misfit / 2,
        log_gain=4 * evidence.log_gain,
        foreshortening=2 * evidence.foreshortening,
        luma_miss=np.log1p(evidence.luma_miss) / 2,
        chroma_miss=np.log1p(evidence.chroma_miss) / 2,
    )
    return [*scaled_evidence, blur(evidence.stray, _SURROUNDINGS)]


def weigh(layers: Layers) -> Floats:
    """(layers, H, W) weights, exactly 0 where the references are not believed."""
    return assets.run_network("fusion.onnx", layers.features) * layers.usable


def embolden(weights: Floats, detail: float) -> Floats:
    """Raise the weights of new detail towards 1 where it is probably right, from `detail` 0 to 0.5.

    The network fades what it is unsure of, which gives the least error and looks soft.
    """
    likely = np.clip((trust(weights) - _DOUBTFUL) / (_LIKELY - _DOUBTFUL), 0, 1)
    bolder = weights.copy()
    bolder[_NEW_DETAIL] += min(2 * detail, 1) * likely * np.maximum(1 - weights[_NEW_DETAIL], 0)
    return bolder


def trust(weights: Floats) -> Floats:
    """(H, W): the share of each pixel's detail that is true, judged by the first two octaves."""
    return np.minimum(weights[:2].mean(axis=0), 1)


def combine(layers: Layers, weights: Floats) -> Floats:
    """What to add to the prior's image."""
    large = [cv2.resize(plane, layers.grey[0].shape[::-1]) for plane in weights]
    grey = sum(weight * layer for weight, layer in zip(large, layers.grey, strict=False))
    rgb = large[-2][..., None] * layers.colour[0] + large[-1][..., None] * layers.colour[1]
    return rgb + (grey - luma(rgb))[..., None]
