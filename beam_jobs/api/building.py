"""Gathering photos and indexing them."""

from __future__ import annotations  # so that signatures can be read without importing Beam

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from beam_jobs.api.arguments import Sources, check_reach, locations_of
from beam_jobs.crawl.options import FlickrSearch, Rules
from beam_jobs.jobs.launcher import Watcher, launching
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.upkeep import prepare_cache
from beam_jobs.storage import files
from beam_jobs.storage.files import Location
from beam_jobs.storage.passing_over import StandingExclusions
from beam_jobs.storage.photos import photo_file, require_photos, uri_of
from schemas.crawl_pb2 import CrawlSummary
from schemas.index_pb2 import IndexReport, IndexSummary, Sighting
from sr_engine.compute import CORES

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

_CLUSTER_LANES = 64  # the most workers that a crawl on a cluster can keep busy


@dataclass(frozen=True)
class Indexed:
    summary: IndexSummary
    rejected: list[Sighting]
    """The files that this run left out in whole or in part, each with its reason."""
    warnings: list[str] = field(default_factory=list)
    unread: dict[str, int] = field(default_factory=dict)
    """By extension, how many files were passed over because their type is not read."""
    excluded: list[str] = field(default_factory=list)
    """The patterns that the index leaves out, from this run and from earlier ones."""


def crawl(
    source: Location | FlickrSearch,
    into: Location,
    rules: Rules = Rules(),
    *,
    options: PipelineOptions | None = None,
    watcher: Watcher | None = None,
) -> CrawlSummary:
    """Download the photos of a list of URLs or a Flickr search, with a manifest of their credits."""
    from beam_jobs.crawl.flickr import check_search
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.crawl import CrawlPhotos

    if isinstance(source, FlickrSearch):
        check_search(source)
    start = source if isinstance(source, FlickrSearch) else uri_of(photo_file(source))
    check_reach(options, [start if isinstance(start, str) else start.endpoint, into])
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
    exclude: Iterable[Location] = (),
    unexclude: Iterable[Location] = (),
    options: PipelineOptions | None = None,
    watcher: Watcher | None = None,
) -> Indexed:
    """Bring an index up to date with files, folders or globs, creating it if need be.

    What the names, paths or globs in `exclude` fit is left out, and dropped if the index has it.
    The index remembers them for later runs, until they are named in `unexclude`.
    """
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.index import IndexPhotos

    sources, uri = locations_of(photos), files.require_folder(index)
    is_new = not IndexFolder.exists(uri)
    # The job checks the sources too. Looking first spares a wrong call from leaving an empty index
    # or starting a cluster, but would list a bucket twice.
    if early := [source for source in sources if is_new or not files.is_remote(source)]:
        require_photos(early)
    check_reach(options, [*sources, uri, qdrant], None if qdrant or is_new else uri)
    if unexclude:
        StandingExclusions(uri).forget(unexclude)
    reports: list[IndexReport] = []
    with launching(watcher, reports.append) as launcher:
        job = IndexPhotos(
            uri,
            qdrant=qdrant,
            keep_blurred=keep_blurred,
            bring_back=bring_back,
            exclude=exclude,
            launcher=launcher,
        )
        runner.run(job.with_report, sources, IndexReport, launcher, scratch=uri, options=options)
    if placement.is_local(options):
        prepare_cache(uri)
    report = reports[0]
    return Indexed(
        report.summary,
        list(report.rejected),
        list(report.warnings),
        dict(report.unread_types),
        list(report.excluded),
    )
