"""Each method's scores on the bundled photos, pinned so that losing 0.2 dB fails.

The figures were measured, so they guard against change and prove nothing else. After a deliberate
change to a method or its weights, look at the pictures, and then write the new figures here.
"""

import numpy as np
import pytest

from beam_jobs import api
from sr_engine import metrics
from tests.photos import photo

SLACK = 0.08  # dB; 8-bit networks round a little differently from one processor to the next
DETAIL_SLACK = 0.03
ALONE = ("astronaut.png", "chelsea.png", "coffee.png")
WITH_A_VIEW = ("motorcycle_left.png",)

# The settings, the photos, whether they are thumbnails, and the mean gain in dB and share of detail.
PINS = {
    "prior": ({"detail": 0}, ALONE, False, 1.87, 0.51),
    "prior, thumbnails": ({"detail": 0}, ALONE, True, 0.88, 0.38),
    "prior, 2x": ({"detail": 0, "scale": 2}, ALONE, False, 2.93, 0.61),
    "plausible": ({}, ALONE, True, 0.39, 0.56),
    "plausible, 8x": ({"scale": 8}, ALONE, False, 1.14, 0.58),
    "view": ({"detail": 0}, WITH_A_VIEW, False, 4.87, 0.77),
    "view, thumbnail": ({}, WITH_A_VIEW, True, 3.50, 0.80),
    "view, 8x": ({"detail": 0, "scale": 8}, WITH_A_VIEW, False, 3.63, 0.68),
    "texture": ({"method": "texture"}, WITH_A_VIEW, False, 1.45, 0.66),
    "self": ({"method": "self", "scale": 2}, ALONE, False, 1.64, 0.43),
    "self, as published": (
        {"method": "self", "scale": 2, "paper": True},
        ALONE[1:],
        False,
        0.83,
        0.46,
    ),
}


@pytest.mark.parametrize("name", PINS)
def test_scores_stay(name, shared_index):
    given, photos, thumbnail, gain, detail = PINS[name]
    settings, scores = api.Settings(**given), []
    with api.Library(shared_index) as library:
        for file in photos:
            small, truth = metrics.make_test_pair(photo(file), settings.scale, thumbnail=thumbnail)
            result = api.enlarge(small, settings, library if photos is WITH_A_VIEW else None)
            scores.append(metrics.score(result.image.rgb(), truth, small))
    assert np.mean([score.gain for score in scores]) == pytest.approx(gain, abs=SLACK)
    assert np.mean([score.detail for score in scores]) == pytest.approx(detail, abs=DETAIL_SLACK)
