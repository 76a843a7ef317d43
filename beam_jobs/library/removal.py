"""Taking photos out of an index for good."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from beam_jobs.library import stores
from beam_jobs.library.bans import Bans, look_of
from beam_jobs.library.catalog import Catalog, Page
from beam_jobs.library.entries import dropped, page_name, page_of, place_of, scenes_of
from beam_jobs.library.folder import DamagedIndexError, IndexFolder
from beam_jobs.library.loading import catch_up
from beam_jobs.library.migration import migrated
from beam_jobs.library.records import Scene
from beam_jobs.library.settling import settle_page
from beam_jobs.library.update import add_reports
from beam_jobs.qdrant.store import QdrantUnavailableError
from beam_jobs.storage import files
from beam_jobs.storage.listing import Source, Step, finish_step
from beam_jobs.storage.photos import content_id, read_photo, uri_of
from schemas.index_pb2 import Head, Photo, Sighting
from sr_engine.errors import ImageError, UsageError

logger = logging.getLogger(__name__)


def remove(photos: Sequence[files.Location], index: files.Location) -> list[Photo]:
    """Take photos, named by file, folder, glob or id, out of the records and every store.

    The files themselves are left alone. If a store cannot be reached, calling again finishes the job.
    """
    folder = IndexFolder.open(index)
    if not photos:
        raise UsageError("name at least one photo to remove")
    catalog = Catalog(migrated(folder))
    choice = _choose(catalog, [_Name(str(photo)) for photo in photos])
    Bans(folder).add(choice.bans)
    pages = sorted({*_pages_to_clear(catalog, choice), *map(page_of, choice.forgotten)})
    drops = [dropped(entry, Sighting.GONE) for entry in choice.forgotten]
    report = add_reports(
        settle_page(catalog.folder, name, (drop for drop in drops if page_of(drop) == name))
        for name in pages
    )
    for warning in report.warnings:
        logger.warning("Warning: %s.", warning)
    if choice.forgotten:
        logger.warning(
            "%d vanished files have copies elsewhere in the library, and those copies stay.",
            len(choice.forgotten),
        )
    for name in pages:  # a server's vectors are brought up to date by `index` alone
        report.head.pages[name].features = choice.head.pages[name].features
    _update_stores(catalog, catalog.commit(report.head.pages), pages)
    return sorted(choice.photos.values(), key=uri_of)


class _Name:
    """One argument of `remove`, and the files that it names on disk now."""

    def __init__(self, text: str) -> None:
        self.text, self.source = text, Source.of(files.absolute(text))
        self.present = {uri_of(photo): photo for photo in finish_step(Step(self.source))}
        self.is_known = False

    def is_exactly(self, photo: Photo) -> bool:
        return photo.id == self.text or uri_of(photo) == self.source.uri

    def covers(self, photo: Photo) -> bool:
        uri = uri_of(photo)
        is_below = uri.startswith(files.join(self.source.uri, ""))  # a vanished "[old]" is no glob
        return self.is_exactly(photo) or is_below or self.source.covers(uri)


@dataclass
class _Choice:
    head: Head
    bans: dict[str, int] = field(default_factory=dict)
    """The look for each id and place."""
    forgotten: list[Sighting] = field(default_factory=list)
    """Entries that go without a ban."""
    photos: dict[str, Photo] = field(default_factory=dict)


def _choose(catalog: Catalog, names: Sequence[_Name]) -> _Choice:
    """What the names mean. Nothing is changed here."""
    choice, meant = _Choice(catalog.head()), list[Photo]()
    for page in catalog.pages():
        for entry in _entries_and_strays(catalog.folder, page):
            if covering := [name for name in names if name.covers(entry.photo)]:
                for name in covering:
                    name.is_known = True
                if _is_lost_copy(entry.photo, page, names):
                    choice.forgotten.append(entry)
                else:
                    meant.append(entry.photo)
                choice.photos[entry.place] = entry.photo
    for name in names:
        meant += _read_present(catalog, name, choice.photos)
    _ban(catalog, choice, meant)
    # The name itself is banned too, so that it is still known when the command is run again.
    choice.bans = {place_of(f"name:{name.source.uri}"): 0 for name in names} | choice.bans
    return choice


def _entries_and_strays(folder: IndexFolder, page: Page) -> Iterator[Sighting]:
    """A page's files, and those behind the records that a killed or unfinished run has left."""
    yield from (entry for entry in page.content.files if entry.status != Sighting.REMOVED)
    for scene in folder.record_stats(page.name).keys() - scenes_of(page.content).keys():
        with suppress(DamagedIndexError):
            origin = folder.read_record(scene).origin
            origin.id = scene
            yield Sighting(photo=origin, place=place_of(uri_of(origin)))


