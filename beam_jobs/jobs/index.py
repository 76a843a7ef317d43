"""The indexing job."""

import time
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.library import stores
from beam_jobs.library.folder import IndexFolder, server_url
from beam_jobs.library.update import Update
from beam_jobs.storage import files
from schemas.index_pb2 import IndexSummary, Sighting
from sr_engine.compute import limit_library_threads

_PAGE_SIGHTINGS, _PAGE_SECONDS = 256, 30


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
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        server = server_url(qdrant) if qdrant else ""
        folder = IndexFolder.open_or_create(index)
        if server := server or folder.manifest.qdrant:
            with stores.client_store(folder, server, create=True):  # fails before any photo is read
                folder.note_copy(server)
            if folder.manifest.qdrant != server:
                folder.manifest.qdrant = server
                folder.save_manifest()
        self.update = Update(folder, folder.next_time(), keep_blurred, bring_back)
        self._launcher = launcher

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        # One straight line, with the count of listed files passed along it, suits every runner.
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self.update, self._launcher)
            | "Spread" >> beam.Reshuffle()
            | "Describe" >> beam.ParDo(_Describe(self.update, self._launcher))
            | "Wait for all" >> beam.CombineGlobally(sum)
            | "Load Qdrant" >> beam.FlatMap(_finish, self.update, self._launcher)
        )


def _list(sources: list[str], update: Update, launcher: Launcher) -> Iterator[Sighting | int]:
    for item in launcher.attempt(update.plan, sorted(sources)):
        launcher.expect(isinstance(item, Sighting))
        yield item


def _finish(listed: int, update: Update, launcher: Launcher) -> Iterator[IndexSummary]:
    return launcher.attempt(lambda: [update.finish(listed)])


class _Describe(beam.DoFn):
    """Writes each photo's record, and a journal page now and then."""

    def __init__(self, update: Update, launcher: Launcher) -> None:
        self._update, self._launcher = update, launcher

    def setup(self) -> None:
        limit_library_threads()

    def start_bundle(self) -> None:
        self._page: list[Sighting] = []
        self._opened = time.monotonic()

    def process(self, item: Sighting | int) -> Iterator[int]:
        if isinstance(item, int):
            yield item
        else:
            yield from self._launcher.attempt(self._describe, item)

    def finish_bundle(self) -> Iterator[Any]:
        return self._launcher.attempt(self._turn_page)

    def _describe(self, planned: Sighting) -> tuple[()]:
        sighting = self._update.examine(planned)
        self._page.append(sighting)
        beam.metrics.Metrics.counter("scenesr", Sighting.Status.Name(sighting.status).lower()).inc()
        self._launcher.advance()
        is_due = (
            len(self._page) == _PAGE_SIGHTINGS or time.monotonic() - self._opened > _PAGE_SECONDS
        )
        return self._turn_page() if is_due else ()

    def _turn_page(self) -> tuple[()]:
        self._update.folder.write_page(self._update.time, self._page)
        self.start_bundle()
        return ()
