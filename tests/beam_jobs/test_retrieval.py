"""Search in a library with more scenes than any shortlist, so that Qdrant's choice matters."""

import numpy as np
import pytest

from beam_jobs import api
from benchmarks.qdrant import qdrant_stand_in
from benchmarks.synthetic import collage
from tests.indexes import index_plainly
from tests.photos import BUNDLED, photo, save, shrink

DISTRACTORS = 140  # `nearest` takes up to 120 candidates, and `same_place` 50


@pytest.fixture(scope="module")
def large_index(tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    for seed in range(DISTRACTORS):
        # Mirrored, so that none is a view of a photo that a test looks for.
        save(np.fliplr(collage(seed, (160, 120))), root / "photos" / f"{seed}.jpg")
    for name in ("motorcycle_right.png", "rocket.jpg", "coffee.png"):
        (root / "photos" / name).symlink_to(BUNDLED / name)
    index_plainly(root / "photos", root / "index", keep_blurred=True)
    return root


@pytest.fixture(scope="module", params=["embedded", "server"])
def library(request, large_index):
    with qdrant_stand_in() as server:
        if request.param == "server":
            index_plainly(large_index / "photos", large_index / "index", server=server.url)
        with api.Library(large_index / "index") as library:
            assert len(library.random(0, 500).found) == DISTRACTORS + 3
            yield library


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (shrink(photo("motorcycle_left.png"), 6), "motorcycle_right.png"),
        (shrink(photo("rocket.jpg"), 6), "rocket.jpg"),
        (shrink(photo("coffee.png")[40:340, 150:500], 3), "coffee.png"),
    ],
    ids=["another view", "thumbnail", "crop"],
)
def test_the_true_view_is_found(library, query, expected):
    assert [match.photo.path for match in library.same_place(query).found] == [expected]
    assert library.nearest(query).found[0].photo.path == expected
