"""The indexing job."""

import time
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_jobs.jobs.progress import Progress
from beam_jobs.library import stores
from beam_jobs.library.folder import IndexFolder, server_url
from beam_jobs.library.update import Update
from beam_jobs.storage import files
from schemas.index_pb2 import JournalPage, Sighting
from sr_engine.compute import limit_library_threads

_PAGE_SIGHTINGS, _PAGE_SECONDS = 256, 30


class IndexPhotos(beam.PTransform):
    """From absolute files, folders and globs to one `IndexSummary`.

    Creates the index if need be. With `qdrant`, a server's URL, the index uses it from now on.
    """

    def __init__(
        self, index: files.Location, *, qdrant: str | None = None, progress: Progress | None = None
    ) -> None:
        super().__init__()
        server = server_url(qdrant) if qdrant else ""
        folder = IndexFolder.open_or_create(index)
        if server := server or folder.manifest.qdrant:
            with stores.client_store(folder, server, create=True):  # fails before any photo is read
                folder.manifest.qdrant = server
                folder.save_manifest()
        self.update = Update(folder, folder.next_time())
        self._progress = progress or Progress()

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self.update, self._progress)
            | "Spread" >> beam.Reshuffle()
            | "Describe" >> beam.ParDo(_Describe(self.update, self._progress))
            | "Wait for all" >> beam.CombineGlobally(sum)
            | "Load Qdrant" >> beam.Map(lambda _, update: update.finish(), self.update)
        )


def _list(sources: list[str], update: Update, progress: Progress) -> Iterator[Sighting]:
    for sighting in update.plan(sorted(sources)):
        progress.expect(1)
        yield sighting


class _Describe(beam.DoFn):
    """Writes each photo's record, and a journal page now and then. Yields the pages' lengths."""

    def __init__(self, update: Update, progress: Progress) -> None:
        self._update, self._progress = update, progress

    def setup(self) -> None:
        limit_library_threads()

    def start_bundle(self) -> None:
        self._page, self._opened = JournalPage(time=self._update.time), time.monotonic()

    def process(self, planned: Sighting) -> Iterator[int]:
        sighting = self._update.examine(planned)
        self._page.sightings.append(sighting)
        beam.metrics.Metrics.counter("scenesr", Sighting.Status.Name(sighting.status).lower()).inc()
        self._progress.advance()
        is_old = time.monotonic() - self._opened > _PAGE_SECONDS
        if is_old or len(self._page.sightings) == _PAGE_SIGHTINGS:
            yield self._turn_page()

    def finish_bundle(self) -> Iterator[Any]:
        if self._page.sightings:
            yield GlobalWindows.windowed_value(self._turn_page())

    def _turn_page(self) -> int:
        page = self._page
        self._update.folder.write_page(page)
        self.start_bundle()
        return len(page.sightings)
