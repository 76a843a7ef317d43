"""Bringing an index up to date with photo files: what to read, reading it, and finishing."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog
from beam_jobs.library.collections import load_pages
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.records import Scene
from beam_jobs.storage.photos import UnreachableError, content_id, find_photos, read_photo, uri_of
from schemas.index_pb2 import IndexSummary, Sighting
from sr_engine.errors import ImageError
from sr_engine.features import sharpness
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import MissingDecoderError, decode


@dataclass(frozen=True)
class Update:
    """One run of `index`. Its steps may run in different processes."""

    folder: IndexFolder
    time: int

    def plan(self, sources: Sequence[str]) -> Iterator[Sighting]:
        """A sighting, with no status yet, for each photo."""
        with closing(Catalog(self.folder)) as catalog:
            catalog.catch_up()
            for photo in find_photos(sources):
                before = catalog.at(uri_of(photo))
                yield Sighting(photo=photo, replaces=before.photo.id if before else "")

    def examine(self, planned: Sighting) -> Sighting:
        """Read a photo, and write its scene's record unless it is rejected."""
        sighting = Sighting()
        sighting.CopyFrom(planned)
        try:
            data = read_photo(sighting.photo)
            sighting.photo.id = content_id(data)
            sighting.status = Sighting.INDEXED
            if not self.folder.has_record(sighting.photo.id):
                rgb = decode(data, long_side=sharpness.LONG_SIDE).rgb()
                if sharpness.is_blurred(luma(rgb)):
                    sighting.status, sighting.reason = Sighting.BLURRED, "no part of it is sharp"
                else:
                    self.folder.write_record(Scene.describe(sighting.photo.id, rgb).to_record())
        except ImageError as error:
            sighting.status, sighting.reason = Sighting.UNREADABLE, str(error)
            sighting.retry = isinstance(error, UnreachableError | MissingDecoderError)
        return sighting

    def finish(self) -> IndexSummary:
        """Load Qdrant, and count what this run found."""
        server = self.folder.manifest.qdrant
        with (
            closing(Catalog(self.folder)) as catalog,
            stores.client_store(self.folder, server, create=True)
            if server
            else stores.embedded_store(self.folder) as store,
        ):
            load_pages(store, catalog)
            return IndexSummary(**catalog.counts(since=self.time))
