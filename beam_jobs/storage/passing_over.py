"""What a listing leaves out: other programs' housekeeping, what the user excludes, and other types."""

import json
import os
import posixpath
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from beam_jobs.storage import files
from beam_jobs.storage.disk import as_text
from sr_engine.errors import UsageError

EXCLUDED = "excluded"
"""The kind of a `PassedOver` that `--exclude` matched."""

# Plain words such as "thumbnails" and "trash" are not here, since people name their own folders so.
# Hidden folders (.thumbnails, .Trash-1000, .@__thumb, .snapshots, .zfs) are never listed at all.
_HOUSEKEEPING = (
    # Synology, QNAP, Buffalo, NetApp, Samba and Netatalk.
    *("@eaDir", "#recycle", "#snapshot", "@sharesnap", "@tmp", "@SynologyDrive"),
    *("@Recycle", "@Recently-Snapshot", "@__thumb", "@Transcode", "@Thumbnail", "trashbox"),
    *("~snapshot", "@GMT-*", "Network Recycle Bin*", "Network Trash Folder", "Temporary Items"),
    # Windows, macOS and Linux.
    *("$RECYCLE.BIN", "RECYCLER", "Recycle Bin", "System Volume Information", "FileHistory"),
    *("__MACOSX", "Backups.backupdb", "lost+found", "timeshift/snapshots*"),
    # Lightroom, Capture One, Luminar, ON1 and Picasa.
    *("*.lrdata", "*.lrcat-data", "*.lrlibrary/*/previews", "*.cocatalog/Cache"),
    *("CaptureOne/Cache", "CaptureOne/Settings*", "PreviewCache", "PerfectBrowseCache", "Picasa2"),
    # Apple's Photos, iPhoto and Aperture keep the photos themselves in "originals" or "Masters".
    *(
        f"{library}/{part}"
        for library in ("*.photoslibrary", "*.photolibrary", "*.aplibrary", "iPhoto Library")
        for part in (
            *("resources", "private", "internal", "external", "scopes/*/resources"),
            *("Thumbnails", "Previews", "Data", "Data.noindex", "iPod Photo Cache"),
        )
    ),
    # Nextcloud, Immich, PhotoPrism, Piwigo, Shotwell and Plex.
    *("appdata_*/preview", "files_trashbin", "files_versions", "thumbs/????????-????-*"),
    *("cache/thumbnails", "storage/sidecar", "_data/i", "shotwell/thumbs", "Plex Media Server"),
)
_HOUSEKEEPING_PARTS = [rule.lower().split("/") for rule in _HOUSEKEEPING]
_THUMBNAIL_NAMES = ("SYNOPHOTO_THUMB_", "SYNOPHOTO:THUMB_", "SYNOFILE_THUMB_")
# Sidecars, and the notes of scenesr and of desktops. Nobody takes these for photos.
_UNCOUNTED = {"", ".xmp", ".aae", ".pp3", ".dop", ".json", ".jsonl", ".db", ".ini"}
_MOST_TYPES_NAMED = 5


class PassedOver(NamedTuple):
    """The files of one kind in one folder. The kind is an extension, such as ".cr2", or `EXCLUDED`."""

    folder: str
    kind: str
    files: int


class StandingExclusions:
    """The patterns that an index remembers. Each has its own file, so runs may add them at once."""

    def __init__(self, index: str) -> None:
        self._folder = files.join(index, "excluded")

    def add(self, readings: Sequence[str]) -> None:
        """Remember patterns, which come from `exclusions`."""
        for pair in _pairs(readings):
            text = json.dumps(pair)
            name = f"{uuid.uuid5(uuid.NAMESPACE_URL, text).hex}.json"
            files.write(files.join(self._folder, name), text.encode())

    def readings(self) -> tuple[str, ...]:
        """All that it remembers, in the form that `exclusions` gives."""
        return tuple(reading for pair in self._stored().values() for reading in pair)

    def patterns(self) -> list[str]:
        return as_typed(self.readings())

    def forget(self, patterns: Iterable[files.Location]) -> None:
        """Each is named as it was given, or by the path that it stood for."""
        stored = {uri: set(map(str.lower, pair)) for uri, pair in self._stored().items()}
        forgotten = []
        for given, path in _pairs(exclusions(patterns)):
            if not (fit := [uri for uri in stored if stored[uri] & {given.lower(), path.lower()}]):
                known = ", ".join(self.patterns()) or "nothing"
                raise UsageError(f"the index does not exclude {given}; it excludes {known}")
            forgotten += fit
        for uri in forgotten:
            files.delete(uri)

    def _stored(self) -> dict[str, tuple[str, str]]:
        stored = {}
        for uri in (files.join(self._folder, name) for name in files.names(self._folder)):
            if uri.endswith(".json") and (data := files.read_versioned(uri).data) is not None:
                try:
                    given, path = json.loads(data)
                except ValueError, TypeError:  # to go on would index what it kept out
                    raise UsageError(
                        f"{uri} is damaged; delete it, and give its --exclude again"
                    ) from None
                stored[uri] = given, path
        return stored


