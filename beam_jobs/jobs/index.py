"""The indexing job. Only its first and last steps, which are small, run on a single worker.

begin -> list the folders -----+
      -> read the catalog -----+-> by place: compare -> describe -> by page: settle, load -> commit
      -> read crawls' credits -+
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.jobs.listing import Find, list_photos
from beam_jobs.jobs.shared import shared
from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog
from beam_jobs.library.entries import page_of, place_of
from beam_jobs.library.folder import server_url
from beam_jobs.library.preloading import Preloader, preloading
from beam_jobs.library.settling import settle_page
from beam_jobs.library.update import Request, Update
from beam_jobs.qdrant.store import Store
from beam_jobs.storage import files, manifest
from beam_jobs.storage.listing import Step
from beam_jobs.storage.passing_over import PassedOver, as_typed, count_unread, exclusions
from beam_jobs.storage.photos import NoPhotosError, uri_of
from schemas.crawl_pb2 import Download
from schemas.index_pb2 import IndexReport, IndexSummary, Photo, Sighting
from sr_engine.compute import limit_library_threads

# A place is the hash of a file's path. Places are compared in 4,096 shards, by their first hex
# digits, because Beam is slow with a group for each file.
_SHARD_DIGITS = 3
_UNCHANGED = "unchanged"

Groups = dict[str, Iterable[Any]]


class IndexPhotos(beam.PTransform):
    """From absolute files, folders and globs to one `IndexSummary`.

    Creates the index if need be. With `qdrant`, a server's URL, the index uses it from now on.
    """

    def __init__(
        self,
        index: files.Location,
        *,
        qdrant: str | None = None,
        keep_blurred: bool = False,
        bring_back: bool = False,
        exclude: Iterable[files.Location] = (),
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        server = server_url(qdrant) if qdrant else ""
        request = Request(
            files.absolute(index), server, keep_blurred, bring_back, exclude=exclusions(exclude)
        )
        self.with_report = UpdateIndex(request, launcher)
        """The same job, ending in an `IndexReport`."""

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return sources | self.with_report | "Summarise" >> beam.Map(_summary_of)


class UpdateIndex(beam.PTransform):
    """From absolute files, folders and globs to one `IndexReport`."""

    def __init__(self, request: Request, launcher: Launcher) -> None:
        super().__init__()
        self._request, self._launcher = request, launcher

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        request, launcher = replace(self._request, time=time.time_ns()), self._launcher
        begun = (
            sources.pipeline
            | "Once" >> beam.Impulse()
            | "Begin" >> beam.FlatMap(_begin, beam.pvalue.AsList(sources), request, launcher)
        )
        photos, finds, unread = list_photos(
            begun | "Sources" >> beam.FlatMap(_first_steps), launcher
        )
        finds = beam.pvalue.AsList(finds)
        # Later steps get the `Update` from `run`, a list of one, so none of them starts unless every
        # source gave photos.
        checked = begun | "Check sources" >> beam.FlatMap(_check_sources, finds, launcher)
        run = beam.pvalue.AsList(checked)

        pages = (
            begun
            | "Name pages" >> beam.FlatMap(_page_names, launcher)
            | "Spread pages" >> beam.Reshuffle()
        )
        by_place = {
            "listed": photos | "Place photos" >> beam.Map(_by_place),
            "known": pages | "Read pages" >> beam.FlatMap(_entries, run, launcher),
            "crawled": begun
            | "Name crawls' pages" >> beam.FlatMap(_crawl_pages, finds, launcher)
            | "Spread crawls' pages" >> beam.Reshuffle()
            | "Read crawls' pages" >> beam.FlatMap(_crawl_lines, launcher),
        }
        compared = (
            by_place
            | "By place" >> beam.CoGroupByKey()
            | "Compare"
            >> beam.FlatMap(_compare, run, launcher).with_outputs(_UNCHANGED, main="changes")
        )
        by_page = {
            "changes": compared.changes
            | "Spread changes" >> beam.Reshuffle()
            | "Describe" >> beam.ParDo(_Describe(launcher), run),
            # A page without changes is still checked for damage and for unused records.
            "visits": pages | "Visit pages" >> beam.Map(_visit),
        }
        reports = (
            by_page
            | "By page" >> beam.CoGroupByKey()
            | "Settle" >> beam.ParDo(_Settle(launcher), run)
        )
        # These grow with the number of pages, shards and folders, but not with that of photos.
        totals = map(beam.pvalue.AsIter, (reports, compared[_UNCHANGED], unread))
        return checked | "Commit" >> beam.FlatMap(_commit, *totals, launcher)


def _begin(_: bytes, sources: list[str], request: Request, launcher: Launcher) -> Iterator[Update]:
    return launcher.attempt(lambda: [Update.begin(request, sources)])


def _first_steps(update: Update) -> list[Step]:
    return [Step(source) for source in update.sources]


def _check_sources(update: Update, finds: list[Find], launcher: Launcher) -> Iterator[Update]:
    def check() -> Iterator[Update]:
        if empty := {source.uri for source in update.sources} - {source for source, _ in finds}:
            raise NoPhotosError(min(empty))
        yield update

    return launcher.attempt(check)


def _page_names(update: Update, launcher: Launcher) -> Iterator[str]:
    return launcher.attempt(Catalog(update.folder).page_names)


def _by_place(photo: Photo) -> tuple[str, Photo]:
    return place_of(uri_of(photo))[:_SHARD_DIGITS], photo


def _entries(name: str, run: list[Update], launcher: Launcher) -> Iterator[tuple[str, Sighting]]:
    entries = launcher.attempt(lambda: Catalog(run[0].folder).read(name).content.files)
    return ((entry.place[:_SHARD_DIGITS], entry) for entry in entries)


def _crawl_pages(_: Update, finds: list[Find], launcher: Launcher) -> Iterator[tuple[str, str]]:
    for crawl in {crawl for _, crawl in finds if crawl}:
        yield from ((crawl, name) for name in launcher.attempt(manifest.page_names, crawl))


def _crawl_lines(
    page: tuple[str, str], launcher: Launcher
) -> Iterator[tuple[str, tuple[str, str, int, Download]]]:
    """The page's name and the line's number let `_compare` put the lines back in order."""
    crawl, name = page
    for number, line in enumerate(launcher.attempt(manifest.read_page, crawl, name)):
        if line.path:
            place = place_of(files.join(crawl, line.path))
            yield place[:_SHARD_DIGITS], (place, name, number, line)


def _compare(shard: tuple[str, Groups], run: list[Update], launcher: Launcher) -> Iterator[Any]:
    _, groups = shard
    oldest_first = sorted(groups["crawled"], key=lambda crawled: crawled[:-1])
    lines = [(place, line) for place, _page, _number, line in oldest_first]
    for changes, unchanged in launcher.attempt(
        lambda: [run[0].compare(groups["listed"], groups["known"], lines)]
    ):
        launcher.expect(sum(not change.status for change in changes))
        yield from changes
        if unchanged:
            yield beam.TaggedOutput(_UNCHANGED, unchanged)


class _BundleWorker(beam.DoFn):
    """Holds what it opens until its bundle ends."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher

    def setup(self) -> None:
        limit_library_threads()
        self._resources = ExitStack()

    def finish_bundle(self) -> None:
        with self._launcher.reporting_faults():
            self._resources.close()

    def teardown(self) -> None:
        self._resources.close()  # a bundle that fails is not finished


