"""Geometric layout, after Hoiem, Efros and Hebert: what kind of surface each part of a photo shows."""

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats
from sr_engine.imaging.resample import resize

SURFACES = ("ground", "vertical", "porous", "sky")
SIDE, POOLED_SIDE = 64, 8


def network_input(rgb: Floats) -> Floats:
    """(4, 64, 64): colour, and height in the frame."""
    height = np.linspace(-1, 1, SIDE, dtype=np.float32)[None, :, None].repeat(SIDE, axis=2)
    return np.concatenate([resize(rgb, (SIDE, SIDE)).transpose(2, 0, 1) / 64 - 2, height])


def surface_maps(rgb: Floats) -> Floats:
    """(16, 16, 4) probabilities of the `SURFACES`, from (H, W, 3) sRGB levels."""
    scores = assets.run_network("layout.onnx", network_input(rgb), threads=1)
    odds = np.exp(scores - scores.max(axis=0))
    return cv2.merge(list(odds / odds.sum(axis=0)))
