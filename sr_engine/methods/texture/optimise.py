"""The final optimisation, after Sun and Tappen 2010, on the layer t that is added to the base:

    E(t) = r |A t - m|^2  +  sum_p softmin_i (t_p - c_pi)^2  +  sum_p e_p |grad t|_p^2

A shrinks to the input, and m is what the base misses of it. c_pi are the values that the four
patches over pixel p propose. e is large on edges, where the result must stay as smooth as the base.
Freezing the soft minimum's weights bounds E by a quadratic, so no round can raise it.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from sr_engine.arrays import Floats, size_of
from sr_engine.compute import compiled, in_bands, inlined
from sr_engine.imaging.resample import resize, spread

RECONSTRUCTION = 8.0  # for each output pixel
TEMPERATURE = 100.0  # in squared levels; candidates further apart than this compete, not blend
_SOLVER_STEPS = 4
_BAND_MARGIN = 4  # input pixels, past which one part of the solution barely moves another
_SQUARINGS = 8


@dataclass(frozen=True)
class Problem:
    missing: Floats
    """m, at the input's size."""
    candidates: Floats
    """c, as (4, H, W)."""
    windows: Floats
    """Each candidate's say before any is compared, as (4, H, W); they sum to 1."""
    edges: Floats
    """e, as (H, W)."""

    def solve_in_bands(self) -> Floats:
        """As `solve`, but on several cores."""
        scale = len(self.edges) / len(self.missing)

        def solve_band(band: range) -> Floats:
            first = max(band.start - _BAND_MARGIN, 0)
            last = min(band.stop + _BAND_MARGIN, len(self.missing))
            top, start, stop, bottom = (
                round(n * scale) for n in (first, band.start, band.stop, last)
            )
            part = Problem(
                self.missing[first:last],
                self.candidates[:, top:bottom],
                self.windows[:, top:bottom],
                self.edges[top:bottom],
            )
            return part.solve()[start - top : stop - top]

        return np.concatenate(in_bands(solve_band, len(self.missing)))

    def solve(self, *, rounds: int = 2) -> Floats:
        layer = np.einsum("kij,kij->ij", self.candidates, self.windows)
        size, small = size_of(layer), size_of(self.missing)
        weight = np.float32(RECONSTRUCTION * layer.size / self.missing.size)

        def apply(flat: Floats) -> Floats:
            plane = flat.reshape(size)
            return _add_local_terms(spread(weight * resize(plane, small), size), plane, self.edges)

        normal = scipy.sparse.linalg.LinearOperator(
            (layer.size, layer.size), apply, dtype=np.float32
        )
        pull = spread(weight * self.missing, size)
        for _ in range(rounds):
            target = pull + _soft_choice(layer, self.candidates, self.windows)
            layer = scipy.sparse.linalg.cg(
                normal, target.ravel(), layer.ravel(), maxiter=_SOLVER_STEPS
            )[0].reshape(size)
        return layer


@compiled
def _soft_choice(layer: Floats, candidates: Floats, windows: Floats) -> Floats:
    """Each pixel's candidates, averaged with the soft minimum's weights."""
    choice = np.empty_like(layer)
    for y in range(layer.shape[0]):
        # A band's planes are strided, and only contiguous rows vectorise.
        values, says = candidates[:, y].copy(), windows[:, y].copy()
        for x in range(layer.shape[1]):
            nearest = np.float32(np.inf)
            for k in range(4):
                nearest = min(nearest, (layer[y, x] - values[k, x]) ** 2)
            total, weights = np.float32(0), np.float32(0)
            for k in range(4):
                excess = (layer[y, x] - values[k, x]) ** 2 - nearest
                weight = says[k, x] * _decay(excess / np.float32(TEMPERATURE))
                total += weight * values[k, x]
                weights += weight
            choice[y, x] = total / weights
    return choice


@inlined
def _decay(x: np.float32) -> np.float32:
    """exp(-x) to within 0.002, as (1 - x / n)^n, because a call to exp would not vectorise."""
    # The floor keeps the result out of the subnormal numbers, which are slow.
    power = max(np.float32(1) - x / np.float32(2**_SQUARINGS), np.float32(0.9))
    for _ in range(_SQUARINGS):
        power *= power
    return power


@compiled
def _add_local_terms(out: Floats, layer: Floats, edges: Floats) -> Floats:
    """Add half the gradient of |t|^2 + e |grad t|^2."""
    height, width = layer.shape
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            here = layer[y, x]
            out[y, x] += here + edges[y, x] * (here - layer[below, x])
            out[y, x] += edges[above, x] * (here - layer[above, x])
        for x in range(width - 1):
            out[y, x] += edges[y, x] * (layer[y, x] - layer[y, x + 1])
        for x in range(width - 1):
            out[y, x + 1] += edges[y, x] * (layer[y, x + 1] - layer[y, x])
    return out.ravel()
