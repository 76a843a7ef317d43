"""The journal, folded into the present state of every file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from beam_jobs.library.folder import IndexFolder
from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import Photo, Sighting

_SCHEMA = f"""
CREATE TABLE files (uri TEXT PRIMARY KEY, id TEXT, status INT, time INT, reason TEXT, sighting BLOB);
CREATE INDEX by_scene ON files (id, time, uri);
CREATE TABLE mentioned (id TEXT PRIMARY KEY);
CREATE TABLE records (id TEXT PRIMARY KEY);
CREATE TABLE listed (uri TEXT PRIMARY KEY);
CREATE VIEW live AS SELECT * FROM files WHERE status = {Sighting.INDEXED};
"""
# Of the files with one content, the first seen stands for the scene.
_IS_DUPLICATE = """EXISTS (
    SELECT 1 FROM live WHERE live.id = files.id AND (live.time, live.uri) < (files.time, files.uri)
)"""
_WAS_ELSEWHERE = f"""EXISTS (
    SELECT 1 FROM files old WHERE old.id = files.id AND old.status = {Sighting.GONE} AND old.time >= :since
)"""
_IS_ELSEWHERE = "EXISTS (SELECT 1 FROM live WHERE live.id = files.id AND live.time >= :since)"
_UNDER = "uri > :folder || '/' AND uri < :folder || '0'"  # '0' follows '/'


class Catalog:
    """Held in a temporary SQLite file, so that memory stays flat. Use it from one thread at a time."""

    def __init__(self, folder: IndexFolder) -> None:
        self.folder = folder
        self._folded: set[str] = set()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def catch_up(self) -> list[str]:
        """Fold in any new pages, and return the names of all."""
        pages = self.folder.pages()
        for name in pages:
            if name not in self._folded:
                page = self.folder.read_page(name)
                rows = [
                    (
                        uri_of(s.photo),
                        s.photo.id,
                        s.status,
                        page.time,
                        s.reason,
                        s.SerializeToString(),
                    )
                    for s in page.sightings
                ]
                self._db.executemany(
                    "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (uri) DO UPDATE SET "
                    "id = excluded.id, status = excluded.status, time = excluded.time, "
                    "reason = excluded.reason, sighting = excluded.sighting WHERE excluded.time >= time",
                    rows,
                )
                self._db.executemany(
                    "INSERT OR IGNORE INTO mentioned VALUES (?)", (r[1:2] for r in rows)
                )
                self._folded.add(name)
        return pages

    def at(self, uri: str) -> Sighting | None:
        return next(self._files("uri = :uri", uri=uri), None)

    def under(self, folder: str) -> Iterator[Sighting]:
        return self._files(_UNDER, folder=folder.rstrip("/"))

    def holding(self, scene: str) -> Iterator[Sighting]:
        """The files with this content, first seen first."""
        return self._files("id = :scene ORDER BY time, uri", scene=scene)

    def photo(self, scene: str) -> Photo | None:
        """The file that stands for a scene, if the scene is in the library."""
        return next((s.photo for s in self.holding(scene) if s.status == Sighting.INDEXED), None)

    def roots(self) -> set[str]:
        return {sighting.photo.root for sighting in self._files(f"status = {Sighting.INDEXED}")}

    def rejected(self, *, since: int = 0) -> Iterator[Sighting]:
        """The files that were left out, in whole or in part."""
        return self._files("reason != '' AND time >= :since ORDER BY uri", since=since)

    def older_copies(self, *, since: int) -> Iterator[Sighting]:
        """Files seen before a time whose content has turned up at another path since."""
        return self._files(
            f"status = {Sighting.INDEXED} AND time < :since AND {_IS_ELSEWHERE}", since=since
        )

    def counts(self, *, since: int = 0) -> dict[str, int]:
        """How many files are indexed, duplicate, moved, blurred and so on."""
        rows = self._db.execute(
            f"""SELECT status, CASE
                WHEN status = {Sighting.INDEXED} AND {_IS_DUPLICATE} THEN 'duplicate'
                WHEN status = {Sighting.INDEXED} AND :since AND {_WAS_ELSEWHERE} THEN 'moved'
            END, count(*) FROM files
            WHERE time >= :since AND NOT (status = {Sighting.GONE} AND {_IS_ELSEWHERE}) GROUP BY 1, 2""",
            {"since": since},
        )
        return {kind or Sighting.Status.Name(status).lower(): count for status, kind, count in rows}

    def note_listed(self, uri: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO listed VALUES (?)", (uri,))

    def unlisted_under(self, folder: str) -> Iterator[Sighting]:
        return self._files(f"{_UNDER} AND uri NOT IN listed", folder=folder.rstrip("/"))

    def list_records(self) -> None:
        """Look once at which records exist, for `has_record` and `unused_records`."""
        self._db.executemany(
            "INSERT OR IGNORE INTO records VALUES (?)", zip(self.folder.record_ids())
        )

    def has_record(self, scene: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM records WHERE id = ?", (scene,)).fetchone())

    def unused_records(self) -> Iterator[str]:
        """Those that no file needs any more. Ones that the journal never names are work in progress."""
        unused = "SELECT id FROM records WHERE id IN mentioned AND id NOT IN (SELECT id FROM live)"
        return (row[0] for row in self._db.execute(unused))

    def close(self) -> None:
        self._db.close()

    def _files(self, condition: str, **values: str | int) -> Iterator[Sighting]:
        rows = self._db.execute(f"SELECT sighting FROM files WHERE {condition}", values)
        return (Sighting.FromString(row[0]) for row in rows)


@contextmanager
def current_catalog(folder: IndexFolder) -> Iterator[Catalog]:
    with closing(Catalog(folder)) as catalog:
        catalog.catch_up()
        yield catalog
