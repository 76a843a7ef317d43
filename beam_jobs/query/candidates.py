"""Photos that may lend true detail to an input: those that the user named, and the library's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from beam_jobs.library.neighbors import Neighbors
from beam_jobs.query.settings import MAX_SCALE
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, photo_file, read_photo, uri_of
from schemas.index_pb2 import Credit, Photo
from schemas.query_pb2 import Box, Match
from sr_engine.arrays import Bytes, Size, to_bytes
from sr_engine.copies.framing import Framing
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image, Samples, to_levels
from sr_engine.matching.poses import Pose
from sr_engine.matching.registration import zoom
from sr_engine.matching.verification import Overlap
from sr_engine.methods.restore.selection import Landmarks

NAMED_REFERENCES = 8
_LEAST_VIEW_ZOOM = 1.1


class Unused(StrEnum):
    """Why a photo that was found lends no detail, in the user's words."""

    UNREADABLE = "it cannot be read"
    NO_SHARPER = "it is no sharper than the input"
    LESSER_COPY = "the library holds a better copy"
    OUTDONE = "another view holds far more detail"
    BESIDE_ORIGINAL = "the original was used alone"
    LESSER_VIEW = "other views promised more"
    BLURRED = "the input is blurred all over, as if on purpose"
    UNSUPPORTED = "the input bears out none of its detail"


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
        return cls(photo, data, image.full_size, Landmarks(image.rgb()))


class Loaded(NamedTuple):
    """A candidate's pixels."""

    rgb: Bytes
    alpha: Samples | None


@dataclass(eq=False)
class Candidate:
    """A photo that shares a view with the input.

    `framing`, `same_photo` and `unused` start as the quick look at its preview left them, and are put
    right when the photo itself is read.
    """

    photo: Photo
    size: Size
    input_size: Size
    overlap: Overlap
    decode: Callable[..., Image]
    on_fault: Callable[[Photo, object], None]
    is_named: bool

    def __post_init__(self) -> None:
        self.framing = Framing.of(self.overlap.homography, self.input_size, self.size)
        self.same_photo = self.overlap.same_photo
        self.unused = Unused.NO_SHARPER if self.is_too_small and not self.same_photo else None

    @property
    def zoom(self) -> float:
        """How many of its pixels span one of the input's."""
        return zoom(self.overlap.homography, self.size, self.input_size)

    @property
    def is_too_small(self) -> bool:
        """To be worth using as a view."""
        return self.zoom < _LEAST_VIEW_ZOOM

    def load(self, image: Image, scale: float) -> Loaded | None:
        """In the image's colour space, and fine enough for a result `scale` times larger."""
        try:
            photo = self.decode(long_side=math.ceil(max(self.size) * min(scale / self.zoom, 1)))
            if self.same_photo and np.remainder(photo.full_size, photo.size).any():
                photo = self.decode()  # an uneven reduction would shift it by a fraction of a pixel
        except ImageError as error:
            self.unused = Unused.UNREADABLE
            self.on_fault(self.photo, error)
            return None
        self.size = photo.full_size  # an index of format 1 may have rounded it
        rgb = photo.rgb(image.profile)
        if photo.alpha is None or image.alpha is not None:
            return Loaded(rgb, photo.alpha)
        # A cut-out's copy was laid on some colour, which then fills its corners.
        backdrop = np.median(image.levels()[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
        opacity = to_levels(photo.alpha)[..., None] / 255
        return Loaded(to_bytes(backdrop + opacity * (rgb - backdrop)), photo.alpha)

    def as_match(self) -> Match:
        width = self.input_size[1]
        if self.unused is Unused.NO_SHARPER:
            best_width = width
        elif self.same_photo:
            best_width = round(self.framing.without_padding(self.input_size).native_size[1])
        else:
            best_width = round(width * min(self.zoom, MAX_SCALE))
        left, top, right, bottom = self.framing.box
        return Match(
            kind="original" if self.same_photo else "view",
            uri=uri_of(self.photo),
            id=self.photo.id,
            path=self.photo.path,
            height=self.size[0],
            width=self.size[1],
            box=Box(left=left, top=top, right=right, bottom=bottom),
            mirrored=self.framing.is_mirrored,
            turn=self.framing.turn,
            best_width=max(best_width, width),
            credit=self.photo.credit,
            unused=self.unused,
        )


def from_library(image: Image, verified: Neighbors) -> list[Candidate]:
    """A photo that later proves unreadable adds its warning to `verified`."""
    return [
        Candidate(m.photo, m.scene.size, image.size, m.overlap, m.load, verified.skip, False)
        for m in verified.found
        if m.overlap
    ]


def from_names(
    image: Image, named: Sequence[NamedPhoto], warnings: list[str]
) -> Iterator[Candidate]:
    def warn(photo: Photo, reason: object) -> None:
        warnings.append(f"the reference {photo.path} was not used: {reason}")

    query = Pose(image.rgb())
    for one in named:
        overlap = one.landmarks.locate(query.probe)
        if not (overlap and (overlap.same_photo or overlap.is_plain_view)):
            overlap = one.landmarks.locate_copy(query) or overlap
        if overlap:
            yield Candidate(
                one.photo, one.size, image.size, overlap, partial(decode, one.data), warn, True
            )
        else:
            warn(one.photo, "no common view was found")
