"""The journal, folded into the present state of every file."""

import sqlite3
from collections.abc import Iterator

from beam_jobs.library.folder import IndexFolder
from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import Photo, Sighting

_SCHEMA = f"""
CREATE TABLE files (uri TEXT PRIMARY KEY, id TEXT, status INT, time INT, sighting BLOB);
CREATE INDEX by_scene ON files (id, time, uri);
CREATE VIEW live AS SELECT * FROM files WHERE status = {Sighting.INDEXED};
-- Of the files with one content, the first seen stands for the scene.
CREATE VIEW states AS SELECT *, status = {Sighting.INDEXED} AND EXISTS (
    SELECT 1 FROM live WHERE live.id = files.id AND (live.time, live.uri) < (files.time, files.uri)
) AS duplicate FROM files;
"""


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
                self._db.executemany(
                    "INSERT INTO files VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                    "id = excluded.id, status = excluded.status, time = excluded.time, "
                    "sighting = excluded.sighting WHERE excluded.time >= time",
                    (
                        (uri_of(s.photo), s.photo.id, s.status, page.time, s.SerializeToString())
                        for s in page.sightings
                    ),
                )
                self._folded.add(name)
        return pages

    def at(self, uri: str) -> Sighting | None:
        return next(self._sightings("files WHERE uri = ?", uri), None)

    def photo(self, scene: str) -> Photo | None:
        """The file that stands for a scene, if the scene is in the library."""
        found = next(self._sightings("live WHERE id = ? ORDER BY time, uri LIMIT 1", scene), None)
        return found.photo if found else None

    def rejected(self, *, since: int = 0) -> Iterator[Sighting]:
        statuses = Sighting.BLURRED, Sighting.UNREADABLE
        return self._sightings(
            "files WHERE status IN (?, ?) AND time >= ? ORDER BY uri", *statuses, since
        )

    def counts(self, *, since: int = 0) -> dict[str, int]:
        """How many files are indexed, duplicate, blurred and so on."""
        rows = self._db.execute(
            "SELECT status, duplicate, count(*) FROM states WHERE time >= ? GROUP BY 1, 2", (since,)
        )
        return {"duplicate" if dup else Sighting.Status.Name(s).lower(): n for s, dup, n in rows}

    def close(self) -> None:
        self._db.close()

    def _sightings(self, source: str, *values: str | int) -> Iterator[Sighting]:
        rows = self._db.execute(f"SELECT sighting FROM {source}", values)
        return (Sighting.FromString(row[0]) for row in rows)
