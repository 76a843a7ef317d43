"""What `remove` has barred, by hashes alone: of contents, of locations, and of how photos look."""

import threading
import time
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from beam_jobs.library.folder import IndexFolder, inflate
from beam_jobs.library.mending import decode_for_index
from beam_jobs.storage import files
from beam_jobs.storage.photos import one_photo, read_unchanged
from schemas.index_pb2 import Ban, Photo, SceneRecord
from sr_engine.arrays import Bytes
from sr_engine.errors import ImageError
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize

_LOOK_SIDE, _LOOK_FREQUENCIES = 32, 8
_SAME_LOOK_BITS = 10  # of 64; unrelated photos differ in about 32
_listing = threading.Lock()


@dataclass(frozen=True)
class Bans:
    """A marker file for each id or place, and a token that changes with each `remove`.

    Whoever stores something of a photo looks here afterwards, and `remove` looks for what is stored
    after it has written its markers. So one of the two always sees the other.
    """

    folder: IndexFolder

    def token(self) -> bytes | None:
        return files.read_versioned(self._uri(".token")).data

    def has(self, key: str) -> bool:
        return files.stat(self._uri(key)) is not None

    def among(self, keys: Iterable[str]) -> set[str]:
        """`has` for many keys. While the token stays the same, this takes one small read."""
        token = self.token()
        with _listing:
            listed = _markers(self.folder.at("removed"), self.folder.manifest.name, token)
        # Lifting a ban does not change the token.
        return {key for key in keys if key in listed and self.has(key)}

    def add(self, looks: dict[str, int]) -> None:
        """Ban each id or place, and have running commands look again at what they have stored."""
        files.concurrently(lambda key: self.mark(key, looks[key]), looks)
        files.write(self._uri(".token"), uuid.uuid4().bytes)

    def mark(self, key: str, look: int) -> None:
        """Ban what the index does not hold, with the look of the photo that it stands for, or 0."""
        ban = Ban(time=time.time_ns(), look=look or self.read(key).look)
        files.write(self._uri(key), zlib.compress(ban.SerializeToString()))

    def carry_over(self, key: str, look: int) -> None:
        """Like `mark`, for an earlier removal: it keeps its time, so that this run can lift it."""
        ban = self.read(key)
        ban.look = ban.look or look
        files.write(self._uri(key), zlib.compress(ban.SerializeToString()))

    def read(self, key: str) -> Ban:
        """Empty if the marker is missing, damaged or of format 1."""
        return inflate(Ban, files.read_versioned(self._uri(key)).data) or Ban()

    def lift(self, keys: list[str], *, before: int) -> None:
        """A ban that is newer than the command which would lift it stays."""
        for key in filter(self.has, keys):
            if self.read(key).time < before:
                files.delete(self._uri(key))

    def store_record(self, record: SceneRecord, place: str) -> None:
        """Write a record, but leave none if its photo has been removed meanwhile."""
        self.folder.write_record(record)
        if self.has(record.id) or self.has(place):
            self.folder.delete_record(record.id)

    def _uri(self, key: str) -> str:
        return self.folder.at("removed", key)


def look_of(rgb: Bytes) -> int:
    """pHash: whether each of the 8 x 8 lowest frequencies is above their median."""
    small = resize(luma(rgb), (_LOOK_SIDE, _LOOK_SIDE))
    lowest = cv2.dct(small)[:_LOOK_FREQUENCIES, :_LOOK_FREQUENCIES]
    return int.from_bytes(np.packbits(lowest > np.median(lowest)).tobytes())


def look_of_files(photos: Iterable[Photo]) -> int:
    """The look of the first file that still has the content of its id, or 0."""
    for photo in photos:
        with suppress(ImageError), one_photo():
            return look_of(decode_for_index(read_unchanged(photo)).rgb())
    return 0


def looks_alike(first: int, second: int) -> bool:
    return bool(first) and (first ^ second).bit_count() <= _SAME_LOOK_BITS


@lru_cache(maxsize=4)
def _markers(folder: str, index_name: str, token: bytes | None) -> frozenset[str]:
    return frozenset(files.names(folder))
