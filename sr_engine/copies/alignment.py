"""Aligning a copy with its original to a small fraction of a pixel, whatever was done to it.

Keypoints are good to a pixel or so. Gauss-Newton steps on one octave of detail do the rest. Each step
also fits the copy's sharpness and its local contrast, and gives edited parts no say.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.copies.comparison import MISSED_SHARE, Comparison
from sr_engine.imaging.resample import blur, resize, scaled
from sr_engine.matching.registration import at_most, seen_through, zoom
from sr_engine.robust import robust_weights

_COARSE_SIDE = 40  # of a square with as many pixels as the first pass compares
_LEAST_SIDE, _LEAST_PIXELS = 8, 64
_MOST_STEPS = 8
_SETTLED = 0.01  # of a pixel, as the furthest that a step moves a corner
_WITHIN_ERROR = 0.7  # standard errors, under which a step is also lost in the noise
_HOPELESS = 0.75  # misfit at which more steps will not help
_SLOPE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
_DAMPING = 0.85  # differences understate the slope of fine detail, so full steps overshoot
_USUAL_SKEW = 3e-4  # copies have none, which settles a picture with little but a horizon
_GAIN_WINDOW = (11, 11)
_NOISE = 0.4  # what compression leaves in the compared band, in levels
_UNEDITED = 0.65  # the least share of the original's detail that a copy leaves as it is
_USABLE_RESOLUTION = 0.8  # the most of the original's that is compared
_WORTH_A_PASS = 0.7  # the coarse pass is made only at less than this share of the fine one's size
_COARSE_SETTLED, _ROUGH_SETTLED = 30 * _SETTLED, 5 * _SETTLED
_LARGEST_STEP = 0.05  # in each term of the affine map
_BAND_SIGMAS = 0.7, 1.6  # pixels
_BAND_REACH = np.ones((7, 7), np.uint8)  # near the original's edge, the band is not to be trusted
_GAIN_RANGE = 0.6, 1.6
_LEAST_DETAIL = 0.1  # levels in the band, under which there is nothing to align on


@dataclass(frozen=True)
class Alignment:
    affine: Floats
    """From the copy to the original, in shares of their long sides."""
    misfit: float
    """What the original leaves unexplained of the copy's detail, as a share of it, edits aside."""
    error: float = 0
    """The standard error of a corner's place, as a share of the copy's long side."""
    comparison: Comparison | None = None
    """None if the pictures have too little in common to compare."""


def align(
    ours: Floats, theirs: Floats, affine: Floats, finest: int, *, is_rough: bool
) -> Alignment:
    """Refine an affine map between (H, W) levels, comparing at most `finest` pixels squared."""
    found = Alignment(affine, 1)
    for factor, settled in _passes(size_of(ours), size_of(theirs), affine, finest, is_rough):
        size = scaled(size_of(ours), factor)
        if min(size) < _LEAST_SIDE:
            break
        # Rounding the sides stretches the smaller picture a little.
        down, across = np.divide(size_of(ours), size) * max(size) / max(ours.shape)
        stretch = np.diag([across, down, 1])
        level = _refine(resize(ours, size, "lanczos"), theirs, found.affine @ stretch, settled)
        found = replace(level, affine=level.affine @ np.linalg.inv(stretch))
        if found.misfit > _HOPELESS:
            break
    return found


def _passes(
    ours: Size, theirs: Size, affine: Floats, finest: int, is_rough: bool
) -> list[tuple[float, float]]:
    """The factor on the copy's size for each pass, and the step in pixels at which it has settled."""
    side = np.sqrt(ours[0] * ours[1])
    fine = min(finest / side, _USABLE_RESOLUTION * zoom(affine, theirs, ours), 1)
    coarse = max(_COARSE_SIDE / side, 2 * _LEAST_SIDE / min(ours))
    if not is_rough:
        return [(fine, _SETTLED)]
    if coarse > _WORTH_A_PASS * fine:
        return [(fine, _ROUGH_SETTLED)]
    return [(coarse, _COARSE_SETTLED), (fine, _ROUGH_SETTLED)]


