"""Fitting a model to pixels of which some were edited, or show something else."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sr_engine.arrays import Floats

_ROUNDS = 4


def every_nth[Rows: NDArray[Any]](rows: Rows, most: int) -> Rows:
    """At most so many of the rows, evenly spread."""
    return rows[:: len(rows) // most + 1]  # type: ignore[return-value]


def robust_weights(squares: Floats, *, width: float = 6, floor: float = 1) -> Floats:
    """Geman and McClure's weights for squared misses.

    They fall to a quarter at `width` times the median, plus the `floor` that rounding accounts for.
    """
    return 1 / (1 + squares / (width * np.median(squares) + floor)) ** 2


def robust_fit(
    terms: Floats,
    values: Floats,
    weights: Floats | None = None,
    *,
    trust: Floats | float = 1,
    width: float = 6,
    floor: float = 1,
    ridge: float = 1e-9,
) -> Floats:
    """Least squares for (N, K) terms and (N,) or (N, C) values, in which outliers have no say.

    `weights` are those of the first round, and `trust` multiplies those of every round.
    """
    weights = np.ones(len(terms)) if weights is None else weights
    for _ in range(_ROUNDS):
        weighted = terms.T * (trust * weights / max(np.sum(trust * weights), 1e-9))
        solution = np.linalg.solve(
            weighted.dot(terms) + ridge * np.eye(len(weighted)), weighted.dot(values)
        )
        if len(terms):
            squares = np.square(values - terms @ solution).reshape(len(terms), -1).sum(axis=1)
            weights = robust_weights(squares, width=width, floor=floor)
    return solution
