"""Hidden things of a few pixels, such as the print on a plate whose outline survives around it.

No single pixel proves them. A small network weighs how much of each window's pattern the copy has
lost, against how much compression can take.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sr_engine.arrays import Floats, Mask
from sr_engine.copies.quantisation import Excess
from sr_engine.imaging.resample import blur
from sr_engine.matching.detection import WINDOWS, detected, flattening, squashed
from sr_engine.robust import every_nth

_PATTERN_SIGMA, _SURROUNDINGS = 1.5, 6  # pixels
_PATTERN_BINS = 5, 10, 20, 30, 45, 70, 100, 150
_LEAST_SAMPLES, _MOST_SAMPLES = 200, 20_000
_ONE_SIGMA_BELOW = 0.16  # a quantile that hidden things, which only raise the loss, leave alone
_LEAST_SPREAD = 0.3  # levels
_PERCENT = 100


@dataclass(frozen=True)
class Erasure:
    ours: Floats
    theirs: Floats
    saved: Floats
    """(H, W) luma: the copy, its prediction, and that compressed as the copy was."""
    strength: Floats
    """The RMS of the detail that the original would add to each pixel."""
    excess: Excess | None
    inside: Mask
    plain_edits: Mask
    """Where the original reaches, and the edits that rules have found."""

    def mask(self) -> Mask:
        """Where nothing may be taken: the plain edits, and what the network finds besides."""
        if not self.usable.any():
            return self.plain_edits
        return self.plain_edits | (
            detected("erasure.onnx", self.features(), self.usable) & self.inside
        )

    def features(self) -> Floats:
        """(planes, H, W), each of about unit strength."""
        excess = self.excess or Excess(self.theirs, np.zeros_like(self.theirs), 0)
        levels = [
            self.theirs - blur(self.theirs, _PATTERN_SIGMA),
            self._lost,
            (self.saved - self.ours) * self.inside,
            self.strength,
            excess.lost,
            blur(np.abs(self._lost) * self.usable, _SURROUNDINGS),
            np.full_like(self.ours, _PERCENT * excess.usual),
            *(plane for side in WINDOWS for plane in self._flattening(excess, side)),
        ]
        flags = self.inside, self.plain_edits, np.full_like(self.inside, self.excess is not None)
        return np.stack([*map(squashed, levels), *flags], dtype=np.float32)

    @cached_property
    def usable(self) -> Mask:
        return self.inside & ~self.plain_edits

    @cached_property
    def _lost(self) -> Floats:
        return (self.theirs - self.ours) * self.inside

    def _flattening(self, excess: Excess, side: int) -> list[Floats]:
        """For each window: what the copy lost of its pattern, and what that is to be held against."""
        pattern, loss, own_loss = flattening(
            self.theirs, [self._lost, self.theirs - self.saved], side
        )
        median, spread = self._usual_loss(pattern, loss)
        _, beyond_steps = flattening(excess.expected, [excess.lost], side)
        surprise = (loss - median) / (spread + _LEAST_SPREAD)
        return [pattern, loss, own_loss, spread, surprise, beyond_steps]

    def _usual_loss(self, pattern: Floats, loss: Floats) -> tuple[Floats, Floats]:
        """The median and the spread of the loss among patterns as strong as each window's."""
        some = every_nth(np.flatnonzero(self.usable), _MOST_SAMPLES)
        patterns, losses = pattern.ravel()[some], loss.ravel()[some]
        bins = np.digitize(patterns, _PATTERN_BINS)
        counts = np.bincount(bins)
        groups = [
            bins == n for n in np.flatnonzero(counts >= min(_LEAST_SAMPLES, int(counts.max())))
        ]
        middles = [np.median(patterns[group]) for group in groups]
        low, median = np.transpose(
            [np.quantile(losses[g], (_ONE_SIGMA_BELOW, 0.5)) for g in groups]
        )
        return (
            np.interp(pattern, middles, median).astype(np.float32),
            np.interp(pattern, middles, median - low).astype(np.float32),
        )