def _is_lost_copy(photo: Photo, page: Page, names: Sequence[_Name]) -> bool:
    """Whether it vanished with its folder, while the library holds it under a path not named."""
    if any(name.is_exactly(photo) or uri_of(photo) in name.present for name in names):
        return False
    copies = (e.photo for e in page.content.files if e.photo.id == photo.id and e.photo.path)
    return any(not any(name.covers(copy) for name in names) for copy in copies)


def _read_present(catalog: Catalog, name: _Name, known: dict[str, Photo]) -> Iterator[Photo]:
    """The named files that are new or edited, with the ids that they have now."""
    keys = [name.text, place_of(f"name:{name.source.uri}")]
    for uri, photo in name.present.items():
        entry = known.get(place_of(uri))
        if not entry or (entry.size, entry.modified) != (photo.size, photo.modified):
            with suppress(ImageError):
                photo.id = content_id(read_photo(photo))
            keys += [photo.id, place_of(uri)]
            yield photo
    has_record = (
        files.stat(catalog.folder.record_uri(p.id)) for p in name.present.values() if p.id
    )
    keys.append(place_of(name.source.uri))
    if not (name.is_known or Bans(catalog.folder).among(keys) or any(has_record)):
        raise UsageError(f"{name.text} is not in the index; nothing was removed")


def _ban(catalog: Catalog, choice: _Choice, meant: Sequence[Photo]) -> None:
    """Choose to ban these contents and paths, and the path of every copy."""
    scenes = sorted({photo.id for photo in meant} - {""})
    looks = files.concurrently(lambda scene: _look(catalog.folder, scene), scenes)
    choice.bans = dict(zip(scenes, looks, strict=True))
    copies = [
        entry
        for name in sorted(set(map(page_name, scenes)))
        for entry in catalog.read(name).content.files
        if entry.photo.id in choice.bans and entry.photo.path
    ]
    choice.photos |= {entry.place: entry.photo for entry in copies}
    for photo in (*meant, *(entry.photo for entry in copies)):
        place = place_of(uri_of(photo))
        choice.bans[place] = choice.bans.get(place) or choice.bans.get(photo.id, 0)


def _look(folder: IndexFolder, scene: str) -> int:
    try:
        return look_of(Scene(folder.read_record(scene)).preview())
    except DamagedIndexError:
        return 0


def _pages_to_clear(catalog: Catalog, choice: _Choice) -> Iterator[str]:
    """Looked for once the bans are stored, since a run may have added to the index meanwhile."""
    folder = catalog.folder
    for part in ("", "catalog"):
        files.clear_drafts(folder.at(part))
    for page in catalog.pages():
        files.clear_drafts(folder.at("scenes", page.name))
        keys = {key for entry in page.content.files for key in (entry.photo.id, entry.place)}
        has_strays = folder.record_stats(page.name).keys() - scenes_of(page.content).keys()
        is_uncommitted = page.content.version != choice.head.pages[page.name].version
        if keys & choice.bans.keys() or has_strays or is_uncommitted or page.is_damaged:
            yield page.name


def _update_stores(catalog: Catalog, head: Head, pages: Sequence[str]) -> None:
    """Cache slots hold nothing readable, and catch up before their next query."""
    folder = IndexFolder.open(catalog.folder.uri)
    stores.reclaim_slots(folder)
    copies, damaged = folder.copies()
    missed = [f"the store that the damaged {name} stood for" for name in damaged]
    locations = [folder.manifest.qdrant] if folder.manifest.qdrant else []
    for copy in copies:
        is_there = files.is_remote(copy.location) or Path(copy.location).exists()
        if copy.filled_from == folder.uri and is_there:
            locations.append(copy.location)
        elif copy.location not in locations:
            logger.warning(
                "%s may still hold these photos; `scenesr load` updates it.", copy.location
            )
    for location in dict.fromkeys(locations):
        try:
            with stores.client_store(folder, location) as store:
                catch_up(store, catalog, head, also=pages)
        except stores.MissingCollectionsError:
            continue
        except QdrantUnavailableError as error:
            missed.append(str(error))
    if missed:
        raise QdrantUnavailableError(
            f"removed, except from {'; '.join(missed)}. Run `scenesr load` for that store, or "
            "forget one that is gone for good by deleting its file in the index's copies/"
        )
