"""Naming inputs on a page, which gets passed on and so may hold no absolute path."""

import posixpath
from collections import Counter
from collections.abc import Iterable

from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import Photo


class InputNames:
    """Each photo's path below the folder that the user named.

    Photos whose paths are the same also get as many of the folders above as tell them apart.
    """

    def __init__(self, photos: Iterable[Photo]) -> None:
        self._names = {uri_of(photo): photo.path for photo in photos}
        while ambiguous := self._ambiguous():
            for uri in ambiguous:
                above = uri.removesuffix(self._names[uri]).rstrip("/")
                self._names[uri] = uri[above.rfind("/") + 1 :] if above else uri

    def of(self, uri: str) -> str:
        """A file that was not among the photos goes by its own name."""
        return self._names.get(uri, posixpath.basename(uri))

    def _ambiguous(self) -> list[str]:
        counts = Counter(self._names.values())
        return [uri for uri, name in self._names.items() if counts[name] > 1]
