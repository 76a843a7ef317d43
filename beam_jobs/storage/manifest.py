"""A crawl's manifest: JSON lines that say what became of each URL, and whom to credit."""

import json
import re
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from google.protobuf import json_format

from beam_jobs.storage import files
from schemas.crawl_pb2 import Download
from schemas.index_pb2 import Credit
from schemas.json import to_json
from sr_engine.errors import ScenesrError

_CRAWLED = re.compile(r"(.*)/(photos/[0-9a-f]{2}/[0-9a-f]{32}\.\w+)")


def write_page(folder: str, downloads: Sequence[Download], run: int) -> None:
    if downloads:
        name = f"{run:020d}-{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.jsonl"
        lines = "".join(f"{to_json(download)}\n" for download in downloads)
        files.write(files.join(folder, "manifest", name), lines.encode())


def note_pause(folder: str, host: str, until: float) -> None:
    """Remember, for later rounds and runs, how long a host asked to be left alone."""
    files.write(files.join(folder, "pauses", quote(host)), str(until).encode())


def pauses(folder: str) -> dict[str, float]:
    place = files.join(folder, "pauses")
    return {
        unquote(name): float(files.read(files.join(place, name))) for name in files.names(place)
    }


def photo_path(photo_id: str, extension: str) -> str:
    return f"photos/{photo_id[:2]}/{photo_id}.{extension}"


class Manifest:
    """The last line for each URL, in a temporary SQLite file."""

    def __init__(self, folder: str) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE lines (url TEXT PRIMARY KEY, status, path, run INT, line)")
        for name in files.names(files.join(folder, "manifest")):
            try:
                lines = files.read(files.join(folder, "manifest", name)).splitlines()
                rows = [
                    (d["url"], d["status"], d["path"], int(name[:20]), line)
                    for line in lines
                    for d in [json.loads(line)]
                ]
            except (ValueError, KeyError):
                raise ScenesrError(
                    f"manifest/{name} is damaged; delete it and crawl again"
                ) from None
            self._db.executemany("REPLACE INTO lines VALUES (?, ?, ?, ?, ?)", rows)
        self._db.execute("CREATE INDEX by_path ON lines (path, status)")

    def at(self, url: str) -> Download | None:
        return next(self._lines("url = ?", url), None)

    def credit(self, path: str) -> Credit | None:
        return next((d.credit for d in self._lines("path = ? AND status = 'ok'", path)), None)

    def repeats(self) -> Iterator[Download]:
        """Lines marked ok whose photo an earlier line has too."""
        first = "SELECT min(rowid) FROM lines WHERE status = 'ok' GROUP BY path"
        return self._lines(f"status = 'ok' AND rowid NOT IN ({first})")

    def counts(self, run: int) -> dict[str, int]:
        return dict(
            self._db.execute("SELECT status, count(*) FROM lines WHERE run = ? GROUP BY 1", (run,))
        )

    def close(self) -> None:
        self._db.close()

    def _lines(self, condition: str, *values: str) -> Iterator[Download]:
        rows = self._db.execute(f"SELECT line FROM lines WHERE {condition}", values)
        return (json_format.Parse(row[0], Download(), True) for row in rows)


class CrawlCredits:
    """Finds the credit of any photo that lies where a crawl put it."""

    def __init__(self) -> None:
        self._manifests: dict[str, Manifest] = {}

    def of(self, uri: str) -> Credit | None:
        if not (place := _CRAWLED.fullmatch(uri)):
            return None
        if place[1] not in self._manifests:
            self._manifests[place[1]] = Manifest(place[1])
        return self._manifests[place[1]].credit(place[2])

    def close(self) -> None:
        for manifest in self._manifests.values():
            manifest.close()
