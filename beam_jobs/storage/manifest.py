"""A crawl's manifest: JSON lines that say what became of each URL, and whom to credit."""

import re
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote, unquote

from google.protobuf import json_format

from beam_jobs.storage import files
from schemas.crawl_pb2 import Download
from schemas.index_pb2 import Credit
from schemas.json import to_json
from sr_engine.errors import ScenesrError

_CRAWLED = re.compile(r"(.*)[/\\]photos[/\\][0-9a-f]{2}[/\\][0-9a-f]{32}\.\w+")
_TIME_DIGITS = 20  # a page's name starts with its run's time, padded so that names sort by it
_PAGE_LINES, _PAGE_SECONDS = 5000, 3
_PAGE_ENDING = ".v2.jsonl"  # the pages of format 1 hold the same fields, and end in .jsonl alone


def write_page(folder: str, downloads: Sequence[Download], run: int) -> None:
    if downloads:
        times = f"{run:0{_TIME_DIGITS}d}-{time.time_ns():0{_TIME_DIGITS}d}"
        name = f"{times}-{uuid.uuid4().hex[:8]}{_PAGE_ENDING}"
        lines = "".join(to_json(download, without="visit") + "\n" for download in downloads)
        files.write(files.join(folder, "manifest", name), lines.encode())


class PageWriter:
    """Gathers lines into pages, and writes one every few seconds so that a crash loses little."""

    def __init__(self, folder: str, run: int) -> None:
        self._folder, self._run = folder, run
        self._lines: list[Download] = []
        self._flushed = time.monotonic()

    def add(self, line: Download) -> None:
        self._lines.append(line)
        if len(self._lines) >= _PAGE_LINES or time.monotonic() - self._flushed > _PAGE_SECONDS:
            self.flush()

    def flush(self) -> None:
        lines, self._lines, self._flushed = self._lines, [], time.monotonic()
        write_page(self._folder, lines, self._run)


def page_names(folder: str) -> list[str]:
    """Oldest first."""
    return files.names(files.join(folder, "manifest"))


def read_page(folder: str, name: str) -> list[Download]:
    lines = files.read(files.join(folder, "manifest", name)).splitlines()
    try:
        _run_of(name)  # which raises for a file that no crawl wrote
        return [json_format.Parse(line, Download(), ignore_unknown_fields=True) for line in lines]
    except ValueError, json_format.ParseError:
        raise ScenesrError(f"manifest/{name} is damaged; delete it and crawl again") from None


def crawl_of(uri: str) -> str | None:
    """The crawl's folder, if a photo lies where a crawl would have put it."""
    return place[1] if (place := _CRAWLED.fullmatch(uri)) else None


def credit_among(lines: Iterable[Download]) -> Credit | None:
    """A photo's credit, from the lines that name its path, oldest first."""
    latest = {line.url: line for line in lines}
    return next((line.credit for line in latest.values() if line.status == "ok"), None)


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


def _run_of(page_name: str) -> int:
    return int(page_name[:_TIME_DIGITS])


class Manifest:
    """The last line for each URL, in a temporary SQLite file."""

    def __init__(self, folder: str) -> None:
        self._db = sqlite3.connect("")
        self._db.execute(
            "CREATE TABLE lines (url TEXT PRIMARY KEY, status, path, run INT, format INT, line)"
        )
        for name in page_names(folder):
            version = 2 if name.endswith(_PAGE_ENDING) else 1
            rows = [
                (line.url, line.status, line.path, _run_of(name), version, line.SerializeToString())
                for line in read_page(folder, name)
            ]
            self._db.executemany("REPLACE INTO lines VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._db.execute("CREATE INDEX by_path ON lines (path, status)")

    def at(self, url: str) -> Download | None:
        return next(self._lines("url = ?", url), None)

    def is_of_format_1(self, url: str) -> bool:
        return next(self._lines("url = ? AND format = 1", url), None) is not None

    def repeats(self) -> Iterator[Download]:
        """The lines with the status ok whose file an earlier such line already names."""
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
        return (Download.FromString(row[0]) for row in rows)
