import gc
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from beam_jobs import api
from beam_jobs.cli.app import run
from benchmarks.qdrant import qdrant_stand_in
from benchmarks.web import local_site
from tests.browsing import DESKTOP, PHONE, watched_tab
from tests.indexes import index_plainly
from tests.photos import BUNDLED, LIBRARY, photo, save, shrink
from tests.programs import require

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # as the command does; building a pipeline makes many small objects


@pytest.fixture(scope="session")
def shared_index(tmp_path_factory):
    """An index of bundled photos, for tests that only read it."""
    index = tmp_path_factory.mktemp("shared") / "index"
    api.index([BUNDLED / name for name in LIBRARY], index)
    return index


@pytest.fixture
def folder(tmp_path):
    """A folder of three photos that a test may change."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("astronaut.png", "coffee.png", "rocket.jpg"):
        shutil.copy(BUNDLED / name, folder)
    return folder


@pytest.fixture
def index(folder, tmp_path):
    """An index of `folder`."""
    index_plainly(folder, tmp_path / "index")
    return tmp_path / "index"


@pytest.fixture
def site():
    with local_site() as site:
        yield site


@pytest.fixture
def server():
    with qdrant_stand_in() as stand_in:
        yield stand_in


@pytest.fixture
def small_file(tmp_path) -> Path:
    """A thumbnail of which the shared index holds another view."""
    return save(shrink(photo("motorcycle_left.png"), 6), tmp_path / "in" / "small.png")


@pytest.fixture
def cli(capsys):
    """Runs a command, and gives its exit code, standard output and standard error."""

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


@pytest.fixture(scope="module")
def browser():
    chromium = require(shutil.which("chromium"), "Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab of headless Chromium, which fails the test on a script error or any request."""
    yield from watched_tab(browser, DESKTOP)


@pytest.fixture
def phone(browser):
    """The same, on a small touch screen."""
    yield from watched_tab(browser, PHONE)
