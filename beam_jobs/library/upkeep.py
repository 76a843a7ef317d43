"""Looking after an index: its status, taking photos out, and filling other stores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from beam_jobs.library import stores
from beam_jobs.library.catalog import Catalog, current_catalog
from beam_jobs.library.collections import SCENES, load_pages
from beam_jobs.library.folder import IndexFolder, server_url
from beam_jobs.library.update import remove_scenes
from beam_jobs.qdrant.store import QdrantUnavailableError
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, find_photos, read_photo, uri_of
from schemas.index_pb2 import Photo, Sighting
from sr_engine.errors import UsageError

_COUNTED = ("indexed", "duplicate", "blurred", "unreadable", "removed", "result")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status:
    format_version: int
    name: str
    qdrant: str
    """The server's URL, or empty for the embedded store."""
    counts: dict[str, int]
    record_bytes: int
    cache_bytes: int
    rejected: list[Sighting]


def status(index: files.Location) -> Status:
    """What an index holds. This needs neither Qdrant nor the photos."""
    folder = IndexFolder.open(index)
    with current_catalog(folder) as catalog:
        counts = catalog.counts()
        return Status(
            folder.manifest.format_version,
            folder.manifest.name,
            folder.manifest.qdrant,
            {kind: counts.get(kind, 0) for kind in _COUNTED},
            sum(files.disk_usage(files.join(folder.uri, part)) for part in ("scenes", "journal")),
            files.disk_usage(str(stores.cache_folder(folder))),
            list(catalog.rejected()),
        )


def load(index: files.Location, qdrant: files.Location) -> int:
    """Fill a Qdrant server, or a folder in qdrant-client's local mode. Returns its count of scenes."""
    folder = IndexFolder.open(index)
    location = (
        server_url(str(qdrant)) if files.is_remote(str(qdrant)) else files.require_folder(qdrant)
    )
    with (
        current_catalog(folder) as catalog,
        stores.client_store(folder, location, create=True) as store,
    ):
        folder.note_copy(location)
        load_pages(store, catalog)
        return store.count(SCENES)


def remove(photos: Sequence[files.Location], index: files.Location) -> list[Photo]:
    """Take photos, named by file, folder, glob or id, out of the records and every store.

    The files themselves are left alone. If a store cannot be reached, calling again finishes the job.
    """
    folder = IndexFolder.open(index)
    if not photos:
        raise UsageError("name at least one photo to remove")
    with current_catalog(folder) as catalog:
        catalog.list_records()
        scenes = set[str]()
        for name in photos:
            if not (named := set(_scenes_named(catalog, name))):
                raise UsageError(f"{name} is not in the index; nothing was removed")
            scenes |= named
        removed = remove_scenes(catalog, sorted(scenes))
        _update_stores(catalog)
    return removed


def _scenes_named(catalog: Catalog, name: files.Location) -> Iterator[str]:
    """By id, by indexed path (the file may have been deleted since), or by the content of any copy."""
    uri = files.absolute(name)
    known = filter(None, [*catalog.holding(str(name)), catalog.at(uri), *catalog.under(uri)])
    yield from (s.photo.id for s in known if s.photo.id and s.status != Sighting.GONE)
    for photo in find_photos([uri]):
        seen = catalog.at(uri_of(photo))
        scene = (
            seen.photo.id
            if seen and seen.status != Sighting.GONE
            else content_id(read_photo(photo))
        )
        if scene and (catalog.has_record(scene) or any(catalog.holding(scene))):
            yield scene


def _update_stores(catalog: Catalog) -> None:
    folder = catalog.folder
    for store in stores.idle_slots(folder):
        load_pages(store, catalog)
    locations = [folder.manifest.qdrant] if folder.manifest.qdrant else []
    for copy in folder.copies():
        if copy.filled_from == folder.uri and (
            files.is_remote(copy.location) or Path(copy.location).exists()
        ):
            locations.append(copy.location)
        elif copy.location not in locations:
            logger.warning(
                "%s may still hold these photos; `scenesr load` updates it.", copy.location
            )
    missed = []
    for location in dict.fromkeys(locations):
        try:
            with stores.client_store(folder, location, create=False) as store:
                load_pages(store, catalog)
        except stores.MissingCollectionsError:
            continue
        except QdrantUnavailableError as error:
            missed.append(str(error))
    if missed:
        raise QdrantUnavailableError(
            f"removed, except from {'; '.join(missed)}. Run this again, or forget a store that is "
            "gone for good by deleting its file in the index's copies/"
        )
