"""The pictures that a report shows beside a result: its sources, and where each was used."""

import numpy as np

from beam_jobs.query.enlargement import Enlargement
from schemas.query_pb2 import Exhibit, Result
from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.encode import encode_jpeg
from sr_engine.imaging.resample import resize, with_long_side

# Okabe and Ito's colours, which colour-blind readers can tell apart. The last stands for all others.
COLOURS = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)
MOST_SHOWN = 50
_SOURCE_SIDE, _MAP_SIDE = 240, 480


def make_exhibit(enlarged: Enlargement, record: Result) -> Exhibit:
    grey = luma(_fitted(enlarged.image.rgb(), _MAP_SIDE))[..., None]
    origins = np.repeat(0.6 * grey, 3, axis=2)
    for place, lender in enumerate(enlarged.notes.lenders):
        colour = np.array(COLOURS[min(place, len(COLOURS) - 1)], np.float32) * (
            0.55 + 0.45 * grey / 255
        )
        origins += resize(lender.map, size_of(grey)).clip(0, 1)[..., None] * (colour - 0.6 * grey)
    pictures = (_fitted(lender.pixels, _SOURCE_SIDE) for lender in enlarged.notes.lenders)
    jpegs = [encode_jpeg(to_bytes(picture), quality=85) for picture in (origins, *pictures)]
    return Exhibit(record=record, origins=jpegs[0], sources=jpegs[1:])


def _fitted(pixels: Bytes, side: int) -> Floats:
    return resize(pixels, with_long_side(size_of(pixels), side))
