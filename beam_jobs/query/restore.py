"""Gathering the references that the restore method needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from beam_jobs.library.matches import Matches
from beam_jobs.query.enlargement import SHARE_DIGITS, Notes
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, photo_file, read_photo
from schemas.index_pb2 import Credit, Photo
from sr_engine.arrays import Floats, Size, to_bytes
from sr_engine.compute import in_parallel
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import scaled
from sr_engine.matching.planes import Corners
from sr_engine.matching.registration import zoom
from sr_engine.matching.verification import Overlap, Probe
from sr_engine.methods.plausible import Invention
from sr_engine.methods.restore.restore import restore
from sr_engine.methods.restore.selection import Landmarks, is_sharper, with_planes
from sr_engine.methods.restore.views import Reference

LIBRARY_REFERENCES, NAMED_REFERENCES = 4, 8
_WHOLE = 0.95

_Loaded = tuple[Photo, Reference]


@dataclass(frozen=True)
class NamedPhoto:
    """A reference that the user chose."""

    photo: Photo
    data: bytes
    size: Size
    landmarks: Landmarks

    @classmethod
    def read(cls, location: files.Location) -> Self:
        photo = photo_file(location)
        try:
            data = read_photo(photo)
            image = decode(data, long_side=Landmarks.LONG_SIDE)
        except ImageError as error:
            raise UsageError(f"the reference {location}: {error}") from None
        if image.metadata.is_result:
            raise UsageError(
                f"the reference {location} is a scenesr result, so it has no true detail"
            )
        author, rights = image.metadata.author_and_rights()
        photo.MergeFrom(Photo(id=content_id(data), credit=Credit(author=author, license=rights)))
        return cls(photo, data, scaled(image.size, image.reduction), Landmarks(image.rgb()))


@dataclass(frozen=True)
class _Candidate:
    photo: Photo
    size: Size
    overlap: Overlap
    decode: Callable[..., Image]
    is_named: bool


def enlarge_with_references(
    image: Image,
    size: Size,
    invention: Invention,
    named: Sequence[NamedPhoto],
    verified: Matches,
    notes: Notes,
) -> Floats:
    with notes.timing("matching"):
        candidates = {
            m.photo.id: _Candidate(m.photo, m.scene.size, m.overlap, m.load, False)
            for m in verified.found
            if m.overlap
        }
        candidates |= {c.photo.id: c for c in _locate(image, named, notes)}
    with notes.timing("loading"):
        lenders = _choose(image, size, list(candidates.values()), verified, notes)
        notes.add_skipped(verified)
    with notes.timing("engine"):
        restored = restore(
            image.levels(), size, [r for _, r in lenders], lossy=image.lossy, invention=invention
        )
    notes.true_share = round(float(restored.shares.sum(axis=0).mean()), SHARE_DIGITS)
    for (photo, reference), shares in zip(lenders, restored.shares, strict=True):
        if shares.any():
            notes.credit(photo, float(shares.mean()), shares, reference.rgb, reference.same_photo)
    return restored.levels


def _locate(image: Image, named: Sequence[NamedPhoto], notes: Notes) -> Iterator[_Candidate]:
    probe = cache(lambda: Probe(luma(image.rgb())))
    for one in named:
        if overlap := one.landmarks.locate(probe()):
            yield _Candidate(one.photo, one.size, overlap, partial(decode, one.data), True)
        else:
            notes.warnings.append(
                f"the reference {one.photo.path} was not used: no common view was found"
            )


def _choose(
    image: Image, size: Size, candidates: list[_Candidate], verified: Matches, notes: Notes
) -> list[_Loaded]:
    """A whole original if there is one; else every named photo and the library's best few."""
    scale = size[1] / image.size[1]
    corners = cache(lambda: Corners(luma(image.rgb())))
    # Each plane costs as much as another reference, and adds less the more references there are.
    most_planes = 3 if len(candidates) <= 2 else 2

    def promise(candidate: _Candidate) -> float:
        """How much of the input it covers, times how much of the resolution wanted."""
        return candidate.overlap.area * min(
            zoom(candidate.overlap.homography, candidate.size, image.size) / scale, 1
        )

    def load(candidate: _Candidate) -> _Loaded | None:
        homography = candidate.overlap.homography
        try:
            photo = candidate.decode(
                long_side=math.ceil(max(size) / math.sqrt(np.linalg.det(homography)))
            )
        except ImageError as error:
            verified.skip(candidate.photo, error)
            return None
        rgb = photo.rgb(image.profile)
        if image.colour.ndim == 2:  # or its colours would look like changes in the scene
            rgb = to_bytes(luma(rgb))[..., None].repeat(3, axis=2)
        reference = Reference(rgb, homography, candidate.overlap.same_photo)
        if is_sharper(reference, image.size):
            seeds = candidate.overlap.other_seeds
            return candidate.photo, with_planes(reference, corners(), seeds, most_planes)
        if candidate.is_named:
            notes.warnings.append(
                f"the reference {candidate.photo.path} is no sharper than the input"
            )
        return None

    candidates.sort(key=lambda c: (c.overlap.same_photo, promise(c)), reverse=True)
    while candidates and candidates[0].overlap.same_photo and promise(candidates[0]) > _WHOLE:
        if original := load(candidates.pop(0)):
            return [original]  # beside it, other views could only do harm
    named = list(filter(None, in_parallel(load, [c for c in candidates if c.is_named])))
    waiting, found = [c for c in candidates if not c.is_named], list[_Loaded]()
    while waiting and (room := LIBRARY_REFERENCES - len(found)):
        found += filter(None, in_parallel(load, waiting[:room]))
        del waiting[:room]
    return named + found
