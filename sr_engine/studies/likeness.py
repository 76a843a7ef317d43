"""A measure of texture that forgives misplacement, as PSNR and SSIM do not, but gives noise nothing."""

from numpy.lib.stride_tricks import sliding_window_view

from sr_engine.arrays import Floats, size_of
from sr_engine.metrics import fine_detail
from sr_engine.tiles import tiles

_SIDE, _REGION, _STRIDE = 9, 48, 4


def texture_likeness(result: Floats, truth: Floats, scale: int) -> float:
    """From 0 to 1, for (H, W) levels.

    Patches of each image's fine detail look for their best match in the same region of the other,
    scored by 2 a.b / (|a|^2 + |b|^2). Blur fails that for want of strength, and noise for want of
    shape. Patches count by their energy, so that empty sky does not.
    """
    ours, theirs = (fine_detail(image, scale) for image in (result, truth))
    earned = possible = 0.0
    for tile in tiles(size_of(truth), _REGION, _SIDE // 2):
        a, b = (
            sliding_window_view(image[tile.padded()], (_SIDE, _SIDE)) for image in (ours, theirs)
        )
        for some, others in ((a, b), (b, a)):
            sought, among = (
                some[::_STRIDE, ::_STRIDE].reshape(-1, _SIDE**2),
                others.reshape(-1, _SIDE**2),
            )
            energies = (sought**2).sum(axis=1) + 1e-3
            scores = 2 * sought @ among.T / (energies[:, None] + (among**2).sum(axis=1))
            earned += float(scores.max(axis=1) @ energies)
            possible += float(energies.sum())
    return earned / possible
