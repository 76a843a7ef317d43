"""Telling whether a folder is exactly as its owner left it."""

import json
import os
from collections.abc import Iterable, Set
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from beam_jobs.storage import files

_EDGE_VERSION = version("qdrant-edge-py")


class Seal:
    """A file that lists the size and time of all the others in a folder.

    `open` deletes it before they change and `close` writes it again, so a crash leaves none. It also
    keeps the marks of the loaded `pages`, and counts as absent if the collections' `layout` differs, or
    the version of Edge, which need not read the files of another.
    """

    def __init__(self, folder: Path, layout: object) -> None:
        self._folder, self._file = folder, folder / "seal.json"
        self._layout = repr((_EDGE_VERSION, layout))
        self._stats: dict[str, list[int]] = {}
        self.pages: set[str] = set()
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._file.read_bytes())
            if stored["layout"] == self._layout:
                self.pages, self._stats = set(stored["pages"]), stored["files"]

    @property
    def is_closed(self) -> bool:
        return bool(self._stats)

    def is_intact(self) -> bool:
        try:
            return self.is_closed and self._stats == self._stats_of(self._stats)
        except OSError:
            return False

    def open(self) -> None:
        self._stats = {}
        self._file.unlink(missing_ok=True)

    def close(self, pages: Set[str]) -> None:
        paths = (path for path in self._folder.glob("*/**/*") if path.is_file())
        self._stats = self._stats_of(path.relative_to(self._folder).as_posix() for path in paths)
        stored = {"layout": self._layout, "pages": sorted(pages), "files": self._stats}
        with suppress(OSError):  # on a full disk, the folder can still be read until it is closed
            files.write(str(self._file), json.dumps(stored).encode())

    def _stats_of(self, names: Iterable[str]) -> dict[str, list[int]]:
        # This runs several times a query, and making a `Path` takes longer than the system call.
        prefix = f"{self._folder}/"
        found = {name: os.stat(prefix + name) for name in names}  # noqa: PTH116
        return {name: [stat.st_size, stat.st_mtime_ns] for name, stat in found.items()}
