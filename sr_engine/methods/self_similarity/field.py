"""The Markov random field of equations 1 to 4, and three ways to choose each node's candidate."""

from dataclasses import dataclass

import numpy as np

from sr_engine.arrays import Floats
from sr_engine.compute import compiled

_PROPAGATION_ROUNDS = 12
_UPDATE_SHARE = 0.7  # of the way to its new value that a message moves, or loops would oscillate


@dataclass(frozen=True)
class Field:
    """Nodes lie a third of a patch apart, so each overlaps its four neighbours by two thirds."""

    patches: Floats
    """(H, W, labels, side, side) candidates, the best match first."""
    evidence: Floats
    """(H, W, labels): minus the log of equation 1."""
    stiffness: float
    """What turns an overlap's sum of squared differences into minus the log of equation 2."""

    def best_match(self) -> Floats:
        """(H, W, labels) beliefs that ignore the neighbours."""
        beliefs = np.zeros_like(self.evidence)
        beliefs[..., 0] = 1
        return beliefs

    def consensus(self, sweeps: int) -> Floats:
        """Beliefs by neighbourhood-consensus message passing, from the best match."""
        flat = self.patches.reshape(*self.evidence.shape, -1)
        return _consensus(
            flat, self.evidence, self.stiffness, self.best_match(), self.patches.shape[-1], sweeps
        )

    def belief_propagation(self) -> Floats:
        """Beliefs by damped loopy max-product, in logs."""
        down, right = (
            self._pair_costs(self.patches),
            self._pair_costs(self.patches.transpose(1, 0, 2, 4, 3)),
        )
        # Messages into each node: from above and below, then, transposed, from left and right.
        vertical, horizontal = (
            np.zeros((2, *self.evidence.shape), np.float32),
            np.zeros((2, *self.evidence.swapaxes(0, 1).shape), np.float32),
        )

        def totals() -> Floats:
            return self.evidence + vertical.sum(axis=0) + horizontal.sum(axis=0).swapaxes(0, 1)

        for _ in range(_PROPAGATION_ROUNDS):
            _pass_messages(totals(), down, vertical)
            _pass_messages(totals().swapaxes(0, 1), right, horizontal)
        costs = totals()
        odds = np.exp(costs.min(axis=2, keepdims=True) - costs)
        return odds / odds.sum(axis=2, keepdims=True)

    def _pair_costs(self, patches: Floats) -> Floats:
        """(H - 1, W, label, label of the node below)."""
        step = patches.shape[-1] // 3
        upper, lower = (
            part.reshape(*part.shape[:3], 6 * step * step) - np.float32(128)
            for part in (patches[:-1, :, :, step:], patches[1:, :, :, :-step])
        )
        squares = (upper**2).sum(axis=3)[..., None] + (lower**2).sum(axis=3)[..., None, :]
        return np.float32(self.stiffness) * (squares - 2 * upper @ lower.mT)


@compiled
def _pass_messages(totals: Floats, costs: Floats, messages: Floats) -> None:
    """Update the messages down and up between each node and the one below it, in place."""
    rows, columns, labels = totals.shape
    fresh = np.empty((2, labels), np.float32)
    for i in range(rows - 1):
        for j in range(columns):
            fresh[:] = np.inf
            for n in range(labels):
                for m in range(labels):
                    fresh[0, m] = min(
                        fresh[0, m], totals[i, j, n] - messages[1, i, j, n] + costs[i, j, n, m]
                    )
                    fresh[1, n] = min(
                        fresh[1, n],
                        totals[i + 1, j, m] - messages[0, i + 1, j, m] + costs[i, j, n, m],
                    )
            for way, row in ((0, i + 1), (1, i)):
                least = fresh[way].min()
                for n in range(labels):
                    messages[way, row, j, n] += _UPDATE_SHARE * (
                        fresh[way, n] - least - messages[way, row, j, n]
                    )


@compiled
def _consensus(
    patches: Floats, evidence: Floats, stiffness: float, beliefs: Floats, side: int, sweeps: int
) -> Floats:
    """The expected cost against a neighbour is the cost against its expected patch, plus a constant."""
    rows, columns, labels, size = patches.shape
    step = side // 3
    # Padded, so that a neighbour's pixels are the node's own at a fixed shift.
    expected = np.zeros((rows, columns, 3 * size), np.float32)
    expected[:, :, size : 2 * size] = patches[:, :, 0]
    y, x = np.arange(size) // side, np.arange(size) % side
    overlaps = np.stack((y < 2 * step, y >= step, x < 2 * step, x >= step)).astype(np.float32)
    target, count, costs = (
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty(labels, np.float32),
    )
    for _ in range(sweeps):
        for i in range(rows):
            for j in range(columns):
                target[:], count[:] = 0, 0
                for way, (di, dj) in enumerate(((-1, 0), (1, 0), (0, -1), (0, 1))):
                    if 0 <= i + di < rows and 0 <= j + dj < columns:
                        start = size - (di * side + dj) * step
                        for k in range(size):
                            target[k] += (
                                overlaps[way, k] * expected[i + di, j + dj, np.uint64(start + k)]
                            )
                            count[k] += overlaps[way, k]
                for k in range(size):
                    target[k] /= max(count[k], np.float32(1))
                for n in range(labels):
                    clash = np.float32(0)
                    for k in range(size):
                        clash += count[k] * (patches[i, j, n, k] - target[k]) ** 2
                    costs[n] = evidence[i, j, n] + stiffness * clash
                least, total = costs.min(), np.float32(0)
                for n in range(labels):
                    costs[n] = np.exp(least - costs[n])
                    total += costs[n]
                target[:] = 0
                for n in range(labels):
                    belief = beliefs[i, j, n] = costs[n] / total
                    for k in range(size):
                        target[k] += belief * patches[i, j, n, k]
                for k in range(size):
                    expected[i, j, np.uint64(size + k)] = target[k]
    return beliefs
