"""The Python interface: what the commands do, as typed functions. See docs/python.md."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

from beam_jobs.crawl.options import FlickrSearch, Rules
from beam_jobs.evaluation import scoring, studies
from beam_jobs.evaluation.findings import Findings
from beam_jobs.evaluation.trial import Study, Trial
from beam_jobs.jobs.launcher import Watcher, launching
from beam_jobs.library.catalog import current_catalog
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.matches import Matches
from beam_jobs.library.search import TOP_SCENES, Library
from beam_jobs.library.upkeep import load, remove, status
from beam_jobs.pictures import evaluation as pages
from beam_jobs.pictures.report import write_report
from beam_jobs.query.enlarge import enlarge
from beam_jobs.query.publishing import publish_photos
from beam_jobs.query.restore import NamedPhoto
from beam_jobs.query.settings import Settings
from beam_jobs.queues.choice import open_channel, open_queue
from beam_jobs.storage import files
from beam_jobs.storage.files import Location
from beam_jobs.storage.photos import find_photos, photo_file, read_photo, require_photos, uri_of
from schemas.crawl_pb2 import CrawlSummary
from schemas.index_pb2 import IndexSummary, Photo, Sighting
from schemas.query_pb2 import Outcome
from sr_engine.compute import CORES
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_png
from sr_engine.imaging.image import Image

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

__all__ = [
    "FlickrSearch",
    "Library",
    "NamedPhoto",
    "Rules",
    "Settings",
    "Trial",
    "crawl",
    "encode_png",
    "enlarge",
    "evaluate",
    "index",
    "load",
    "neighbors",
    "publish",
    "read_image",
    "remove",
    "serve",
    "status",
    "study",
    "upscale",
]

_CLUSTER_LANES = 64

Sources = Location | Iterable[Location]


@dataclass(frozen=True)
class Indexed:
    summary: IndexSummary
    rejected: list[Sighting]
    """The files that this run left out, each with its reason."""


@dataclass
class Evaluation:
    rows: list[scoring.Row] = field(default_factory=list)
    """For each photo and method."""
    failed: list[scoring.Failed] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)

    @property
    def means(self) -> list[scoring.Row]:
        return scoring.summarise(self.rows)


def read_image(location: Location) -> Image:
    try:
        return decode(read_photo(photo_file(location)))
    except ImageError as error:
        raise ImageError(f"{location}: {error}") from None


def crawl(
    source: Location | FlickrSearch,
    into: Location,
    rules: Rules = Rules(),
    *,
    options: "PipelineOptions | None" = None,
    watcher: Watcher | None = None,
) -> CrawlSummary:
    """Download the photos of a list of URLs or a Flickr search, with a manifest of their credits."""
    from beam_jobs.crawl.flickr import check_search
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.crawl import CrawlPhotos

    if isinstance(source, FlickrSearch):
        check_search(source)
    start = source if isinstance(source, FlickrSearch) else uri_of(photo_file(source))
    placement.check_placement(options, [start if isinstance(start, str) else start.endpoint, into])
    summaries: list[CrawlSummary] = []
    with launching(watcher, summaries.append) as launcher:
        job = CrawlPhotos(
            into,
            rules,
            lanes=CORES if placement.is_local(options) else _CLUSTER_LANES,
            launcher=launcher,
        )
        runner.run(
            job, [start], CrawlSummary, launcher, scratch=files.absolute(into), options=options
        )
    return summaries[0]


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
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.index import IndexPhotos

    sources = _sources(photos)
    placement.check_placement(options, [*sources, index, qdrant or _server_of(index)])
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
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.upscale import UpscalePhotos

    sources, outcomes = _sources(inputs), dict[str, Outcome]()
    placement.check_placement(options, chain(sources, [out], references, _needed_by(index)))
    if report is not None:
        files.require_page_place(report)

    def receive(outcome: Outcome) -> None:
        if outcomes.setdefault(outcome.input, outcome) is outcome:  # a cluster may retry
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
        runner.run(job, sources, Outcome, launcher, scratch=files.absolute(out), options=options)
    ordered = [outcomes[uri] for uri in sorted(outcomes)]
    if report is not None:
        write_report(ordered, report)
    return ordered


def serve(
    out: Location,
    *,
    index: Location | None = None,
    subscription: str | None = None,
    results_topic: str | None = None,
    inbox: Location | None = None,
    input_roots: Sequence[Location] = (),
    lanes: int | None = None,
    stop: threading.Event | None = None,
    options: "PipelineOptions | None" = None,
) -> dict[str, int]:
    """Answer queries until `stop` is set. Returns how many were ok, failed and so on."""
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.serve import ServeQueries

    placement.check_placement(options, chain([out, inbox], input_roots, _needed_by(index)))
    queue = open_queue(subscription, results_topic, inbox, out)
    if (lanes := CORES if lanes is None else lanes) < 1:
        raise UsageError("there must be at least one lane")
    is_remote = not placement.is_local(options)
    with launching(None, stop=stop) as launcher:
        job = ServeQueries(
            queue,
            out,
            index=index,
            input_roots=input_roots,
            lanes=lanes,
            checkpoints=is_remote,
            launcher=launcher,
        )
        return runner.run_endless(
            job,
            runner.new_pipeline(options, workers=lanes, streaming=is_remote),
            launcher.stopping(),
        )


def publish(
    images: Sources,
    settings: Settings = Settings(),
    *,
    topic: str | None = None,
    results_topic: str | None = None,
    inbox: Location | None = None,
    by_uri: bool = False,
    wait: float | None = None,
) -> Iterator[Outcome]:
    """Send files, folders or globs to `serve`, as the outcomes are iterated over.

    With `wait`, each is its result; that many seconds with none fail the rest.
    """
    photos = find_photos(_sources(images))
    return publish_photos(
        photos, open_channel(topic, results_topic, inbox), settings, by_uri=by_uri, wait=wait
    )


def evaluate(
    photos: Sources,
    trial: Trial = Trial(),
    *,
    index: Location | None = None,
    report: Location | None = None,
    vote: Location | None = None,
    watcher: Watcher | None = None,
    on_scored: Callable[[scoring.Scored], None] = lambda _: None,
) -> Evaluation:
    """Shrink full-size photos, enlarge them again, and score each method against the originals.

    `report` names a page with crops side by side, and `vote` one for a blind choice between two methods.
    """
    contenders = trial.contenders(has_index=index is not None)
    if vote is not None and len(contenders) != 2:
        raise UsageError("a vote is between two methods; give --method twice")
    evaluation, cards, ballots = Evaluation(), list[object](), list[object]()
    with _cases(photos, trial, index, watcher, evaluation.failed, report, vote) as (cases, library):
        for scored in scoring.score_cases(cases, trial, library):
            evaluation.rows += scoring.rows_of(scored)
            evaluation.warnings |= scored.warnings
            if report is not None and len(cards) < pages.MOST_SHOWN:
                cards.append(pages.comparison_card(scored))
            if vote is not None and len(ballots) < pages.MOST_SHOWN:
                ballots.append(pages.ballot(scored))
            on_scored(scored)
    if report is not None:
        pages.write_comparison(report, evaluation.means, cards, trial.scale)
    if vote is not None:
        pages.write_vote(vote, contenders, ballots)
    return evaluation


def study(
    name: Study,
    photos: Sources,
    trial: Trial = Trial(),
    *,
    index: Location | None = None,
    report: Location | None = None,
    watcher: Watcher | None = None,
) -> tuple[Findings, list[scoring.Failed]]:
    """Run one of the papers' experiments on full-size photos. `report` names a page with plots."""
    failed: list[scoring.Failed] = []
    with _cases(photos, trial, index, watcher, failed, report) as (cases, library):
        if name == "self":
            findings = studies.self_study(cases, trial)
        elif library is None:
            raise UsageError(f"the {name} study needs --index")
        elif name == "patches":
            findings = studies.patch_study(cases, library)
        else:
            findings = studies.texture_study(cases, trial, library)
    if report is not None:
        pages.write_findings(report, findings)
    return findings, failed


