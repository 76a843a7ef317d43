"""The catalog: which file holds which scene, in up to 256 pages, and a head that lists their versions.

A page is replaced whole, by compare and swap, so commands need no lock and there is no history.
"""

import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from beam_jobs.library import format1
from beam_jobs.library.entries import is_page_name, place_of, scenes_of
from beam_jobs.library.folder import DamagedIndexError, IndexFolder, inflate
from beam_jobs.storage import files
from beam_jobs.storage.backend import Stat
from beam_jobs.storage.photos import is_untouched, uri_of
from schemas.index_pb2 import CatalogPage, Head, PageSummary, Sighting

_PAGES_AT_ONCE = 16


@dataclass(frozen=True)
class Page:
    name: str
    content: CatalogPage
    tag: str | None = None
    """Of the stored file, for `Catalog.replace`."""
    is_damaged: bool = False
    """If so, the content is what could be recovered from the records."""


class Catalog:
    def __init__(self, folder: IndexFolder) -> None:
        self.folder = folder

    def head(self) -> Head:
        """One small read, unless the head is damaged and has to be made from the pages."""
        if (head := self.stored_head()) is not None:
            return head
        return Head(pages={page.name: summarise(page.content, "") for page in self.pages()})

    def stored_head(self) -> Head | None:
        return inflate(Head, files.read_versioned(self.folder.at("head")).data)

    def commit(self, summaries: Mapping[str, PageSummary]) -> Head:
        """Tell readers of new versions of pages. Commits may come in any order."""
        while True:
            data, tag = files.read_versioned(self.folder.at("head"))
            head = inflate(Head, data)
            head = self.head() if head is None else head
            for name, summary in summaries.items():
                if summary.version >= head.pages[name].version:
                    head.pages[name].CopyFrom(summary)
            new = zlib.compress(head.SerializeToString(deterministic=True))
            if new == data or files.write_if_unchanged(self.folder.at("head"), new, tag):
                return head

    def page_names(self) -> list[str]:
        """All that may hold anything, including what a killed run left."""
        stored = filter(is_page_name, files.names(self.folder.at("catalog")))
        return sorted({*stored, *self.folder.record_pages(), *(self.stored_head() or Head()).pages})

    def pages(self) -> Iterator[Page]:
        return self._for_each_page(self.read)

    def pages_and_records(self) -> Iterator[tuple[Page, dict[str, Stat]]]:
        """Each page, and the records that are stored under its name, used or not."""
        return self._for_each_page(lambda name: (self.read(name), self.folder.record_stats(name)))

    def read(self, name: str) -> Page:
        data, tag = files.read_versioned(self.folder.at("catalog", name))
        if (content := inflate(CatalogPage, data)) is not None:
            return Page(name, content, tag)
        committed = (self.stored_head() or Head()).pages.get(name, PageSummary()).version
        if data is None and not committed:
            return Page(name, CatalogPage())
        recovered = CatalogPage(version=committed, files=self._recover(name))
        return Page(name, recovered, tag, is_damaged=True)

    def replace(self, old: Page, content: CatalogPage) -> bool:
        """Store a page under a new version, unless another command has changed it since it was read."""
        content.version = max(time.time_ns(), old.content.version + 1)
        return self.write(old, content)

    def write(self, old: Page, content: CatalogPage) -> bool:
        data = zlib.compress(content.SerializeToString())
        return files.write_if_unchanged(self.folder.at("catalog", old.name), data, old.tag)

    def _for_each_page[Answer](self, read: Callable[[str], Answer]) -> Iterator[Answer]:
        names = self.page_names()
        for start in range(0, len(names), _PAGES_AT_ONCE):
            yield from files.concurrently(read, names[start : start + _PAGES_AT_ONCE])

    def _recover(self, name: str) -> Iterator[Sighting]:
        for scene in sorted(self.folder.record_stats(name)):
            with suppress(DamagedIndexError):
                record = self.folder.read_record(scene)
                if (origin := record.origin).path and is_untouched(origin):
                    place = place_of(uri_of(origin))
                    yield Sighting(
                        photo=origin, status=Sighting.INDEXED, place=place, reading=record.reading
                    )


class JournalCatalog(Catalog):
    """Reads an index of format 1 as if it had been migrated, and follows it once it has been."""

    def __init__(self, folder: IndexFolder) -> None:
        super().__init__(folder)
        self._journal: list[str] = []
        self._folded: dict[str, CatalogPage] | None = {}
        self._folding = threading.Lock()
        self.stored_head()

    def stored_head(self) -> Head | None:
        with self._folding:
            if self._folded is not None:
                if (journal := format1.journal_names(self.folder.uri)) != self._journal:
                    self._folded = format1.fold_journal(self.folder.uri, journal)
                    self._journal = journal
                # Asked last, because a migration deletes the journal only after it has said so.
                if IndexFolder.open(self.folder.uri).needs_migration():
                    stamp = format1.point_stamp(self.folder.manifest)
                    return Head(pages={n: summarise(p, stamp) for n, p in self._folded.items()})
                self._folded = None
        return super().stored_head()

    def read(self, name: str) -> Page:
        if (folded := self._folded) is None:
            return super().read(name)
        return Page(name, folded.get(name, CatalogPage()))


def open_catalog(folder: IndexFolder) -> Catalog:
    """For reading. Commands that write migrate the index first."""
    return JournalCatalog(folder) if folder.needs_migration() else Catalog(folder)


def summarise(page: CatalogPage, stamp: str) -> PageSummary:
    roots = (photo.root for photos in scenes_of(page).values() for photo in photos)
    local_root = next((root for root in roots if not files.is_remote(root)), "")
    return PageSummary(version=page.version, features=stamp, local_root=local_root)
