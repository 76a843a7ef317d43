"""A measure of texture that forgives misplacement, as PSNR and SSIM do not, but gives noise nothing."""

from numpy.lib.stride_tricks import sliding_window_view

from sr_engine.arrays import Floats, size_of
from sr_engine.metrics import fine_detail
from sr_engine.tiles import tiles

_SIDE, _REGION = 9, 48  # pixels on each side of a patch, and of the region that it is sought in
_STRIDE = 4  # pixels between the patches that are sought
_LEAST_ENERGY = 1e-3  # keeps flat patches from dividing by zero


def texture_likeness(result: Floats, truth: Floats, scale: int) -> float:
    """From 0 to 1, for (H, W) levels.

    Patches of each image's fine detail look for their best match in the same region of the other,
    scored by 2 a.b / (|a|^2 + |b|^2). Blur fails that for want of strength, and noise for want of
    shape. Patches count by their energy, so that empty sky does not.
    """
    ours, theirs = (fine_detail(image, scale) for image in (result, truth))
    weighted = total = 0.0
    for tile in tiles(size_of(truth), _REGION, _SIDE // 2):
        window = tile.padded()
        for first, second in ((ours, theirs), (theirs, ours)):
            scores, energies = _best_scores(first[window], second[window])
            weighted += float(scores @ energies)
            total += float(energies.sum())
    return weighted / total


def _best_scores(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """For a grid of patches of `first`: each one's best score in `second`, and its energy."""
    sought, among = _patches(first, _STRIDE), _patches(second, 1)
    energies = (sought**2).sum(axis=1) + _LEAST_ENERGY
    scores = 2 * sought @ among.T / (energies[:, None] + (among**2).sum(axis=1))
    return scores.max(axis=1), energies


def _patches(levels: Floats, stride: int) -> Floats:
    return sliding_window_view(levels, (_SIDE, _SIDE))[::stride, ::stride].reshape(-1, _SIDE**2)
