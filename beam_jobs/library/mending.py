"""Getting a scene's record, whole and up to date, whatever has become of the stored one."""

from collections.abc import Sequence
from typing import NamedTuple

from beam_jobs.library import features
from beam_jobs.library.folder import DamagedIndexError, IndexFolder
from beam_jobs.storage.photos import one_photo, read_unchanged
from schemas.index_pb2 import Photo, SceneRecord
from sr_engine.errors import ImageError
from sr_engine.features import sharpness
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image


class Mended(NamedTuple):
    record: SceneRecord
    is_changed: bool
    """Whether it differs from the stored one."""
    was_damaged: bool = False


def sound_record(folder: IndexFolder, photos: Sequence[Photo]) -> Mended:
    """The record of the scene that these files hold. Nothing is written.

    Raises `DamagedIndexError` if it can be had neither from the index nor from the files.
    """
    try:
        stored = folder.read_record(photos[0].id)
    except DamagedIndexError as error:
        if record := _describe_any(photos):
            return Mended(record, is_changed=True, was_damaged=True)
        raise DamagedIndexError(f"{error}, and the photo cannot be read") from None
    if features.needs_photo(stored) and (record := _describe_any(photos)):
        return Mended(record, is_changed=True)
    try:
        with one_photo():
            return Mended(stored, features.fill_in(stored))
    except ImageError as error:
        raise DamagedIndexError(f"its record cannot be brought up to date: {error}") from None


def decode_for_index(data: bytes) -> Image:
    return decode(data, long_side=sharpness.LONG_SIDE)


def _describe_any(photos: Sequence[Photo]) -> SceneRecord | None:
    for photo in photos:
        try:
            with one_photo():
                record = features.describe(photo.id, decode_for_index(read_unchanged(photo)))
        except ImageError:
            continue
        record.origin.CopyFrom(photo)
        return record
    return None