class _Describe(_BundleWorker):
    """Reads each new or changed photo, and writes its record."""

    def start_bundle(self) -> None:
        self._preloader: Preloader | None = None

    def process(self, change: Sighting, run: list[Update]) -> Iterator[tuple[str, Sighting]]:
        return self._launcher.attempt(lambda: [self._describe(change, run[0])])

    def _describe(self, change: Sighting, update: Update) -> tuple[str, Sighting]:
        if not change.status:
            change, record = update.examine(change)
            # A cache is of use only on the machine that will be asked the queries.
            if record and self._launcher.is_in_launching_process() and not update.request.server:
                self._preloader = self._preloader or self._resources.enter_context(
                    shared(("preloader", update.folder.uri), partial(preloading, update.folder))
                )
                self._preloader.add(record)
            status = Sighting.Status.Name(change.status).lower()
            beam.metrics.Metrics.counter("scenesr", status).inc()
            self._launcher.advance()
        return page_of(change), change


def _visit(name: str) -> tuple[str, bool]:
    return name, True


class _Settle(_BundleWorker):
    """Writes one page of the catalog, and loads its scenes into the server if there is one."""

    def start_bundle(self) -> None:
        self._server: Store | None = None

    def process(self, page: tuple[str, Groups], run: list[Update]) -> Iterator[IndexReport]:
        name, groups = page
        return self._launcher.attempt(lambda: [self._settle(name, groups["changes"], run[0])])

    def _settle(self, name: str, changes: Iterable[Sighting], update: Update) -> IndexReport:
        if update.request.server and not self._server:
            opened = stores.client_store(update.folder, update.request.server)
            self._server = self._resources.enter_context(opened)
        return settle_page(update.folder, name, changes, self._server)


def _commit(
    update: Update,
    reports: Iterable[IndexReport],
    unchanged: Iterable[int],
    unread: Iterable[tuple[str, str, int]],
    launcher: Launcher,
) -> Iterator[IndexReport]:
    types = count_unread(map(PassedOver._make, unread))
    summary = IndexSummary(unchanged=sum(unchanged), unread=types.total())
    counted = IndexReport(
        excluded=as_typed(update.request.exclude), summary=summary, unread_types=types
    )
    return launcher.attempt(lambda: [update.commit([counted, *reports])])


def _summary_of(report: IndexReport) -> IndexSummary:
    return report.summary