def is_housekeeping(folder: Sequence[str]) -> bool:
    """Whether the last of a folder's path's parts makes it a cache, a snapshot or a recycle bin."""
    parts = [part.lower() for part in folder]
    return any(
        len(parts) >= len(rule)
        and all(map(fnmatchcase, reversed(parts), reversed(rule), strict=False))
        for rule in _HOUSEKEEPING_PARTS
    )


def is_thumbnail(name: str) -> bool:
    return name.startswith(_THUMBNAIL_NAMES)


def lies_in_housekeeping(root: str, path: str) -> bool:
    """Whether a listing of the root would pass over this file below it."""
    above, (*folders, name) = root.split("/"), path.split("/")
    depths = range(1, len(folders) + 1)
    return is_thumbnail(name) or any(is_housekeeping(above + folders[:depth]) for depth in depths)


def exclusions(patterns: files.Locations) -> tuple[str, ...]:
    """What `--exclude` was given, in the form that `is_excluded` takes.

    Each pattern is there twice: as it was typed, which fits the end of any path, and then as an
    absolute path from the working folder.
    """
    given = files.each_of(patterns)
    return tuple(reading for pattern in given for reading in _readings(os.fspath(pattern)))


def as_typed(readings: Sequence[str]) -> list[str]:
    """The patterns of `exclusions`, as the user gave them."""
    return sorted({typed for typed, _ in _pairs(readings)})


def is_excluded(parts: Sequence[str], patterns: Iterable[str]) -> bool:
    """Whether a pattern fits the end of a file's or folder's absolute path, in either case."""
    lowered = [part.lower() for part in parts]
    return any(_ends_like(lowered, pattern.lower().split("/")) for pattern in patterns)


def unread_type(name: str) -> str | None:
    """The extension to count a file under that is not read, or `None` if it is not worth it."""
    extension = posixpath.splitext(name)[1].lower()
    return None if extension in _UNCOUNTED else extension


def count_unread(passed: Iterable[PassedOver]) -> Counter[str]:
    """By extension. A folder that several sources reach counts once."""
    counts = Counter[str]()
    for one in set(passed):
        if one.kind != EXCLUDED:
            counts[one.kind] += one.files
    return counts


def describe_unread(counts: Mapping[str, int]) -> str:
    """Such as "3 files of types that are not read (2 .cr2, 1 .mov)"."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    total = sum(counts.values())
    named = [f"{count} {extension}" for extension, count in ranked[:_MOST_TYPES_NAMED]]
    more = " and others" if len(ranked) > _MOST_TYPES_NAMED else ""
    what = "file of a type that is" if total == 1 else "files of types that are"
    return f"{total} {what} not read ({', '.join(named)}{more})"


def _pairs(readings: Sequence[str]) -> Iterable[tuple[str, str]]:
    return zip(readings[::2], readings[1::2], strict=True)


def _readings(pattern: str) -> list[str]:
    text = as_text(pattern.replace(os.sep, "/")).removesuffix("/**").rstrip("/")
    if not text:
        raise UsageError("--exclude needs a name, a path or a glob")
    return [text, files.absolute(text)]


def _ends_like(parts: list[str], pattern: list[str]) -> bool:
    if not pattern:
        return True
    if pattern[-1] == "**":
        return any(_ends_like(parts[:end], pattern[:-1]) for end in range(len(parts), -1, -1))
    # A name such as "Trip [2019]" also stands for itself.
    is_fit = bool(parts) and (parts[-1] == pattern[-1] or fnmatchcase(parts[-1], pattern[-1]))
    return is_fit and _ends_like(parts[:-1], pattern[:-1])
