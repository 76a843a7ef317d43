"""Gathering the references that the restore method needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from beam_jobs.library.matches import Match, Matches
from beam_jobs.query.enlargement import Notes
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, photo_file, read_photo
from schemas.index_pb2 import Credit, Photo
from sr_engine.arrays import Floats, Size
from sr_engine.compute import in_parallel
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image
from sr_engine.matching.registration import zoom
from sr_engine.matching.verification import Overlap, Probe
from sr_engine.methods.restore.restore import restore
from sr_engine.methods.restore.selection import is_sharper, locate
from sr_engine.methods.restore.views import Reference

LIBRARY_REFERENCES, NAMED_REFERENCES = 4, 8
_LOCATING_SIDE = 1100

_Loaded = tuple[Photo, Reference]


@dataclass(frozen=True)
class NamedPhoto:
    """A reference that the user chose."""

    photo: Photo
    data: bytes

    @classmethod
    def read(cls, location: files.Location) -> Self:
        photo = photo_file(location)
        try:
            data = read_photo(photo)
            metadata = decode(data, long_side=1).metadata
        except ImageError as error:
            raise UsageError(f"the reference {location}: {error}") from None
        if metadata.is_result:
            raise UsageError(
                f"the reference {location} is a scenesr result, so it has no true detail"
            )
        author, rights = metadata.author_and_rights()
        photo.MergeFrom(Photo(id=content_id(data), credit=Credit(author=author, license=rights)))
        return cls(photo, data)


def enlarge_with_references(
    image: Image, size: Size, named: Sequence[NamedPhoto], verified: Matches, notes: Notes
) -> Floats:
    with notes.timing("loading"):
        lenders = _from_names(image, size, named, notes) if named else []
        verified.found = [m for m in verified.found if all(m.photo.id != n.photo.id for n in named)]
        lenders += _from_library(image, size, verified)
        notes.warnings += verified.warnings
    with notes.timing("engine"):
        restored = restore(image.levels(), size, [r for _, r in lenders], lossy=image.lossy)
    for (photo, reference), shares in zip(lenders, restored.shares, strict=True):
        if shares.any():
            notes.credit(photo, float(shares.mean()), shares, reference.rgb, reference.same_photo)
    return restored.levels


def _from_names(
    image: Image, size: Size, named: Sequence[NamedPhoto], notes: Notes
) -> list[_Loaded]:
    lenders, probe = [], Probe(luma(image.rgb()))
    for one in named:
        overlap = locate(probe, decode(one.data, long_side=_LOCATING_SIDE).rgb())
        if overlap is None:
            notes.warnings.append(
                f"the reference {one.photo.path} could not be aligned, and may add little"
            )
            overlap = Overlap(np.eye(3), 0, same_photo=False)
        reference = _reference(
            decode(one.data, long_side=_side_needed(overlap, size)), overlap, image
        )
        if is_sharper(reference, image.size):
            lenders.append((one.photo, reference))
        else:
            notes.warnings.append(f"the reference {one.photo.path} is no sharper than the input")
    return lenders


def _from_library(image: Image, size: Size, verified: Matches) -> list[_Loaded]:
    scale = size[1] / image.size[1]

    def promise(match: Match) -> float:
        """How much of the input it covers, at how much of the resolution wanted."""
        assert match.overlap
        resolution = min(zoom(match.overlap.homography, match.scene.size, image.size) / scale, 1)
        return match.overlap.area * resolution * (1 + match.same_photo)

    def load(match: Match) -> _Loaded | None:
        assert match.overlap
        try:
            photo = match.load(long_side=_side_needed(match.overlap, size))
        except ImageError as error:
            verified.skip(match.photo, error)
            return None
        reference = _reference(photo, match.overlap, image)
        return (match.photo, reference) if is_sharper(reference, image.size) else None

    waiting = sorted(verified.found, key=promise, reverse=True)
    # Beside a whole original of full resolution, other views could only do harm.
    if waiting and promise(waiting[0]) > 1.9 and (original := load(waiting.pop(0))):
        return [original]
    lenders: list[_Loaded] = []
    while waiting and (room := LIBRARY_REFERENCES - len(lenders)):
        lenders += filter(None, in_parallel(load, waiting[:room]))
        del waiting[:room]
    return lenders


def _side_needed(overlap: Overlap, size: Size) -> int:
    return math.ceil(max(size) / math.sqrt(np.linalg.det(overlap.homography)))


def _reference(photo: Image, overlap: Overlap, image: Image) -> Reference:
    return Reference(photo.rgb(image.profile), overlap.homography, overlap.same_photo)
