"""The catalog's entries: one `Sighting` for each file, on the page that its id begins with."""

from collections.abc import Iterable

from beam_jobs.storage.photos import content_id
from schemas.index_pb2 import CatalogPage, Photo, Sighting

_PAGE_DIGITS = 2


def place_of(uri: str) -> str:
    """A hash that stands for a location, and does not give it away."""
    return content_id(b"place:" + uri.encode(errors="surrogateescape"))


def page_name(scene: str) -> str:
    return scene[:_PAGE_DIGITS]


def is_page_name(name: str) -> bool:
    return len(name) == _PAGE_DIGITS and set(name) <= set("0123456789abcdef")


def page_of(entry: Sighting) -> str:
    return page_name(entry.photo.id or entry.place)


def scenes_of(page: CatalogPage) -> dict[str, list[Photo]]:
    """The files of each scene that is in the library. The first stands for the scene."""
    scenes: dict[str, list[Photo]] = {}
    for entry in page.files:
        if entry.status == Sighting.INDEXED:
            scenes.setdefault(entry.photo.id, []).append(entry.photo)
    return scenes


def kinds_of(entries: Iterable[Sighting]) -> dict[str, str]:
    """By place, what each of a page's files counts as: indexed, duplicate, blurred and so on."""
    kinds, seen = {}, set()
    for entry in entries:
        kinds[entry.place] = Sighting.Status.Name(entry.status).lower()
        if entry.status == Sighting.INDEXED:
            if entry.photo.id in seen:
                kinds[entry.place] = "duplicate"
            seen.add(entry.photo.id)
    return kinds


def scrub(entry: Sighting) -> None:
    """Mark a file as removed, and keep only what it takes to know it again."""
    photo = entry.photo
    bare = Photo(id=photo.id, size=photo.size, modified=photo.modified)
    entry.CopyFrom(Sighting(photo=bare, status=Sighting.REMOVED, place=entry.place, run=entry.run))


def dropped(entry: Sighting, status: Sighting.Status) -> Sighting:
    """The change that takes an entry out of the catalog."""
    return Sighting(photo=Photo(id=entry.photo.id), status=status, place=entry.place, run=entry.run)
