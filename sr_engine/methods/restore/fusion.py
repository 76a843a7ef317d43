"""How much of a proposal to believe.

The proposal differs from the prior's image in a few layers: what is new in it, by octave, and what
comes of its disagreeing with the input. A small network weighs each layer at each input pixel.
"""

from dataclasses import dataclass
from operator import call
from typing import NamedTuple

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import compiled, in_bands, in_parallel
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize, scaled
from sr_engine.matching.detection import squashed
from sr_engine.methods.prior import SCALE, prior
from sr_engine.methods.restore.changes import Comparison, changed
from sr_engine.methods.restore.proposal import Evidence, Proposal

LUMA_LAYERS, COLOUR_LAYERS = 5, 2
_NEW_DETAIL = [0, 1, 2, LUMA_LAYERS]
_SURROUNDINGS = 6  # input pixels
_LEAST_ENERGY = 0.1  # levels squared
_RED, _GREEN, _BLUE = luma(np.eye(3)[None])[0]
_DOUBTFUL, _LIKELY = 0.1, 0.4


class Layers(NamedTuple):
    """What a proposal would add to the prior's picture, at the output's scale."""

    new: Floats
    disagreement: Floats
    """(H, W, 3): the proposal less what the prior expects of it, and that less the prior's picture."""
    first_octave: Floats
    two_octaves: Floats
    """(H, W): the new luma up to twice, and up to four times, the input's resolution."""
    coarse_disagreement: Floats
    """(H, W): the luma of the disagreement that would show at the input's size."""

    def greys(self) -> list[Floats]:
        """Three octaves of new detail, then the coarse and the fine part of the disagreement."""
        return [
            self.first_octave,
            self.two_octaves - self.first_octave,
            luma(self.new) - self.two_octaves,
            self.coarse_disagreement,
            luma(self.disagreement) - self.coarse_disagreement,
        ]


@dataclass(frozen=True)
class Case:
    """A proposal, laid out for the network to judge."""

    layers: Layers
    comparison: Comparison
    features: Floats
    """(planes, H, W) at the input's scale."""
    usable: Floats
    """(H, W): 0 where no reference reaches or the scene has plainly changed, else 1."""


def examine(
    small: Floats, cleaned: Floats, base: Floats, proposal: Proposal, *, lossy: bool
) -> Case:
    """`base` is the prior's enlargement of the (H, W, 3) levels `small`, and `cleaned` that shrunk."""
    size, scale = size_of(small), len(base) // len(small)
    shrunk = resize(proposal.rgb, size)
    layers = _split(proposal.rgb, prior(shrunk, size_of(base)), base, size)
    new = luma(layers.new)
    strength = np.sqrt(_mean_product(new, new, size))
    comparison = Comparison(cleaned, shrunk, strength)

    def features() -> Floats:
        settings = [np.full(size, value, np.float32) for value in (np.log2(scale / SCALE), lossy)]
        *energies, continuation = _layer_planes(layers, luma(base), size)
        agreement = _agreement_planes(comparison, luma(small))
        evidence = _evidence_planes(proposal.evidence)
        return np.stack(
            [*energies, *agreement, continuation, *evidence, *settings], dtype=np.float32
        )

    def usable() -> Floats:
        return proposal.evidence.reached * ~changed(comparison, proposal.evidence, lossy=lossy)

    return Case(layers, comparison, *in_parallel(call, (features, usable)))


def _split(proposed: Floats, expected: Floats, base: Floats, size: Size) -> Layers:
    new, disagreement = proposed - expected, expected - base
    grey = luma(new)
    wanted = (grey, scaled(size, 2)), (grey, scaled(size, 4)), (luma(disagreement), size)
    return Layers(new, disagreement, *in_parallel(lambda part: _low_pass(*part), wanted))


def _low_pass(plane: Floats, size: Size) -> Floats:
    """What of a plane would be left at a smaller size."""
    return resize(resize(plane, size), size_of(plane)) if size < size_of(plane) else plane


def _mean_product(first: Floats, second: Floats, size: Size) -> Floats:
    return cv2.resize(first * second, size[::-1], interpolation=cv2.INTER_AREA)


def _layer_planes(layers: Layers, base: Floats, size: Size) -> list[Floats]:
    """The energy of each layer and of the prior's own detail, and whether the first carries that on."""
    known = base - _low_pass(base, size)
    *energies, own = (_mean_product(plane, plane, size) for plane in (*layers.greys(), known))
    spread = np.sqrt((energies[0] + _LEAST_ENERGY) * (own + _LEAST_ENERGY))
    continuation = _mean_product(layers.first_octave, known, size) / spread
    return [*map(_log_energy, (*energies, own)), continuation]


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
        *map(squashed, signed),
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


def weigh(case: Case) -> Floats:
    """(layers, H, W) weights that give the least error, whether or not a spot is `usable`."""
    return assets.run_network("fusion.onnx", case.features)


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


def add_layers(
    large: Floats, layers: Layers, weights: Floats, plausible: Floats, kept: Floats
) -> None:
    """Add the weighted layers to a picture in place, and the `kept` share of `plausible`.

    The weights and that share are at the input's scale.
    """
    scale = len(large) // len(kept)
    # Stretched across here and down in the loop, which spares writing eight large planes.
    wide = np.stack([cv2.resize(plane, None, fx=scale, fy=1) for plane in (*weights, kept)])
    plausible = np.require(plausible, requirements=["C", "W"])  # one form to compile for
    in_bands(
        lambda rows: _add_rows(large, layers, wide, plausible, rows.start, rows.stop), len(large)
    )


@compiled
def _add_rows(
    large: Floats, layers: Layers, wide: Floats, plausible: Floats, first: int, end: int
) -> None:
    new, disagreement, first_octave, two_octaves, coarse = layers
    scale, last = len(large) // wide.shape[1], wide.shape[1] - 1
    row = np.empty((len(wide), wide.shape[2]), np.float32)
    for y in range(first, end):
        place = min(max((y + 0.5) / scale - 0.5, 0), last)
        above, lower = int(place), np.float32(place - int(place))
        for k in range(len(row)):
            top, bottom = wide[k, above], wide[k, min(above + 1, last)]
            for x in range(len(top)):
                row[k, x] = top[x] + lower * (bottom[x] - top[x])
        octave_1, octave_2, octave_3, coarse_part, fine_part = (
            row[0],
            row[1],
            row[2],
            row[3],
            row[4],
        )
        new_colour, other_colour, kept = row[5], row[6], row[7]
        for x in range(row.shape[1]):
            new_luma = _RED * new[y, x, 0] + _GREEN * new[y, x, 1] + _BLUE * new[y, x, 2]
            red, green, blue = disagreement[y, x, 0], disagreement[y, x, 1], disagreement[y, x, 2]
            other_luma = _RED * red + _GREEN * green + _BLUE * blue
            grey = (
                octave_1[x] * first_octave[y, x]
                + octave_2[x] * (two_octaves[y, x] - first_octave[y, x])
                + octave_3[x] * (new_luma - two_octaves[y, x])
                + coarse_part[x] * coarse[y, x]
                + fine_part[x] * (other_luma - coarse[y, x])
            )
            for channel in range(3):
                large[y, x, channel] += (
                    grey
                    + new_colour[x] * (new[y, x, channel] - new_luma)
                    + other_colour[x] * (disagreement[y, x, channel] - other_luma)
                    + kept[x] * plausible[y, x, channel]
                )
