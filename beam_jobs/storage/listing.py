"""Listing files, folders and globs in small steps, which different workers can take."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from beam_jobs.storage import files
from beam_jobs.storage.backend import Stat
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

    @classmethod
    def of(cls, uri: str) -> "Source":
        if files.stat(uri):
            return cls(uri, None)
        root = uri
        # A folder that exists is taken as named, whatever characters it holds.
        while _WILDCARD.search(root) and not _is_folder(root):
            root = posixpath.dirname(root)
        return cls(uri, root)

    def covers(self, uri: str) -> bool:
        """Whether this names the file, or a folder above it. The file need not exist."""
        if self.root is None or uri == self.uri:
            return uri == self.uri
        folder = files.join(self.root, "")
        return uri.startswith(folder) and _matches(uri[len(folder) :].split("/"), self.pattern)

    @property
    def pattern(self) -> list[str]:
        """The parts of a glob below its root. A file or a folder has none."""
        return [part for part in self.uri[len(self.root or self.uri) :].split("/") if part]

    def may_reach_into(self, folder: str) -> bool:
        """Whether a folder below the root, given with its last slash, is worth listing."""
        fixed = takewhile(lambda part: part != "**", self.pattern)
        return all(map(fnmatchcase, folder.split("/")[:-1], fixed))


@dataclass(frozen=True)
class Step:
    """Work that remains of a listing: a folder to list, or some of its files to look at."""

    source: Source
    folder: str = ""
    """Below the source's root, ending in a slash unless it is the root itself."""
    names: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    """The real folders in which a link was followed on the way here."""


def take_step(step: Step) -> Iterator[Photo | Step]:
    """The photos that a step finds, without ids, and the steps that follow from it."""
    source, root = step.source, step.source.root
    if root is None:
        yield from _photos_named(*posixpath.split(source.uri))
    elif step.names:
        for name in step.names:
            if os.path.isfile(files.join(root, step.folder, name)):  # noqa: PTH113 - never raises
                yield from _photos_named(root, step.folder + name)
    else:
        try:
            yield from _list_folder(step, root)
        except OSError:
            if files.is_remote(root):
                raise
            # It is passed on as a file, to be reported like any other that cannot be read.
            yield photo_at(root, step.folder or "./", Stat(0, 0))


def follow_to_fork(step: Step) -> Iterator[Photo | Step]:
    """Like `take_step`, but it goes on while only one step follows, since that cannot be shared."""
    steps = [step]
    while len(steps) == 1:
        for found in take_step(steps.pop()):
            if isinstance(found, Photo):
                yield found
            else:
                steps.append(found)
    yield from steps


def finish_step(step: Step) -> Iterator[Photo]:
    """All the photos below a step, a folder's own before those of its subfolders."""
    for found in take_step(step):
        yield from [found] if isinstance(found, Photo) else finish_step(found)


def photo_at(root: str, path: str, found: Stat) -> Photo:
    return Photo(root=as_text(root), path=as_text(path), size=found.size, modified=found.modified)


def as_text(name: str) -> str:
    """A file's name, with escapes for any bytes that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _list_folder(step: Step, root: str) -> Iterator[Photo | Step]:
    here = files.join(root, step.folder).removesuffix("/") or "/"
    unexamined, subfolders = [], []
    for name, found in files.children(here):
        if name.endswith("/"):
            if step.source.may_reach_into(step.folder + name):
                subfolders.append(name)
        elif name.lower().endswith(EXTENSIONS) and step.source.covers(files.join(here, name)):
            if found:
                yield photo_at(root, step.folder + name, found)
            else:
                unexamined.append(name)
    unexamined.sort()
    for start in range(0, len(unexamined), _NAMES_A_STEP):
        yield replace(step, names=tuple(unexamined[start : start + _NAMES_A_STEP]))
    for name in sorted(subfolders):
        below = replace(step, folder=step.folder + name)
        if files.is_remote(root):
            yield below
        else:
            yield from _unless_listed_elsewhere(below, Path(root), Path(here, name))


def _unless_listed_elsewhere(step: Step, root: Path, folder: Path) -> Iterator[Step]:
    """Links are followed, except back into the source's own tree or round in a circle."""
    if not (step.links or folder.is_symlink()):
        yield step
        return
    real = folder.resolve()
    links = (*step.links, str(folder.parent.resolve())) if folder.is_symlink() else step.links
    is_circle = any(Path(link).is_relative_to(real) for link in links)
    is_whole_tree = step.source.uri == step.source.root
    if not is_circle and not (is_whole_tree and real.is_relative_to(root.resolve())):
        yield replace(step, links=links)


def _photos_named(root: str, path: str) -> Iterator[Photo]:
    if found := files.stat(files.join(root, path)):
        yield photo_at(root, path, found)


def _is_folder(uri: str) -> bool:
    return any(files.children(uri)) if files.is_remote(uri) else Path(uri).is_dir()


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the path, or a folder above it, fits the glob. `**` stands for any depth."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
