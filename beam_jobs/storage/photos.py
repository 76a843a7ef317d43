"""Finding and reading photo files."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from beam_jobs.storage import files
from beam_jobs.storage.listing import Source, Step, photo_at, walk
from beam_jobs.storage.passing_over import PassedOver, count_unread, describe_unread
from schemas.index_pb2 import Photo
from sr_engine.errors import ImageError, ScenesrError, UsageError

MAX_BYTES = 1_000_000_000

OnUnread = Callable[[Mapping[str, int]], None]
"""Is told, by extension, how many files were passed over because their types are not read."""


class UnreachableError(ImageError):
    """A file cannot be read now, though it may be later."""


class PhotoFaultError(ImageError):
    """Work on one photo failed in a way that may not happen next time."""


class NoPhotosError(UsageError):
    def __init__(self, uri: str, unread: Mapping[str, int] | None = None) -> None:
        super().__init__(uri, unread)

    def __str__(self) -> str:
        uri, unread = self.args
        return f"no photos found at {uri}" + (f", only {describe_unread(unread)}" if unread else "")


def uri_of(photo: Photo) -> str:
    return files.join(photo.root, photo.path)


def content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def find_photos(
    sources: Iterable[files.Location],
    exclude: tuple[str, ...] = (),
    on_unread: OnUnread = lambda _: None,
) -> Iterator[Photo]:
    """The photos in some files, folders and globs, each once and without ids.

    `exclude` comes from `passing_over.exclusions`. `on_unread` is called when the listing ends.
    """
    seen, passed_over = set(), []
    for source in sources:
        for found in walk(Step(Source.of(files.absolute(source), exclude))):
            if isinstance(found, PassedOver):
                passed_over.append(found)
            elif (key := hash(uri_of(found))) not in seen:
                seen.add(key)
                yield found
    on_unread(count_unread(passed_over))


def absolute_sources(sources: Iterable[files.Location]) -> list[str]:
    if not (uris := [files.absolute(source) for source in sources]):
        raise UsageError("name at least one photo, folder or glob")
    return uris


def require_photos(sources: Iterable[files.Location]) -> list[str]:
    """The sources made absolute, or a `UsageError` if one of them gives no photo."""
    uris = absolute_sources(sources)
    for uri in uris:
        unread = Counter[str]()
        if next(find_photos([uri], on_unread=unread.update), None) is None:
            raise NoPhotosError(uri, unread)
    return uris


def photo_file(location: files.Location) -> Photo:
    """One named file."""
    uri = files.absolute(location)
    if (found := files.stat(uri)) is None:
        raise UsageError(f"{uri} is not a file")
    return photo_at(*files.split(uri), found)


def read_photo(photo: Photo) -> bytes:
    if photo.size > MAX_BYTES:
        raise ImageError(f"larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        return files.read(uri_of(photo))
    except OSError as error:
        raise UnreachableError(
            f"cannot be read: {error.strerror or type(error).__name__}"
        ) from error


def is_untouched(photo: Photo) -> bool:
    """Whether a photo's file can be reached, and has the size and time that it was read with."""
    try:
        return files.stat(uri_of(photo)) == (photo.size, photo.modified)
    except OSError:
        return False


def read_unchanged(photo: Photo) -> bytes:
    data = read_photo(photo)
    if content_id(data) != photo.id:
        raise ImageError("it has changed since it was indexed")
    return data


@contextmanager
def one_photo() -> Iterator[None]:
    """Turn any unexpected fault into an `ImageError`, so that it stops no other photo."""
    try:
        yield
    except ScenesrError, OSError:
        raise
    except MemoryError:
        raise PhotoFaultError("there was not enough memory") from None
    except Exception as error:
        raise PhotoFaultError(f"a fault in scenesr ({type(error).__name__}: {error})") from error
