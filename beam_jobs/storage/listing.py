"""Listing files, folders and globs in small steps, which different workers can take."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from beam_jobs.storage import files
from beam_jobs.storage.backend import Stat
from beam_jobs.storage.disk import as_text
from beam_jobs.storage.passing_over import (
    EXCLUDED,
    PassedOver,
    is_excluded,
    is_housekeeping,
    is_thumbnail,
    unread_type,
)
from schemas.index_pb2 import Photo

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff"),
    *(".gif", ".bmp", ".avif", ".heic", ".heif"),
)
_NAMES_A_STEP = 512
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Source:
    """A file, folder or glob that the user named."""

    uri: str
    root: str | None
    """The folder that is searched, or `None` for a single file."""
    exclude: tuple[str, ...] = ()
    """From `exclusions`."""

    @classmethod
    def of(cls, uri: str, exclude: tuple[str, ...] = ()) -> Source:
        if files.stat(uri):
            return cls(uri, None, exclude)
        root = uri
        # A folder that exists is taken as named, whatever characters it holds.
        while _WILDCARD.search(root) and not _is_folder(root):
            root = files.split(root)[0]
        return cls(uri, root, exclude)

    def covers(self, uri: str) -> bool:
        """Whether this names the file, or a folder above it. The file need not exist."""
        if self.root is None or uri == self.uri:
            return uri == self.uri
        folder = files.join(self.root, "")
        return uri.startswith(folder) and _matches(uri[len(folder) :].split("/"), self.pattern)

    def excludes(self, uri: str) -> bool:
        """Whether a pattern fits the file or folder, or a folder above it.

        Only a whole path reaches higher than what was named, so that excluding "backup" does not
        empty a library that lies in /mnt/backup.
        """
        if not self.exclude:
            return False
        parts = uri.split("/")
        root_depth = len((self.root or self.uri).rstrip("/").split("/"))
        named_depth = root_depth + bool(self.pattern)  # the root of a glob was not named itself
        whole_paths = [p for p in self.exclude if files.is_remote(p) or Path(p).is_absolute()]
        return any(
            is_excluded(parts[:depth], self.exclude if depth >= named_depth else whole_paths)
            for depth in range(1, len(parts) + 1)
        )

    def passes_over(self, folder: str) -> bool:
        """Whether a folder is another program's housekeeping, and the glob does not spell it out."""
        parts = folder.split("/")
        return parts[-1] not in self.pattern and is_housekeeping(parts)

    @property
    def pattern(self) -> list[str]:
        """The parts of a glob below its root. A file or a folder has none."""
        return [part for part in self.uri[len(self.root or self.uri) :].split("/") if part]

    def may_reach_into(self, folder: str) -> bool:
        """Whether a folder below the root, given with its last slash, is worth listing."""
        fixed = takewhile(lambda part: part != "**", self.pattern)
        return all(map(fnmatchcase, folder.split("/")[:-1], fixed, strict=False))


@dataclass(frozen=True)
class Step:
    """Work that remains of a listing: a folder to list, or some of its files to look at."""

    source: Source
    folder: str = ""
    """Below the source's root, ending in a slash unless it is the root itself."""
    names: tuple[str, ...] = ()
    links: tuple[Path, ...] = ()
    """The real folders in which a link was followed on the way here."""


Found = Photo | PassedOver


def take_step(step: Step) -> Iterator[Found | Step]:
    """What a step finds, with photos that have no ids yet, and the steps that follow from it."""
    source, root = step.source, step.source.root
    if not step.folder and not step.names and source.excludes(root or source.uri):
        yield PassedOver(source.uri, EXCLUDED, 1)
    elif root is None:
        yield from _photos_named(*files.split(source.uri))
    elif step.names:
        for name in step.names:
            path = files.local_path(files.join(root, step.folder, name))
            if os.path.isfile(path):  # noqa: PTH113 - never raises
                yield from _photos_named(root, step.folder + name)
    else:
        try:
            yield from _list_folder(step, root)
        except OSError:
            if files.is_remote(root):
                raise
            # It is passed on as a file, to be reported like any other that cannot be read.
            yield photo_at(root, step.folder or "./", Stat(0, 0))


def follow_to_fork(step: Step) -> Iterator[Found | Step]:
    """Like `take_step`, but it goes on while only one step follows, since that cannot be shared."""
    steps = [step]
    while len(steps) == 1:
        for found in take_step(steps.pop()):
            if isinstance(found, Step):
                steps.append(found)
            else:
                yield found
    yield from steps


def walk(step: Step) -> Iterator[Found]:
    """All that is below a step, a folder's own before that of its subfolders."""
    for found in take_step(step):
        yield from walk(found) if isinstance(found, Step) else [found]


def finish_step(step: Step) -> Iterator[Photo]:
    """All the photos that are below a step."""
    return (found for found in walk(step) if isinstance(found, Photo))


def photo_at(root: str, path: str, found: Stat) -> Photo:
    return Photo(root=as_text(root), path=as_text(path), size=found.size, modified=found.modified)


def _list_folder(step: Step, root: str) -> Iterator[Found | Step]:
    source, here = step.source, files.join(root, step.folder[:-1]) if step.folder else root
    unexamined, subfolders, passed = [], [], Counter[str]()
    for name, found in files.children(here):
        uri, is_folder = files.join(here, name.removesuffix("/")), name.endswith("/")
        if is_folder:
            is_meant = source.may_reach_into(step.folder + name) and not source.passes_over(uri)
        else:
            is_meant = source.covers(uri) and not is_thumbnail(name)
        if not is_meant:
            continue
        if source.excludes(uri):
            passed[EXCLUDED] += 1
        elif is_folder:
            subfolders.append(name)
        elif not name.lower().endswith(EXTENSIONS):
            passed.update(filter(None, [unread_type(name)]))
        elif found:
            yield photo_at(root, step.folder + name, found)
        else:
            unexamined.append(name)
    yield from (PassedOver(here, kind, count) for kind, count in passed.items())
    unexamined.sort()
    for start in range(0, len(unexamined), _NAMES_A_STEP):
        yield replace(step, names=tuple(unexamined[start : start + _NAMES_A_STEP]))
    for name in sorted(subfolders):
        below = replace(step, folder=step.folder + name)
        if files.is_remote(root):
            yield below
        else:
            yield from _unless_listed_elsewhere(
                below, *map(files.local_path, (root, files.join(here, name)))
            )


def _unless_listed_elsewhere(step: Step, root: Path, folder: Path) -> Iterator[Step]:
    """Links are followed, except back into the source's own tree or round in a circle."""
    if not (step.links or folder.is_symlink()):
        yield step
        return
    real = folder.resolve()
    links = (*step.links, folder.parent.resolve()) if folder.is_symlink() else step.links
    is_circle = any(link.is_relative_to(real) for link in links)
    is_whole_tree = step.source.uri == step.source.root
    if not is_circle and not (is_whole_tree and real.is_relative_to(root.resolve())):
        yield replace(step, links=links)


def _photos_named(root: str, path: str) -> Iterator[Photo]:
    if found := files.stat(files.join(root, path)):
        yield photo_at(root, path, found)


def _is_folder(uri: str) -> bool:
    return any(files.children(uri)) if files.is_remote(uri) else files.local_path(uri).is_dir()


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the path, or a folder above it, fits the glob. `**` stands for any depth."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
