import numpy as np
import pytest

from sr_engine.copies.framing import Framing


def snapped(left, tolerance, slack):
    rough = Framing(np.array([[500 - left, 0, left], [0, 400, 0]]), photo=(400, 800))
    return rough.snapped(tolerance, slack).box


@pytest.mark.parametrize("left", np.linspace(-0.85, 0.85, 9))
def test_an_edge_that_is_within_the_slack_of_the_photos_own_goes_there(left):
    assert snapped(left, tolerance=0.9, slack=1.4) == (0, 0, 500, 400)


def test_a_crop_that_is_known_to_start_a_pixel_in_stays_there():
    assert snapped(0.9, tolerance=0.2, slack=0.3) == (1, 0, 500, 400)
