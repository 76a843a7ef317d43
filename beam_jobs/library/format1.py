"""Reading an index of format 1, which kept a journal of every run in place of a catalog."""

import logging
import re
import zlib
from collections import defaultdict

from google.protobuf.message import DecodeError

from beam_jobs.library.entries import page_of, place_of, scrub
from beam_jobs.library.features import PREVIEW, version_of
from beam_jobs.storage import files
from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import CatalogPage, JournalPage, Manifest, Photo, Sighting

# What the features were in the release that wrote format 1. These never change.
_RELEASED_SETTINGS = "968da14f"
_RELEASED_VERSIONS = {
    "preview": "0bfa1795",
    "colour": "72390d45",
    "tiny": "eecbe53c",
    "gist": "cfb5d151",
    "textons": "545449cc",
    "layout": "818e2e2b",
    "surface_colour": "19eadeba",
    "surface_textons": "fdb219ea",
    "segments": "fb437c3d",
    "keypoints": "b21b308d",
    "words": "e61e430c",
}
_RELEASED_STAMP = "e678223c"
_JOURNAL_NAME = re.compile(r"\d{20}-[0-9a-f]{12}")
_REMOVED_THEN_GONE = (Sighting.REMOVED, Sighting.GONE)

logger = logging.getLogger(__name__)


def record_versions(manifest: Manifest) -> dict[str, str]:
    """The versions of the features in a record that states none."""
    return _RELEASED_VERSIONS if _is_released(manifest) else {PREVIEW: _RELEASED_VERSIONS[PREVIEW]}


def point_stamp(manifest: Manifest) -> str:
    """The stamp of a point in Qdrant that states none."""
    return _RELEASED_STAMP if _is_released(manifest) else ""


def journal_names(index: str) -> list[str]:
    """Oldest first."""
    return list(filter(_JOURNAL_NAME.fullmatch, files.names(files.join(index, "journal"))))


def time_of(name: str) -> int | None:
    """When a page of the journal was written, if this is the name of one."""
    return _time(name) if _JOURNAL_NAME.fullmatch(name) else None


def fold_journal(index: str, names: list[str]) -> dict[str, CatalogPage]:
    """The catalog that a journal amounts to. A longer journal gives its pages a greater version."""
    latest: dict[str, Sighting] = {}
    for name in names:
        for sighting in _read_journal(index, name):
            sighting.place, sighting.run = place_of(uri_of(sighting.photo)), _time(name)
            before = latest.get(sighting.place)
            # Deleting its file does not undo a photo's removal.
            if not (before and (before.status, sighting.status) == _REMOVED_THEN_GONE):
                latest[sighting.place] = sighting
    version = _time(names[-1]) + len(names) if names else 0
    pages: dict[str, CatalogPage] = defaultdict(lambda: CatalogPage(version=version))
    banned = set(files.names(files.join(index, "removed")))
    for sighting in sorted(latest.values(), key=lambda s: (s.run, uri_of(s.photo))):
        if sighting.status != Sighting.GONE:
            if sighting.status == Sighting.REMOVED or sighting.photo.id in banned:
                scrub(sighting)
            sighting.DiscardUnknownFields()
            pages[page_of(sighting)].files.append(sighting)
    return dict(pages)


def damaged_journal(index: str) -> list[str]:
    return [f"journal/{name}" for name in journal_names(index) if _sightings(index, name) is None]


def removed_photos(index: str, names: list[str]) -> dict[str, list[Photo]]:
    """By banned id, the files that the journal has seen with that content."""
    banned = set(files.names(files.join(index, "removed")))
    photos = defaultdict[str, dict[str, Photo]](dict)
    for name in names:
        for sighting in _sightings(index, name) or ():
            if sighting.photo.id in banned:
                photos[sighting.photo.id][uri_of(sighting.photo)] = sighting.photo
    return {scene: list(found.values()) for scene, found in photos.items()}


def delete_journal(index: str) -> None:
    folder = files.join(index, "journal")
    files.clear_drafts(folder)
    files.concurrently(files.delete, [files.join(folder, name) for name in journal_names(index)])


def _time(name: str) -> int:
    return int(name.partition("-")[0])


def _read_journal(index: str, name: str) -> list[Sighting]:
    if (sightings := _sightings(index, name)) is None:
        logger.warning("journal/%s is damaged; run `scenesr index` on all the photos again.", name)
    return sightings or []


def _sightings(index: str, name: str) -> list[Sighting] | None:
    """`None` if the page is damaged."""
    data = files.read_versioned(files.join(index, "journal", name)).data
    if data is None:  # another command has just finished the migration
        return []
    try:
        return list(JournalPage.FromString(zlib.decompress(data)).sightings)
    except zlib.error, DecodeError:
        return None


def _is_released(manifest: Manifest) -> bool:
    return version_of(1, sorted(manifest.descriptors.items())) == _RELEASED_SETTINGS
