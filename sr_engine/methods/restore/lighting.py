"""Telling a change of light from a change of scene.

Exposure, white balance and vignetting change a whole photo by one smooth law. A spot whose colour
does not follow that law shows something else.
"""

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, Mask, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.tint import tint_of
from sr_engine.robust import every_nth, robust_fit, robust_weights

_FITTED = 1200  # spots; the law has only ten terms a channel
_LEAST_SCATTER = 1.0  # levels
_FADED = 0.5  # of the reference's colourfulness; compression alone leaves more
_LEAST_OVERLAP = 60  # pixels, with fewer of which colourfulness cannot be judged
_OUTLIER_WIDTH = 4  # times the median squared miss


def unexplained_colour(ours: Floats, theirs: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """How far each spot is off the law that relights theirs as ours, in luma and in chroma.

    The colours are (H, W, 3) levels of matching spots, and `trust` is (H, W) weights for the fit.
    """
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in trust.shape), indexing="ij"
    )
    rgb, grey = theirs / 128 - 1, luma(theirs) / 128
    shading = [grey * term for term in (x, y, x * x + y * y)]
    terms = np.dstack([np.ones_like(grey), rgb, rgb * rgb, *shading]).reshape(trust.size, -1)
    change = (ours - theirs).reshape(-1, 3)
    some = every_nth(np.flatnonzero(trust > 0), _FITTED)
    if not len(some):
        return np.zeros_like(trust), np.zeros_like(trust)
    start = robust_weights(
        np.square(change[some] - np.median(change[some], axis=0)).sum(axis=1), width=_OUTLIER_WIDTH
    )
    law = robust_fit(
        terms[some],
        change[some],
        start,
        trust=trust.ravel()[some],
        width=_OUTLIER_WIDTH,
        ridge=1e-4,
    )
    miss = (change - terms @ law.astype(np.float32)).reshape(ours.shape)
    return np.abs(luma(miss)), np.abs(miss - luma(miss)[..., None]).max(axis=2)


def as_colourful(rgb: Bytes, gain: float, theirs: Floats, ours: Floats, inside: Mask) -> Bytes:
    """A reference in the input's colours, if that is black and white, sepia or much faded.

    `theirs` is the reference times `gain`, at the size and in the frame of `ours`.
    """
    if inside.sum() < _LEAST_OVERLAP:
        return rgb
    (our_tint, our_rest), (their_tint, their_rest) = (tint_of(x[inside]) for x in (ours, theirs))
    kept = float(our_rest.std()) / (float(their_rest.std()) + _LEAST_SCATTER)
    if kept > _FADED:
        return rgb
    levels = np.arange(256)
    tint = np.polynomial.polynomial.polyval(
        (levels * gain).clip(0, 255) / 255, our_tint - kept * their_tint
    ).T
    table = ((1 - kept) * levels[:, None] + tint / gain).astype(np.float32)
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return to_bytes(cv2.LUT(grey, table[None]) + np.float32(kept) * rgb)
