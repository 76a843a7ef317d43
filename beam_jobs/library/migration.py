"""Turning an index of format 1 into format 2. Records stay as they are.

The journal is the truth until there is a head and the manifest states format 2, so a migration can
be killed at any point.
"""

from beam_jobs.library import format1, stores
from beam_jobs.library.bans import Bans, look_of_files
from beam_jobs.library.catalog import Catalog, summarise
from beam_jobs.library.folder import FORMAT_VERSION, DamagedIndexError, IndexFolder
from beam_jobs.storage import files
from schemas.index_pb2 import CatalogPage, Manifest, Sighting


def migrated(folder: IndexFolder, *, despite_damage: bool = False) -> IndexFolder:
    """The index in today's format, ready to be written to.

    Only `index` may go on despite a damaged journal, since it finds the lost photos again.
    """
    if folder.needs_migration():
        if not despite_damage and (damaged := format1.damaged_journal(folder.uri)):
            raise DamagedIndexError(
                f"{damaged[0]} is damaged; run `scenesr index` on all of the library's folders first"
            )
        stores.reclaim_slots(folder)  # format 1's cache holds removed photos' paths and credits
        pages = format1.fold_journal(folder.uri, format1.journal_names(folder.uri))
        # If another command got there first, part of the journal may have been missing.
        if IndexFolder.open(folder.uri).needs_migration():
            _store_catalog(folder, pages)
        folder = folder.with_manifest(Manifest(format_version=FORMAT_VERSION))
    format1.delete_journal(folder.uri)
    return folder


def _store_catalog(folder: IndexFolder, pages: dict[str, CatalogPage]) -> None:
    catalog = Catalog(folder)
    _carry_over_bans(folder, pages)
    version = max((page.version for page in pages.values()), default=0)
    # A migration that was killed may have left pages that the journal has since emptied.
    pages = {name: CatalogPage(version=version) for name in catalog.page_names()} | pages

    def store(name: str) -> None:
        while (old := catalog.read(name)).is_damaged or old.content.version < version:
            if catalog.write(old, pages[name]):
                return

    files.concurrently(store, pages)
    stamp = format1.point_stamp(folder.manifest)
    catalog.commit({name: summarise(page, stamp) for name, page in pages.items()})


def _carry_over_bans(folder: IndexFolder, pages: dict[str, CatalogPage]) -> None:
    """Format 1 banned only contents, and kept no look, so that is taken from the files."""
    bans = Bans(folder)
    removed = format1.removed_photos(folder.uri, format1.journal_names(folder.uri))
    looks = dict(zip(removed, files.concurrently(look_of_files, removed.values()), strict=True))
    entries = (entry for page in pages.values() for entry in page.files)
    looks |= {e.place: looks.get(e.photo.id, 0) for e in entries if e.status == Sighting.REMOVED}
    files.concurrently(lambda key: bans.carry_over(key, looks[key]), looks)
    bans.add({})  # has running commands list the markers again
