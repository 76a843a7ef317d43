"""Dense textons: each pixel's filter responses, named by the nearest entry of a vocabulary."""

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Ints
from sr_engine.compute import compiled
from sr_engine.features.histograms import Votes
from sr_engine.imaging.resample import blur

TEXTONS = 128
_SIGMAS = (0.6, 1.5)
_DERIVATIVES = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))


def filter_responses(grey: Floats) -> Floats:
    """(10, pixels) first and second Gaussian derivatives at two scales, with contrast compressed."""
    responses = np.stack(
        [
            cv2.Sobel(smooth, -1, dx, dy, scale=sigma ** (dx + dy) / 8).ravel()
            for sigma in _SIGMAS
            for smooth in [blur(grey, sigma)]
            for dx, dy in _DERIVATIVES
        ]
    )
    strength = np.sqrt(np.einsum("ij,ij->j", responses, responses)) + np.float32(1e-6)
    return responses * (np.log1p(strength / 2) / strength)  # Weber's law, as in Malik et al. 2001


def texton_votes(grey: Floats) -> Votes:
    nearest = _nearest(filter_responses(grey), assets.arrays("textons.npz")["centres"])
    return Votes(nearest[:, None], np.ones((len(nearest), 1), np.float32), TEXTONS)


@compiled
def _nearest(responses: Floats, centres: Floats) -> Ints:
    pixels = responses.shape[1]
    nearest = np.zeros(pixels, np.int32)
    least = np.full(pixels, np.inf, np.float32)
    for index in range(len(centres)):
        centre = centres[index].copy()
        for pixel in range(pixels):
            distance = np.float32(0)
            # The count is a constant, so that pixels vectorise.
            for k in range(len(_SIGMAS) * len(_DERIVATIVES)):
                gap = responses[k, pixel] - centre[k]
                distance += gap * gap
            closer = distance < least[pixel]
            nearest[pixel] = index if closer else nearest[pixel]
            least[pixel] = distance if closer else least[pixel]
    return nearest
