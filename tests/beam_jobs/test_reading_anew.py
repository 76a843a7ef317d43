"""What `index` does with files that older code read."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from PIL.PngImagePlugin import PngInfo

from beam_jobs import api
from beam_jobs.library import features, update
from beam_jobs.storage import listing
from sr_engine.errors import ImageError
from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.stated_colour import StatedColour
from tests.indexes import ALL, QUERY, held, index_plainly, records
from tests.photos import encoded, photo, save


@contextmanager
def older_code():
    """It knew no gAMA, PNG text or recycle bins, and refused a JPEG that was cut short."""

    def decode(data):
        if (image := real(data)).warnings:
            raise ImageError("damaged image")
        return replace(image, metadata=Metadata())

    real = update.decode_for_index
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "READING", 0)
        patch.setattr(update, "decode_for_index", decode)
        patch.setattr(StatedColour, "convert", lambda _, colour, is_animated: (colour, None))
        patch.setattr(listing, "is_housekeeping", lambda _: False)
        yield


def save_linear(pixels, path):
    chunks = PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    save(np.rint((pixels / 255) ** 2.2 * 255).astype(np.uint8), path, pnginfo=chunks)


def test_only_what_reads_differently_is_described_again(folder, tmp_path, monkeypatch):
    index, text = tmp_path / "index", PngInfo()
    text.add_text("Author", "Ann")
    save(photo("astronaut.png"), folder / "astronaut.png", pnginfo=text)
    save_linear(photo("coffee.png"), folder / "coffee.png")
    (folder / "cut.jpg").write_bytes(encoded(photo("chelsea.png"), "JPEG")[:-200])
    with older_code():
        assert index_plainly(folder, index) == {"indexed": 3, "unreadable": 1}
    before, described, real = records(index), [], features.describe
    monkeypatch.setattr(features, "describe", lambda s, i: described.append(i.size) or real(s, i))

    assert index_plainly(folder, index) == {"indexed": 3, "unchanged": 1}
    assert sorted(described) == [photo(name).shape[:2] for name in ("chelsea.png", "coffee.png")]
    assert len(records(index).items() & before.items()) == 1
    with api.Library(index) as library:
        found = {match.photo.path: match for match in library.nearest(QUERY).found}
    assert found["astronaut.png"].photo.credit.author == "Ann"
    shown = found["coffee.png"].scene.preview().mean(axis=(0, 1))
    np.testing.assert_allclose(shown, photo("coffee.png").mean(axis=(0, 1)), atol=5)
    [cut] = api.status(index).rejected
    assert cut.status == cut.INDEXED and "cut short" in cut.reason

    monkeypatch.setattr(update, "read_photo", None)
    assert index_plainly(folder, index) == {"unchanged": 4}


def test_a_file_that_cannot_be_checked_now_stays_and_is_checked_later(folder, tmp_path):
    save_linear(photo("coffee.png"), folder / "coffee.png")
    with older_code():
        index_plainly(folder, tmp_path / "index")

    def unreachable(_):
        raise update.UnreachableError("cannot be read")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(update, "read_photo", unreachable)
        assert index_plainly(folder, tmp_path / "index") == {"unchanged": 3}
    assert held(tmp_path / "index") == ALL
    assert index_plainly(folder, tmp_path / "index") == {"indexed": 1, "unchanged": 2}


def test_a_recycled_photo_leaves_at_the_next_run_whatever_that_names(folder, tmp_path):
    (folder / "#recycle").mkdir()
    shutil.move(folder / "rocket.jpg", folder / "#recycle")
    with older_code():
        assert index_plainly(folder, tmp_path / "index") == {"indexed": 3}
    assert index_plainly(folder / "coffee.png", tmp_path / "index") == {"gone": 1, "unchanged": 1}
    assert held(tmp_path / "index") == ALL[:2]


def test_a_photo_that_was_described_again_is_loaded_again(folder, tmp_path, server):
    save_linear(photo("coffee.png"), folder / "coffee.png")
    with older_code():
        index_plainly(folder, tmp_path / "index", server=server.url)
    index_plainly(folder, tmp_path / "index")
    with api.Library(tmp_path / "index") as library:
        colour = library.nearest(QUERY).found[0].scene.descriptor["colour"].tolist()
    name = f"{api.status(tmp_path / 'index').name}-scenes"
    [point] = server.client.query_points(name, colour, using="colour", limit=1).points
    assert (point.payload["path"], point.score) == ("coffee.png", 0)
