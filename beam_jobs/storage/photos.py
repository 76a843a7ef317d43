"""Finding and reading photo files."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from beam_jobs.storage import files
from schemas.index_pb2 import Photo
from sr_engine.errors import ImageError, UsageError

MAX_BYTES = 1_000_000_000
EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff"),
    *(".gif", ".bmp", ".avif", ".heic", ".heif"),
)
_NOT_UTF8 = re.compile(r"\\x[89a-f][0-9a-f]")


class UnreachableError(ImageError):
    """A file cannot be read now, though it may be later."""


def uri_of(photo: Photo) -> str:
    return files.join(photo.root, photo.path)


def content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def find_photos(sources: Iterable[files.Location]) -> Iterator[Photo]:
    """The photos in some files, folders and globs, each once and without ids."""
    seen = set()
    for source in sources:
        for photo in _photos_in(files.absolute(source)):
            if (key := hash(uri_of(photo))) not in seen:
                seen.add(key)
                yield photo


def require_photos(sources: Iterable[files.Location]) -> list[str]:
    """The sources made absolute, or a `UsageError` if one of them gives no photo."""
    uris = [files.absolute(source) for source in sources]
    if not uris:
        raise UsageError("name at least one photo, folder or glob")
    for uri in uris:
        if next(_photos_in(uri), None) is None:
            raise UsageError(f"no photos found at {uri}")
    return uris


def photo_file(location: files.Location) -> Photo:
    """One named file."""
    uri = files.absolute(location)
    found = None if Path(uri).is_dir() else files.stat(uri)
    if found is None:
        raise UsageError(f"{uri} is not a file")
    return _photo(*posixpath.split(uri), found)


def read_photo(photo: Photo) -> bytes:
    if photo.size > MAX_BYTES:
        raise ImageError(f"larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        return files.read(uri_of(photo))
    except OSError as error:
        if _NOT_UTF8.search(uri_of(photo)):
            raise ImageError("its name is not valid UTF-8; rename it") from None
        raise UnreachableError(
            f"cannot be read: {error.strerror or type(error).__name__}"
        ) from error


def search_root(uri: str) -> str | None:
    """The folder that a folder or glob is looked for in, if there is one."""
    if not Path(uri).is_dir() and files.stat(uri):
        return None
    # A folder that exists is taken as named, whatever characters it holds.
    while re.search(r"[*?[]", uri) and not _is_folder(uri):
        uri = posixpath.dirname(uri)
    return uri if _is_folder(uri) else None


def _photos_in(uri: str) -> Iterator[Photo]:
    if (root := search_root(uri)) is None:
        yield from [photo_file(uri)] if files.stat(uri) else []
        return
    pattern = [part for part in uri[len(root) :].split("/") if part]
    for path, found in files.walk(root):
        # A closed folder is passed on, to be reported like any other file that cannot be read.
        wanted = found is None or path.lower().endswith(EXTENSIONS)
        if wanted and _matches(path.split("/"), pattern):
            yield _photo(root, path, found or files.Stat(0, 0))


def _is_folder(uri: str) -> bool:
    return next(files.walk(uri), None) is not None if files.is_remote(uri) else Path(uri).is_dir()


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the path, or a folder above it, fits the glob. `**` stands for any depth."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _photo(root: str, path: str, found: files.Stat) -> Photo:
    root, path = (
        text.encode(errors="surrogateescape").decode(errors="backslashreplace")
        for text in (root, path)
    )
    return Photo(root=root, path=path, size=found.size, modified=found.modified)
