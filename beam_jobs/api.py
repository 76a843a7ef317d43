"""The Python interface: what the commands do, as typed functions. See docs/python.md."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from beam_jobs.evaluation import scoring
from beam_jobs.evaluation.trial import Trial
from beam_jobs.jobs.launcher import Watcher, launching
from beam_jobs.library.catalog import current_catalog
from beam_jobs.library.matches import Matches
from beam_jobs.library.search import TOP_SCENES, Library
from beam_jobs.library.upkeep import load, remove, status
from beam_jobs.pictures.report import write_report
from beam_jobs.query.enlarge import enlarge
from beam_jobs.query.restore import NamedPhoto
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.files import Location
from beam_jobs.storage.photos import find_photos, photo_file, read_photo, require_photos
from schemas.index_pb2 import IndexSummary, Sighting
from schemas.query_pb2 import Outcome
from sr_engine.errors import ImageError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_png
from sr_engine.imaging.image import Image

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

__all__ = [
    "Library",
    "NamedPhoto",
    "Settings",
    "Trial",
    "encode_png",
    "enlarge",
    "evaluate",
    "index",
    "load",
    "neighbors",
    "read_image",
    "remove",
    "status",
    "upscale",
]

Sources = Location | Iterable[Location]


@dataclass(frozen=True)
class Indexed:
    summary: IndexSummary
    rejected: list[Sighting]
    """The files that this run left out, each with its reason."""


@dataclass(frozen=True)
class Evaluation:
    means: list[scoring.Row]
    rows: list[scoring.Row]
    failed: list[scoring.Failed]
    warnings: list[str]


def read_image(location: Location) -> Image:
    try:
        return decode(read_photo(photo_file(location)))
    except ImageError as error:
        raise ImageError(f"{location}: {error}") from None


def index(
    photos: Sources,
    index: Location,
    *,
    qdrant: str | None = None,
    keep_blurred: bool = False,
    bring_back: bool = False,
    options: "PipelineOptions | None" = None,
    watcher: Watcher | None = None,
) -> Indexed:
    """Bring an index up to date with files, folders or globs, creating it if need be."""
    from beam_jobs.jobs import runner
    from beam_jobs.jobs.index import IndexPhotos

    sources = _sources(photos)
    summaries: list[IndexSummary] = []
    with launching(watcher, summaries.append) as launcher:
        job = IndexPhotos(
            index,
            qdrant=qdrant,
            keep_blurred=keep_blurred,
            bring_back=bring_back,
            launcher=launcher,
        )
        folder = job.update.folder
        runner.run(job, sources, IndexSummary, launcher, scratch=folder.uri, options=options)
    with current_catalog(folder) as catalog:
        return Indexed(summaries[0], list(catalog.rejected(since=job.update.time)))


def neighbors(image: Location | Image, index: Location, *, k: int = TOP_SCENES) -> Matches:
    """The library photos most like an image. For many images, keep a `Library` open instead."""
    query = image if isinstance(image, Image) else read_image(image)
    with Library(index) as library:
        return library.nearest(query.rgb(), k)


def upscale(
    inputs: Sources,
    out: Location,
    settings: Settings = Settings(),
    *,
    index: Location | None = None,
    references: Sequence[Location] = (),
    report: Location | None = None,
    options: "PipelineOptions | None" = None,
    watcher: Watcher | None = None,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
) -> list[Outcome]:
    """Enlarge files, folders or globs into `out`. A file that fails stops no other."""
    from beam_jobs.jobs import runner
    from beam_jobs.jobs.upscale import UpscalePhotos

    outcomes = []
    if report is not None:
        files.require_page_place(report)

    def receive(outcome: Outcome) -> None:
        outcomes.append(outcome)
        on_outcome(outcome)

    with launching(watcher, receive) as launcher:
        job = UpscalePhotos(
            out,
            settings,
            index=index,
            references=references,
            exhibits=report is not None,
            launcher=launcher,
        )
        runner.run(
            job, _sources(inputs), Outcome, launcher, scratch=files.absolute(out), options=options
        )
    outcomes.sort(key=lambda outcome: outcome.input)
    if report is not None:
        write_report(outcomes, report)
    return outcomes


def evaluate(
    photos: Sources,
    trial: Trial = Trial(),
    *,
    index: Location | None = None,
    watcher: Watcher | None = None,
    on_scored: Callable[[scoring.Scored], None] = lambda _: None,
) -> Evaluation:
    """Shrink full-size photos, enlarge them again, and score each method against the originals."""
    found = list(find_photos(_sources(photos)))
    rows, failed, warnings = [], [], set[str]()
    with (
        Library(index) if index is not None else nullcontext() as library,
        launching(watcher) as progress,
    ):
        progress.expect(len(found))
        for item in scoring.score_photos(found, trial, library):
            if isinstance(item, scoring.Failed):
                failed.append(item)
            else:
                rows += scoring.rows_of(item)
                warnings |= item.warnings
                on_scored(item)
            progress.advance()
    return Evaluation(scoring.summarise(rows), rows, failed, sorted(warnings))


def _sources(given: Sources) -> Sequence[str]:
    return require_photos([given] if isinstance(given, str | os.PathLike) else given)
