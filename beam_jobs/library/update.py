"""Bringing an index up to date with photo files: what to read, reading it, and finishing.

Each step can be cut short and run again. A record is written before the page that names it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog, current_catalog
from beam_jobs.library.collections import load_pages
from beam_jobs.library.folder import DamagedIndexError, IndexFolder
from beam_jobs.library.records import Scene
from beam_jobs.storage import files
from beam_jobs.storage.manifest import CrawlCredits
from beam_jobs.storage.photos import (
    UnreachableError,
    content_id,
    find_photos,
    read_photo,
    search_root,
    uri_of,
)
from schemas.index_pb2 import IndexSummary, Photo, SceneRecord, Sighting
from sr_engine.errors import ImageError
from sr_engine.features import sharpness
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import MissingDecoderError, decode

_REMOVED = "taken out with `scenesr remove`; --bring-back indexes it again"
_REPLACES_REMOVED = "a removed photo had this path; --bring-back indexes what is there now"


class _Rejected(Exception):
    """With the status and the reason."""


@dataclass(frozen=True)
class Update:
    """One run of `index`. Its steps may run in different processes."""

    folder: IndexFolder
    time: int
    keep_blurred: bool = False
    bring_back: bool = False

    def plan(self, sources: Sequence[str]) -> Iterator[Sighting | int]:
        """A sighting, with no status yet, for each new or changed photo; then how many photos there are."""
        listed = 0
        with current_catalog(self.folder) as catalog, closing(CrawlCredits()) as credits:
            catalog.list_records()
            for photo in find_photos(sources):
                photo.MergeFrom(Photo(credit=credits.of(uri_of(photo))))
                listed += 1
                catalog.note_listed(uri_of(photo))
                before = catalog.at(uri_of(photo))
                if before and self._still_holds(before, photo, catalog):
                    continue
                if before and before.status == Sighting.REMOVED and not self.bring_back:
                    # Its content is new, but so it would be after a mere change of caption.
                    photo.id = before.photo.id
                    yield Sighting(photo=photo, status=Sighting.REMOVED, reason=_REPLACES_REMOVED)
                else:
                    yield Sighting(photo=photo, replaces=before.photo.id if before else "")
            for root in filter(None, map(search_root, sources)):
                self._mark_gone(
                    sighting
                    for sighting in catalog.unlisted_under(root)
                    if sighting.photo.path.endswith("/") or files.is_deleted(uri_of(sighting.photo))
                )
        yield listed

    def examine(self, planned: Sighting) -> Sighting:
        """Read a photo, and write its scene's record unless it is rejected."""
        if planned.status:
            return planned
        sighting = Sighting(photo=planned.photo, replaces=planned.replaces, status=Sighting.INDEXED)
        try:
            data = read_photo(sighting.photo)
            scene = sighting.photo.id = content_id(data)
            if self.bring_back:
                self.folder.set_removed(scene, False)
            if self.folder.is_removed(scene):
                sighting.status, sighting.reason = Sighting.REMOVED, _REMOVED
            else:
                record = self._record(scene, data)
                if record.frames > 1:
                    sighting.reason = f"only the first of its {record.frames} frames"
                # What a crawl was told overrides what the file says.
                sighting.photo.credit.CopyFrom(record.credit)
                sighting.photo.credit.MergeFrom(planned.photo.credit)
        except _Rejected as rejected:
            sighting.status, sighting.reason = rejected.args
        except ImageError as error:
            sighting.status, sighting.reason = Sighting.UNREADABLE, str(error)
            sighting.retry = isinstance(error, UnreachableError | MissingDecoderError)
        return sighting

    def finish(self, listed: int) -> IndexSummary:
        """Settle moves, load Qdrant, drop the records that nothing needs, and count."""
        with current_catalog(self.folder) as catalog:
            copies = catalog.older_copies(since=self.time)
            self._mark_gone(s for s in copies if not _exists(uri_of(s.photo)))
            with stores.open_store(self.folder, create=True) as store:
                load_pages(store, catalog)
                store.optimise()
            catalog.list_records()
            for scene in catalog.unused_records():
                self.folder.delete_record(scene)
            counts = catalog.counts(since=self.time)
        # Not counted while planning, since a cluster that plans again takes this run's work for old.
        return IndexSummary(
            **counts, unchanged=max(listed - sum(counts.values()) + counts.get("gone", 0), 0)
        )

    def _still_holds(self, before: Sighting, photo: Photo, catalog: Catalog) -> bool:
        if before.retry or (before.photo.size, before.photo.modified) != (
            photo.size,
            photo.modified,
        ):
            return False
        return {
            Sighting.INDEXED: catalog.has_record(before.photo.id)
            and all(
                getattr(before.photo.credit, f.name) == v for f, v in photo.credit.ListFields()
            ),
            Sighting.UNREADABLE: True,
            Sighting.RESULT: True,
            Sighting.BLURRED: not self.keep_blurred,
            Sighting.REMOVED: not self.bring_back,
        }.get(before.status, False)

    def _record(self, scene: str, data: bytes) -> SceneRecord:
        try:
            return self.folder.read_record(scene)
        except DamagedIndexError:  # missing, as a rule
            image = decode(data, long_side=sharpness.LONG_SIDE)
        if image.metadata.is_result:
            raise _Rejected(Sighting.RESULT, "scenesr made it, so its detail is not a camera's")
        if not self.keep_blurred and sharpness.is_blurred(luma(image.rgb())):
            raise _Rejected(Sighting.BLURRED, "no part of it is sharp")
        record = Scene.describe(scene, image).record
        self.folder.write_record(record)
        return record

    def _mark_gone(self, sightings: Iterable[Sighting]) -> None:
        gone = [
            Sighting(photo=s.photo, status=Sighting.GONE)
            for s in sightings
            if s.status != Sighting.GONE
        ]
        self.folder.write_page(self.time, gone)


def remove_scenes(catalog: Catalog, scenes: Iterable[str]) -> list[Photo]:
    """Bar these contents from the index, and journal every file that holds them as removed."""
    removed = []
    for scene in scenes:
        catalog.folder.set_removed(scene, True)
        catalog.folder.delete_record(scene)
        removed += [s.photo for s in catalog.holding(scene) if s.status != Sighting.GONE]
    sightings = [
        Sighting(photo=photo, status=Sighting.REMOVED, reason=_REMOVED) for photo in removed
    ]
    catalog.folder.write_page(catalog.folder.next_time(), sightings)
    catalog.catch_up()
    return removed


def _exists(uri: str) -> bool:
    try:
        return files.stat(uri) is not None
    except OSError:
        return False