@contextmanager
def _cases(
    photos: Sources,
    trial: Trial,
    index: Location | None,
    watcher: Watcher | None,
    failed: list[scoring.Failed],
    *page_files: Location | None,
) -> Iterator[tuple[Iterator[scoring.Case], Library | None]]:
    trial.settings("bicubic")
    for location in page_files:
        if location is not None:
            files.require_page_place(location)
    found = list(find_photos(_sources(photos)))
    with (
        Library(index) if index is not None else nullcontext() as library,
        launching(watcher) as progress,
    ):

        def counted() -> Iterator[Photo]:
            progress.expect(len(found))
            for photo in found:
                yield photo
                progress.advance()

        yield scoring.make_cases(counted(), trial, library, failed), library


def _server_of(index: Location) -> str:
    return IndexFolder.open(index).manifest.qdrant if IndexFolder.exists(index) else ""


def _needed_by(index: Location | None) -> Iterator[Location]:
    """What a worker has to reach to use an index: itself, its server, and its photos."""
    if index is not None:
        yield from (index, _server_of(index))
        with current_catalog(IndexFolder.open(index)) as catalog:
            yield from catalog.roots()


def _sources(given: Sources) -> Sequence[str]:
    return require_photos([given] if isinstance(given, str | os.PathLike) else given)
