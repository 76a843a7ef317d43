"""Reading the training photos, which needs no PyTorch."""

import numpy as np
import PIL.Image
import pytest

from tests.photos import photo, save
from training.photos import load_photos

COFFEE = photo("coffee.png")


def test_photos_are_read_as_they_look_and_other_files_are_passed_over(tmp_path):
    save(COFFEE, tmp_path / "a.png")
    PIL.Image.fromarray(COFFEE[..., 1].astype(np.uint16) * 257).save(tmp_path / "b.png")
    save(COFFEE[:100], tmp_path / "small.png")
    (tmp_path / "._a.png").write_bytes(b"what macOS leaves on a shared drive")
    colour, deep_grey = load_photos(tmp_path)
    np.testing.assert_array_equal(colour, COFFEE)
    np.testing.assert_array_equal(deep_grey, COFFEE[..., [1, 1, 1]])


def test_too_few_photos_and_a_damaged_one_are_named(tmp_path):
    save(COFFEE[:100], tmp_path / "small.png")
    with pytest.raises(SystemExit, match="at least 320 pixels"):
        load_photos(tmp_path)
    (tmp_path / "cut.jpg").touch()
    with pytest.raises(SystemExit, match=r"cut\.jpg cannot be read"):
        load_photos(tmp_path)