def _refine(ours: Floats, theirs: Floats, affine: Floats, settled: float) -> Alignment:
    side, wanted = max(ours.shape), _band(ours)
    smaller, start = at_most(theirs, affine, 2 * side)
    weights, moved = np.ones_like(ours), np.eye(3)
    for step in range(_MOST_STEPS):
        seen, inside = seen_through(start @ moved, smaller, size_of(ours))
        within = cv2.erode(inside, _BAND_REACH) > 0
        if within.sum() < _LEAST_PIXELS:
            return Alignment(affine, 1)
        model = _as_copied(_band(seen), wanted, weights * within)
        compared = Comparison(model, wanted - model, within)
        misfit, weights = _misfit(compared), _weights(compared)
        nudge, covariance = _gauss_newton_step(compared, weights, affine @ moved)
        allowed = nudge.clip(-_LARGEST_STEP, _LARGEST_STEP)
        moved = moved @ (np.eye(3) + np.vstack([allowed, (0, 0, 0)]))
        error = _corner_error(covariance)
        negligible = max(settled, min(_WITHIN_ERROR * error * side, _ROUGH_SETTLED))
        is_settled = side * np.abs(nudge @ _CORNERS).max() < negligible
        if is_settled or (step > 1 and misfit > _HOPELESS):
            break
    return Alignment(affine @ moved, misfit, error, compared)


def _weights(compared: Comparison) -> Floats:
    """Each pixel's say in a step: little where the copy was edited, and none outside the original."""
    misses, energies, within = compared.misses, compared.energies, compared.within
    weights = np.zeros_like(misses)
    weights[within] = robust_weights((misses / (energies + 4 * _NOISE**2))[within], floor=1e-4)
    weights /= misses + 1
    return weights


def _gauss_newton_step(
    compared: Comparison, weights: Floats, affine: Floats
) -> tuple[Floats, Floats]:
    """The (2, 3) change of the map that best explains the miss, and its (6, 6) covariance."""
    side = max(weights.shape)
    dx, dy = (cv2.filter2D(compared.model, -1, taps) for taps in (_SLOPE, _SLOPE.T))
    y, x = (np.arange(n, dtype=np.float32) + 0.5 for n in weights.shape)
    y = y[:, None]
    terms = np.stack([dx * x, dx * y, dx * side, dy * x, dy * y, dy * side]).reshape(6, -1)
    weighted, (skew, skewing) = terms * weights.ravel(), _skew(affine)
    normal = weighted.dot(terms.T) + np.outer(skewing, skewing) / _USUAL_SKEW**2
    covariance = cv2.invert(normal, flags=cv2.DECOMP_SVD)[1]
    pull = weighted.dot(compared.miss.ravel()) - skew * skewing / _USUAL_SKEW**2
    return _DAMPING * (covariance @ pull).reshape(2, 3), covariance


def _corner_error(covariance: Floats) -> float:
    variances = [_CORNERS.T @ covariance[axis, axis] @ _CORNERS for axis in (slice(3), slice(3, 6))]
    return float(np.sqrt(np.max(variances)))


def _skew(affine: Floats) -> tuple[float, Floats]:
    """The cosine of the angle between the copy's sides, and how each term of a step changes it."""
    across, down = affine[:2, :2].T
    width, height = np.hypot(*across), np.hypot(*down)
    return across @ down / (width * height), np.array([0, width / height, 0, height / width, 0, 0])


def _band(grey: Floats) -> Floats:
    fine, coarse = (blur(grey, sigma) for sigma in _BAND_SIGMAS)
    return fine - coarse


def _as_copied(band: Floats, wanted: Floats, weights: Floats) -> Floats:
    """Their band with the copy's sharpness, and then with its contrast from place to place."""
    softer = blur(band, 1)
    terms = np.stack([band, softer, blur(softer, 1.3)]).reshape(3, -1)
    shaped = (_solve(terms, wanted.ravel(), weights.ravel()) @ terms).reshape(band.shape)
    cross, energy = (cv2.blur(shaped * other, _GAIN_WINDOW) + 1 for other in (wanted, shaped))
    return shaped * np.clip(cross / energy, *_GAIN_RANGE)


def _solve(terms: Floats, values: Floats, weights: Floats) -> Floats:
    weighted = terms * weights
    # With so small a result, `@` would keep the GIL throughout, and `dot` does not.
    return np.linalg.lstsq(weighted.dot(terms.T), weighted.dot(values), rcond=1e-6)[0]


def _misfit(compared: Comparison) -> float:
    """Over the best-fitting windows that together hold most of the detail."""
    within = compared.within[::2, ::2]
    misses, energies = (plane[::2, ::2][within] for plane in (compared.misses, compared.energies))
    # Square roots keep a few strong edges from outvoting the rest of the picture.
    strengths = np.sqrt(np.maximum(energies, 0))
    if not len(strengths) or strengths.mean() < _LEAST_DETAIL:
        return 1
    # Faint detail is mostly noise, but only a share of it is excused as that.
    excess = np.sqrt(np.maximum(misses - np.minimum(_NOISE**2, MISSED_SHARE * energies), 0))
    order = np.argsort(excess / (strengths + 1e-3))
    best = order[: np.searchsorted(strengths[order].cumsum(), _UNEDITED * strengths.sum()) + 1]
    return float(min(excess[best].sum() / strengths[best].sum(), 1))
