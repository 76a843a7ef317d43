"""What a JPEG copy lacks of its original, beyond all that compression can have taken.

JPEG moves each coefficient of a block by at most half its step. That bound is far tighter than any
estimate of noise, so it tells a blurred face of a few pixels from one that compression smoothed.
"""

import io
from functools import cache
from typing import NamedTuple

import numpy as np
import PIL.Image
from scipy import fft

from sr_engine.arrays import Floats, Mask
from sr_engine.copies.shrinking import Shrinking
from sr_engine.imaging.colour import luma
from sr_engine.robust import every_nth, robust_fit, robust_weights

_BLOCK, _MID_GREY = 8, 128
_LEAST_BLOCKS, _MOST_BLOCKS = 20, 600  # that the steps and the filter are fitted on
_LEAST_EXACT = 0.25  # of the blocks, for the clipped ones to be left out of that
_ON_LATTICE = 1.0  # levels by which rounding to pixels moves a coefficient
_CLIPPING = 0.04  # of a step, by which clipping the ringing moves one
_LEAST_FIT = 0.3  # of the coefficients that are not zero, on the lattice beyond chance
_OTHER_TABLE = 0.12  # by which steps of their own must fit better than the standard ones
_QUALITIES = range(10, 93)  # finer steps than these hide nothing
_ANY_STEP = np.arange(3, 256, dtype=np.float32)
_LEAST_VALUES, _MOST_VALUES = 3, 60  # of one frequency, to find its step
_MOST_GROWTH = 1.15  # from one step to the next, which is assumed where a step does not show
_FINE = np.add.outer(range(_BLOCK), range(_BLOCK)).ravel() > 2
_FAINT = 100.0  # levels of a block's fine detail, under which the model's error stops falling
_USUAL = 0.7  # a quantile of the detailed blocks
_MOST_USUAL = 0.1  # with more excess everywhere, the steps can prove nothing
_MARGINAL = 0.55, 0.7  # steps
_THRIFT = 1.0  # further steps of reach, if all coefficients of that size are dropped
_ROUNDS = 6
_MOZJPEG = (  # the table that it scales to each quality
    (16, 16, 16, 18, 25, 37, 56, 85),
    (16, 17, 20, 27, 34, 40, 53, 75),
    (16, 20, 24, 31, 43, 62, 91, 135),
    (18, 27, 31, 40, 53, 74, 106, 156),
    (25, 34, 43, 53, 69, 94, 131, 189),
    (37, 40, 62, 74, 94, 124, 169, 238),
    (56, 53, 91, 106, 131, 169, 226, 311),
    (85, 75, 135, 156, 189, 238, 311, 418),
)


class Excess(NamedTuple):
    expected: Floats
    """(H, W) luma, as the copy was before it was compressed if nothing was hidden."""
    lost: Floats
    """(H, W): the least change that would let the copy's steps account for the rest."""
    usual: float
    """How much of a block's detail that is where nothing is hidden, as after a second saving."""


def excess_loss(copy: Floats, shrinking: Shrinking, usable: Mask) -> Excess | None:
    """None unless the (H, W, 3) levels are a JPEG's with its blocks in place, and well predicted."""
    chosen, ours = np.flatnonzero(_blocks(usable).all(axis=1)), luma(copy)
    # Decoding clips the ringing, so black and white pixels no longer say what was stored.
    is_clipped = ((copy < 1) | (copy > 254)).any(axis=2)
    exact = np.flatnonzero(_blocks(usable & ~is_clipped).all(axis=1))
    some = every_nth(exact if len(exact) > _LEAST_EXACT * len(chosen) else chosen, _MOST_BLOCKS)
    sample = _spectra(_blocks(ours - _MID_GREY)[some])
    if len(some) < _LEAST_BLOCKS or (steps := _steps(sample)) is None:
        return None
    plain, *variations = (
        _spectra(_blocks(plane)[some])[:, 1:] for plane in (shrinking.plain, *shrinking.variations)
    )
    stored = _quantised(sample, steps)[:, 1:]
    expected = shrinking.varied(_amounts(plain, np.stack(variations, -1), stored, steps[1:]))
    spectra = _spectra(_blocks(expected - _MID_GREY))
    unclipped = np.where(is_clipped, _plane(_quantised(spectra, steps), ours), ours - _MID_GREY)
    stored = _quantised(_spectra(_blocks(unclipped)), steps)
    excess = _beyond(spectra - stored, steps * _reach(spectra[some] / steps, stored[some]))
    excess[:, 0] = 0
    detail = np.linalg.norm(spectra[chosen] * _FINE, axis=1) + _FAINT
    shares = np.linalg.norm(excess[chosen], axis=1) / detail
    usual = np.quantile(shares[detail >= np.median(detail)], _USUAL)
    return Excess(expected, _plane(excess, ours), float(usual)) if usual < _MOST_USUAL else None


