"""What a report needs of a result beyond its record: the input, and where each source was used.

An exhibit is stored with every result, so it has to be quick to make. It holds no pixel of a source.
Those are read when a page is drawn, so a photo that has been removed from the library stays gone.
"""

import posixpath
from dataclasses import replace

import cv2
import numpy as np
from google.protobuf.message import DecodeError

from beam_jobs.query.enlargement import Notes
from beam_jobs.storage import files
from schemas.query_pb2 import Exhibit, Region
from sr_engine.arrays import Floats, Mask, size_of
from sr_engine.errors import ImageError
from sr_engine.imaging.encode import encode
from sr_engine.imaging.formats import Format
from sr_engine.imaging.image import Image
from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.resample import with_long_side

FOLDER = ".exhibits"
"""Beside the results. It is hidden, so no search for photos or records looks into it."""
_EXACT_PIXELS = 250_000
_JPEG_SIDE = 65_500  # the format's limit
_MAP_SIDE = 1280  # no page draws a region more finely


def make_exhibit(image: Image, notes: Notes) -> Exhibit:
    """For the result that was made from the input `image`. It shows the first frame."""
    image = replace(image, frames=1)
    if image.alpha is not None:
        image = image.with_levels(image.levels())  # without the colours that transparency hides
    regions = (
        make_region(one.source.id, one.map, one.homography, one.segments)
        for one in notes.contributions
    )
    kind: Format = "jpeg" if _suits_jpeg(image) else "png"
    return Exhibit(input=encode(replace(image, metadata=Metadata()), kind), regions=regions)


def make_region(
    photo_id: str, where: Floats, homography: Floats | None, segments: Mask | None = None
) -> Region:
    """`where` is an (H, W) map from 0 to 1. See `Region` in the schema for the rest."""
    return Region(
        id=photo_id,
        map=_pack(where),
        homography=None if homography is None else homography.ravel().tolist(),
        segments=None if segments is None else _pack(segments.astype(np.float32)),
    )


def unpack(stored: bytes) -> Floats:
    """A region's `map` or `segments`, as (H, W) values from 0 to 1."""
    grey = cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_GRAYSCALE) if stored else None
    if grey is None:
        raise ImageError("its stored map is damaged")
    return grey / np.float32(255)


def write_exhibit(output: str, exhibit: Exhibit) -> None:
    files.write(exhibit_uri(output), exhibit.SerializeToString())


def read_exhibit(output: str) -> Exhibit:
    """It is empty if the result has none, or a damaged one."""
    try:
        return Exhibit.FromString(files.read(exhibit_uri(output)))
    except FileNotFoundError, DecodeError:
        return Exhibit()


def exhibit_uri(output: str) -> str:
    folder, name = posixpath.split(output)
    return files.join(folder, FOLDER, f"{posixpath.splitext(name)[0]}.exhibit")


def _suits_jpeg(image: Image) -> bool:
    """As a PNG, a large input that was compressed with loss takes many times its file's size."""
    is_large = image.size[0] * image.size[1] > _EXACT_PIXELS
    return image.lossy and is_large and image.alpha is None and max(image.size) <= _JPEG_SIDE


def _pack(values: Floats) -> bytes:
    grey = cv2.convertScaleAbs(values, alpha=255)
    if max(grey.shape) > _MAP_SIDE:
        size = with_long_side(size_of(grey), _MAP_SIDE)[::-1]
        # A page hides a source where its map is 0, so shrinking may not blur such a place away.
        grey, unused = (
            cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
            for plane in (grey, np.uint8(255) * (grey == 0))
        )
        grey[unused > 0] = 0
    return cv2.imencode(".png", grey)[1].tobytes()
