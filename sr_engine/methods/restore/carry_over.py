"""Small things that fusion would carry over from a view, though the input hides or lacks them.

Fusion seeks the least error, and a blurred face of a few pixels costs it next to nothing. This
network has learned what such a spot gives away, against the true detail that a false alarm loses.
"""

import numpy as np

from sr_engine.arrays import Floats, Mask
from sr_engine.imaging.colour import luma
from sr_engine.matching.detection import WINDOWS, detected, flattening, squashed
from sr_engine.methods.restore.fusion import Case, trust


def carried_over(small: Floats, case: Case, weights: Floats) -> Mask:
    """(H, W): where fusion's weights must not be used on the (H, W, 3) levels `small`."""
    return detected("carry_over.onnx", features(small, case, weights))


def features(small: Floats, case: Case, weights: Floats) -> Floats:
    """(planes, H, W): fusion's own, its verdict, and what the input lacks of the proposal's patterns."""
    theirs = luma(case.comparison.theirs)
    lost: Floats = theirs - luma(small)
    levels = [plane for side in WINDOWS for plane in flattening(theirs, [lost], side)]
    return np.concatenate([case.features, [trust(weights), *map(squashed, levels)]])
