"""Any history of edits, runs, removals and kills, against a plain model of what the index may hold."""

import itertools
import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from beam_jobs import api
from beam_jobs.library import stores
from beam_jobs.library.collections import SCENES, SEGMENTS
from beam_jobs.qdrant.client import ClientStore
from beam_jobs.storage.photos import content_id
from benchmarks.synthetic import collage
from sr_engine.errors import UsageError
from tests.indexes import credited, files_holding, index_plainly
from tests.interleaving import Command, stops_at_writes
from tests.photos import encoded

ANCHOR = 0  # always there, since an empty folder counts as an unplugged drive
CONTENTS = [encoded(collage(n, (96, 72)), "JPEG", exif=credited(f"Author {n}")) for n in range(6)]
NUMBERS = {content_id(data): n for n, data in enumerate(CONTENTS)}
paths = st.sampled_from(["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
contents = st.integers(1, len(CONTENTS) - 1)
stops = st.integers(0, 24)


class Knowledge:
    """What the index knows and bans. Bans are paths and contents' numbers, in one set."""

    def __init__(self):
        self.seen, self.banned = defaultdict(set), set()

    def ban(self, path, present):
        self.banned |= {path, *self.seen[path], *present}
        self.follow()

    def follow(self):
        self.banned |= {path for path, seen in self.seen.items() if seen & self.banned}

    def see_all(self, files):
        self.seen = defaultdict(set, {path: {content} for path, content in files.items()})
        self.follow()
        for path in self.banned & files.keys():
            self.seen[path] = set()

    def library(self, files):
        return {n for path, n in files.items() if not {path, n} & self.banned} | {ANCHOR}


class History(RuleBasedStateMachine):
    """A command that is killed or overlapped may or may not have taken effect, so the model is a
    pair of bounds, `least` and `most`. They are equal in a history without such commands.
    """

    def __init__(self, has_server):
        super().__init__()
        self.resources = ExitStack()
        root = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self.photos, self.index, self.clock = root / "photos", root / "index", itertools.count(1)
        self.files, self.ever, self.running = {}, defaultdict(set), []
        self.least, self.most = Knowledge(), Knowledge()
        self.server = ClientStore(":memory:", "test") if has_server else None
        if has_server:
            self.server.close = lambda: None
            self.resources.enter_context(
                mock.patch.object(stores, "_connect", lambda *_: self.server)
            )
        self.photos.mkdir()
        (self.photos / "anchor.jpg").write_bytes(CONTENTS[ANCHOR])
        index_plainly(self.photos, self.index, server="http://stand-in" if has_server else "")

    def teardown(self):
        for command in self.running:
            command.kill()
        self.resources.close()

    @initialize(files=st.dictionaries(paths, contents, min_size=2))
    def begin(self, files):
        for path, content in files.items():
            self.write(path, content)
        self.index_alone()

    @rule(path=paths, content=contents)
    def write(self, path, content):
        (self.photos / path).write_bytes(CONTENTS[content])
        os.utime(self.photos / path, (0, next(self.clock)))
        self.files[path] = content

    @rule(old=paths, new=paths)
    def move(self, old, new):
        if old in self.files:
            shutil.move(self.photos / old, self.photos / new)
            self.files[new] = self.files.pop(old)

    @rule(path=paths)
    def delete(self, path):
        (self.photos / path).unlink(missing_ok=True)
        self.files.pop(path, None)

    @rule(count=stops)
    def start_index(self, count):
        self.running.append(Command(index_plainly, self.photos, self.index))
        self.advance(-1, count)

    @precondition(lambda self: self.running)
    @rule(which=st.integers(0, 2), count=stops)
    def advance(self, which, count):
        command = self.running[which % len(self.running)]
        if command.advance(count).is_over:
            self.running.remove(command)
        for path in self.files.keys() | self.least.seen.keys():
            self.least.seen[path] &= {self.files.get(path)}
        for path, content in self.files.items():
            self.ever[path].add(content)
        for path, held in self.ever.items():  # an unused record names the first path that it had
            self.most.seen[path] |= held
        self.most.follow()

    @precondition(lambda self: self.running)
    @rule(which=st.integers(0, 2))
    def kill(self, which):
        self.running.pop(which % len(self.running)).kill()

    @rule(path=paths)
    def remove(self, path):
        present = {self.files[path]} if path in self.files else set()
        try:
            api.remove([self.photos / path], self.index)
        except UsageError:
            assert not self.least.seen[path]
            assert not any(present & seen for seen in self.least.seen.values())
            return
        self.least.ban(path, present)
        self.most.ban(path, present)
        self.search()
        if not self.running:
            self.check_nothing_is_left()

    @rule(path=paths, count=stops, is_killed=st.booleans())
    def start_remove(self, path, count, is_killed):
        if self.least.seen[path]:
            self.running.append(command := Command(api.remove, [self.photos / path], self.index))
            self.most.ban(path, {self.files[path]} if path in self.files else set())
            self.advance(-1, count)
            if is_killed and not command.is_over:
                self.kill(-1)

    @rule()
    def query(self):
        self.search()

    def search(self):
        with api.Library(self.index) as library:
            found = {NUMBERS[match.photo.id] for match in library.random(0).found}
        assert ANCHOR in found and not found & self.least.banned
        return found

    @rule(bring_back=st.sampled_from([False, False, True]))
    def index_alone(self, bring_back=False):
        while self.running:
            self.advance(0, float("inf"))
        index_plainly(self.photos, self.index)
        for bound in (self.least, self.most):
            bound.see_all(self.files)
        if bring_back:
            index_plainly(self.photos, self.index, bring_back=True)
            for bound in (self.least, self.most):
                bound.banned -= {*self.files, *self.files.values()}
                bound.see_all(self.files)
        # A file that either bound allows may have been indexed; one that both allow has been.
        self.least.seen, self.most.seen = self.most.seen, self.least.seen
        for path, content in self.files.items():
            self.ever[path].add(content)
        self.check_library()

    def check_library(self):
        found = self.search()
        assert self.most.library(self.files) <= found <= self.least.library(self.files)
        assert {NUMBERS[path.name] for path in self.index.glob("scenes/*/*")} == found
        assert api.status(self.index).damaged == []
        assert index_plainly(self.photos, self.index) == {"unchanged": len(self.files) + 1}
        self.check_nothing_is_left()
        for collection in (SCENES, SEGMENTS) if self.server else ():
            points = self.server.scroll(collection, "0" * 32, 999)
            assert {NUMBERS[point["scene"]] for point in points} == found

    def check_nothing_is_left(self):
        for content in self.least.banned & set(range(len(CONTENTS))):
            for part in ("scenes/*/*", "catalog/*"):
                assert not files_holding(f"Author {content}", self.index, part)


@pytest.mark.parametrize(("has_server", "examples"), [(False, 3), (True, 20)])
def test_any_history(has_server, examples):
    examples = int(os.environ.get("SCENESR_TEST_HISTORIES", examples))
    with stops_at_writes():
        run_state_machine_as_test(
            lambda: History(has_server),
            settings=settings(
                max_examples=examples, stateful_step_count=25, phases=[Phase.generate]
            ),
        )