def _blocks(plane: Floats | Mask) -> Floats:
    """(N, 64): the whole blocks, row by row."""
    rows, columns = (side // _BLOCK for side in plane.shape)
    grid = plane[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    return np.asarray(grid.swapaxes(1, 2).reshape(-1, _BLOCK**2), np.float32)


def _spectra(blocks: Floats) -> Floats:
    """(N, 64) coefficients as JPEG takes them."""
    spectra = fft.dctn(blocks.reshape(-1, _BLOCK, _BLOCK), axes=(1, 2), norm="ortho")
    return spectra.reshape(-1, _BLOCK**2)


def _plane(spectra: Floats, like: Floats) -> Floats:
    """The pixels of every whole block's coefficients, and zero beyond them."""
    rows, columns = (side // _BLOCK for side in like.shape)
    blocks = fft.idctn(spectra.reshape(rows, columns, _BLOCK, _BLOCK), axes=(2, 3), norm="ortho")
    plane = np.zeros_like(like)
    plane[: rows * _BLOCK, : columns * _BLOCK] = blocks.swapaxes(1, 2).reshape(rows * _BLOCK, -1)
    return plane


def _quantised(spectra: Floats, steps: Floats) -> Floats:
    return np.rint(spectra / steps) * steps


def _beyond(misses: Floats, bound: Floats) -> Floats:
    return misses - misses.clip(-bound, bound)


def _reach(wanted: Floats, stored: Floats) -> float:
    """The most steps by which the encoder moves a coefficient. `wanted` is in steps too.

    Some, such as mozjpeg, save bits by dropping coefficients that plain rounding would keep.
    """
    is_marginal = (np.abs(wanted) > _MARGINAL[0]) & (np.abs(wanted) < _MARGINAL[1])
    dropped = (stored[is_marginal] == 0).sum() / (is_marginal.sum() + _LEAST_BLOCKS)
    return float(0.5 + _THRIFT * dropped)


def _steps(spectra: Floats) -> Floats | None:
    """The 64 steps whose multiples the coefficients are, if there are any."""
    sizes = np.abs(spectra)
    is_telling = (sizes > 3 * _ON_LATTICE) & (np.arange(_BLOCK**2) > 0)
    blocks, frequencies = (every_nth(part, _MOST_BLOCKS) for part in np.nonzero(is_telling))
    if len(blocks) < _LEAST_BLOCKS:
        return None
    # A standard table also gives the steps of the frequencies that are zero throughout.
    tables = np.vstack([_tables(), _own_steps(sizes, is_telling)])
    fits = _fits(sizes[blocks, frequencies], tables[:, frequencies])
    best = -1 if fits[-1] > fits[:-1].max() + _OTHER_TABLE else fits[:-1].argmax()
    return tables[best] if fits[best] > _LEAST_FIT else None


def _own_steps(sizes: Floats, is_telling: Mask) -> Floats:
    """Cameras and editors have tables of their own, which all grow towards the finer frequencies."""
    steps = np.ones((_BLOCK, _BLOCK), np.float32)
    for frequency in range(1, _BLOCK**2):
        row, column = divmod(frequency, _BLOCK)
        values = every_nth(sizes[is_telling[:, frequency], frequency], _MOST_VALUES)
        coarser = max(steps[max(row - 1, 0), column], steps[row, max(column - 1, 0)])
        steps[row, column] = min(_MOST_GROWTH * coarser, _ANY_STEP[-1])
        if len(values) >= _LEAST_VALUES:
            tried = _ANY_STEP[coarser / 2 < _ANY_STEP]
            if (fits := _fits(values, tried[:, None])).max() > _LEAST_FIT:
                steps[row, column] = _centred(tried[fits.argmax()], values)
    return steps.ravel()


def _centred(step: float, sizes: Floats) -> float:
    """Several steps are within the tolerance of large coefficients."""
    return float(np.rint(np.median(sizes / np.maximum(np.rint(sizes / step), 1))))


def _fits(sizes: Floats, steps: Floats) -> Floats:
    """For each row of steps, the share of the sizes that are their multiples, less that by chance."""
    tolerance = _ON_LATTICE + _CLIPPING * steps
    is_on = np.abs(sizes - np.maximum(_quantised(sizes, steps), steps)) < tolerance
    return is_on.mean(axis=1) - np.minimum(2 * tolerance / steps, 1).mean(axis=1)


@cache
def _tables() -> Floats:
    """(N, 64) steps for luma: libjpeg's and mozjpeg's, at each quality."""

    def table(quality: int, base: list[list[int]] | None) -> list[int]:
        PIL.Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality, qtables=base)
        return list(PIL.Image.open(file).quantization[0])  # type: ignore[attr-defined]

    bases = None, [np.ravel(_MOZJPEG).tolist()]
    return np.array([table(quality, base) for base in bases for quality in _QUALITIES], np.float32)


def _amounts(plain: Floats, variations: Floats, stored: Floats, steps: Floats) -> Floats:
    """Of the (N, 63, K) variations, to bring each coefficient within half a step of the stored one."""
    # The first guess leaves out coefficients under a step, since quantisation pulls those to zero.
    is_strong = np.abs(plain) > steps
    amounts = robust_fit(variations[is_strong], (stored - plain)[is_strong], ridge=1e-3)
    is_telling = (np.abs(plain) > steps / 4) | (stored != 0)
    terms, wanted = variations[is_telling].astype(float), (stored - plain)[is_telling]
    bounds = np.broadcast_to(steps - _ON_LATTICE, plain.shape)[is_telling] / 2
    for _ in range(_ROUNDS):
        excess = _beyond(wanted - terms @ amounts, bounds)
        if len(beyond := np.flatnonzero(excess)) < _LEAST_BLOCKS:
            break
        weighted = terms[beyond].T * robust_weights(excess[beyond] ** 2, width=4)
        normal = weighted @ terms[beyond] + np.eye(len(amounts))
        amounts = amounts + np.linalg.solve(normal, weighted @ excess[beyond])
    return amounts
