"""Histograms of what pixels vote for, over a whole image or parts of it."""

from dataclasses import dataclass

import numpy as np

from sr_engine.arrays import Floats, Ints
from sr_engine.compute import compiled


@dataclass(frozen=True)
class Votes:
    """Each pixel's vote, split between a few of `length` bins. Arrays are (pixels, few)."""

    bins: Ints
    shares: Floats
    length: int

    def histogram(self) -> Floats:
        return self.by_region(np.zeros(len(self.bins), np.int32))[0]

    def by_region(self, labels: Ints) -> Floats:
        """(regions, length), each row summing to 1."""
        labels = labels.reshape(-1, 1)
        counts = _count(
            self.bins, self.shares, self.length, labels, np.ones(labels.shape, np.float32)
        )
        return counts / counts.sum(axis=1, keepdims=True)

    def weighted(self, maps: Floats) -> Floats:
        """(K, length) for (H, W, K) maps that sum to 1 at each pixel. All rows together sum to 1."""
        weights = maps.reshape(len(self.bins), -1)
        regions = np.tile(np.arange(weights.shape[1], dtype=np.int32), (len(weights), 1))
        return _count(self.bins, self.shares, self.length, regions, weights) / len(weights)


@compiled
def _count(bins: Ints, shares: Floats, length: int, regions: Ints, weights: Floats) -> Floats:
    counts = np.zeros((regions.max() + 1, length), np.float32)
    for pixel in range(len(bins)):
        for j in range(regions.shape[1]):
            for k in range(bins.shape[1]):
                counts[regions[pixel, j], bins[pixel, k]] += weights[pixel, j] * shares[pixel, k]
    return counts
