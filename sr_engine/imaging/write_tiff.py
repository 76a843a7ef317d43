"""Writing TIFF.

Neither Pillow nor tifffile writes both 16-bit colour and EXIF, so Pillow writes only the directories.
"""

import io
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, TiffTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from sr_engine.imaging.image import Image

_STRIP_BYTES = 1 << 20
_COUNT_BYTES, _ENTRY_BYTES = 2, 12  # a directory is a count, its entries, and a link to the next
_BLACK_IS_ZERO, _RGB = 1, 2
_DEFLATE, _HORIZONTAL_DIFFERENCES, _UNASSOCIATED_ALPHA = 8, 2, 2
_STARTS = {"<": b"II*\0", ">": b"MM\0*"}
_Tag = ExifTags.Base


def tiff(pages: Sequence[Image]) -> bytes:
    """Each page keeps its own size, depth, profile and metadata."""
    file, order = io.BytesIO(), pages[0].metadata.byte_order
    link = file.write(_STARTS[order])  # where the offset of the next directory goes
    file.write(bytes(4))
    for page in pages:
        file.write(bytes(file.tell() % 2))  # a directory starts on an even offset
        start, (directory, strips) = file.tell(), _directory_and_strips(page, order)
        block = directory.tobytes(start)
        file.writelines([block, *strips])
        file.seek(link)
        file.write(struct.pack(f"{order}I", start))
        file.seek(0, io.SEEK_END)
        link = start + _COUNT_BYTES + _ENTRY_BYTES * struct.unpack_from(f"{order}H", block)[0]
    return file.getvalue()


def _directory_and_strips(image: Image, order: str) -> tuple[ImageFileDirectory_v2, list[bytes]]:
    samples = np.atleast_3d(image.interleaved())
    rows = max(_STRIP_BYTES // samples[0].nbytes, 1)
    differences = np.diff(samples, axis=1, prepend=samples.dtype.type(0))
    differences = differences.astype(f"{order}u{samples.itemsize}", copy=False)
    strips = [
        zlib.compress(differences[top : top + rows].tobytes(), 1)
        for top in range(0, len(differences), rows)
    ]
    directory = ImageFileDirectory_v2(prefix=_STARTS[order][:2])
    directory.update(image.metadata.with_density_in_exif().tags())
    directory.update(
        {
            _Tag.ImageWidth: image.size[1],
            _Tag.ImageLength: image.size[0],
            _Tag.BitsPerSample: (image.bit_depth,) * samples.shape[2],
            _Tag.SamplesPerPixel: samples.shape[2],
            _Tag.PhotometricInterpretation: _BLACK_IS_ZERO if image.colour.ndim == 2 else _RGB,
            _Tag.Compression: _DEFLATE,
            _Tag.Predictor: _HORIZONTAL_DIFFERENCES,
            _Tag.RowsPerStrip: rows,
            _Tag.StripByteCounts: tuple(map(len, strips)),
            # Pillow counts these from the end of the directory.
            _Tag.StripOffsets: tuple(np.cumsum([0, *map(len, strips[:-1])]).tolist()),
        }
    )
    extras = {
        _Tag.InterColorProfile: image.profile,
        _Tag.XMLPacket: image.metadata.xmp,
        _Tag.IPTCNAA: image.metadata.iptc,
        _Tag.ExtraSamples: None if image.alpha is None else _UNASSOCIATED_ALPHA,
    }
    directory.tagtype[_Tag.IPTCNAA] = TiffTags.UNDEFINED
    directory.update({number: value for number, value in extras.items() if value})
    return directory, strips
