"""A whole query at 2,000 and at 200,000 scenes, and the shortlist's recall against exact search.

Each library is a real index, filled up with synthetic records. The embedded store answers.
"""

import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest import mock

import cyclopts
import numpy as np

from beam_jobs import api
from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog
from beam_jobs.library.collections import SCENES
from beam_jobs.library.entries import page_of, place_of
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.migration import migrated
from beam_jobs.library.places import Query
from beam_jobs.library.records import Scene
from beam_jobs.library.settling import settle_page
from beam_jobs.library.update import add_reports
from beam_jobs.library.upkeep import prepare_cache
from beam_jobs.qdrant.store import SCENE_KEY, Search, Store
from beam_jobs.query.results import ResultWriter
from benchmarks.processes import Clocks, timed
from benchmarks.synthetic import blend
from schemas.index_pb2 import Sighting
from sr_engine.compute import limit_library_threads
from sr_engine.imaging.image import Image
from sr_engine.matching.poses import Pose
from sr_engine.metrics import make_test_pair

_SHORTLIST = 60
_OPENINGS = 5


def main(
    queries: Path, *, index: Path, work: Path, sizes: tuple[int, ...] = (2_000, 200_000)
) -> None:
    """`index` holds the real scenes, and `queries` full-size photos that are not among them.

    The libraries are kept in `work` for the next run, at about 50 kB a scene.
    """
    limit_library_threads()
    built = {size: _library(index, work / str(size), size) for size in sizes}
    smalls = [make_test_pair(api.read_image(p).rgb(), 4)[0] for p in sorted(queries.iterdir())]
    times = defaultdict[tuple[str, int], list[Clocks]](list)
    with ExitStack() as stack:
        out = stack.enter_context(tempfile.TemporaryDirectory())
        libraries = {size: stack.enter_context(api.Library(built[size])) for size in sizes}
        with_sources = dict.fromkeys(sizes, 0)
        for small in smalls:
            for size, library in libraries.items():  # in turns, as the machine's speed drifts
                writer, data = ResultWriter(library), api.encode(small, "png")
                restore = partial(writer.store, data, "small.png", api.Settings(), f"{out}/a.png")
                times["restore", size].append(timed(restore))
                times["neighbors", size].append(timed(library.nearest, small.rgb()))
                with_sources[size] += bool(restore()[0].sources)
    for size in sizes:
        times["opening", size] = [timed(_open, built[size]) for _ in range(_OPENINGS)]
        overall, words = _recalls(built[size], smalls)
        print(
            f"{size} scenes: recall {overall:.3f} by likeness and {words:.3f} by words; "
            f"{with_sources[size]} of {len(smalls)} results have sources"
        )
    for task in ("restore", "neighbors", "opening"):
        _print_medians(task, {size: times[task, size] for size in sizes})


def _print_medians(task: str, by_size: dict[int, list[Clocks]]) -> None:
    """Each also as a multiple of the first size's."""
    medians = [Clocks(*np.median(times, axis=0)) for times in by_size.values()]
    for size, (wall, cpu) in zip(by_size, medians, strict=True):
        print(
            f"{task} at {size}: {cpu:.3f} CPU s ({cpu / medians[0].cpu:.2f} times), "
            f"{wall:.3f} s on the clock ({wall / medians[0].wall:.2f} times)"
        )


def _library(real: Path, place: Path, size: int) -> Path:
    if not place.exists():
        draft = place.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(real, draft, ignore=shutil.ignore_patterns("cache"))
        with mock.patch.object(os, "fsync"):
            _fill_up(migrated(IndexFolder.open(draft)), size)
        draft.rename(place)
    prepare_cache(place)
    return place


def _fill_up(folder: IndexFolder, size: int) -> None:
    """A synthetic scene's entry names the file of a real one, so that it counts as being there."""
    catalog, rng = Catalog(folder), np.random.default_rng(0)
    entries = (entry for page in catalog.pages() for entry in page.content.files)
    photos = [entry.photo for entry in entries if entry.status == Sighting.INDEXED]
    real = [Scene(folder.read_record(photo.id)) for photo in photos]
    changes = defaultdict[str, list[Sighting]](list)
    for number in range(size - len(real)):
        folder.write_record(record := blend(real, rng))
        entry = Sighting(
            photo=photos[number % len(photos)], status=Sighting.INDEXED, place=place_of(record.id)
        )
        entry.photo.id = record.id
        changes[page_of(entry)].append(entry)
    report = add_reports(settle_page(folder, name, found) for name, found in changes.items())
    catalog.commit(report.head.pages)


def _open(index: Path) -> None:
    api.Library(index).close()


def _recalls(index: Path, smalls: list[Image]) -> tuple[float, float]:
    shortlists = [Query(Pose(small.rgb())).searches(_SHORTLIST, _SHORTLIST) for small in smalls]
    with stores.embedded_store(IndexFolder.open(index)) as store:
        recalls = [[_recall(store, search) for search in searches] for searches in shortlists]
    return fmean(each[0] for each in recalls), fmean(each[-1] for each in recalls)


def _recall(store: Store, search: Search) -> float:
    answers = store.search(SCENES, [search, replace(search, exact=True)])
    found, exact = ({hit[SCENE_KEY] for hit in hits} for hits in answers)
    return len(found & exact) / len(exact)


if __name__ == "__main__":
    cyclopts.run(main)
