"""Reading from the boxes of AVIF and HEIC (ISO/IEC 14496-12) what their decoders do not pass on."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress

from sr_engine.arrays import Size
from sr_engine.imaging.stated_colour import StatedColour

_VERSION_BYTES = 4  # a "full" box begins with its version and its flags
_HIGH_BIT_DEPTH, _TWELVE_BITS = 0x40, 0x20  # flags in av1C
_REPEAT_EDITS = 1  # a flag in elst


def stated_colour(data: bytes) -> StatedColour:
    """From the main picture's nclx. The decoder has already dealt with its range and matrix."""
    for kind, body in _properties(data):
        if kind == b"colr" and bytes(body[:4]) == b"nclx":
            return StatedColour.of_code_points(*struct.unpack_from(">HH", body, 4))
    return StatedColour()


def av1_bit_depth(data: bytes) -> int:
    flags = next((body[2] for kind, body in _properties(data) if kind == b"av1C"), 0)
    return 12 if flags & _TWELVE_BITS else 10 if flags & _HIGH_BIT_DEPTH else 8


def clean_aperture(data: bytes, size: Size) -> tuple[slice, slice]:
    """The rows and columns that are to be shown, before turning: all, unless a valid crop is stated."""
    crop = next((body for kind, body in _properties(data, only_main=True) if kind == b"clap"), b"")
    with suppress(struct.error, ValueError, ZeroDivisionError):
        width, height, right, down = (n / d for n, d in struct.iter_unpack(">iI", crop[:32]))
        top, left = (size[0] - height) / 2 + down, (size[1] - width) / 2 + right  # from the centre
        is_inside = 0 <= top <= size[0] - height and 0 <= left <= size[1] - width
        if is_inside and min(height, width) >= 1:
            return slice(int(top), int(top + height)), slice(int(left), int(left + width))
    return slice(0, size[0]), slice(0, size[1])


def plays(data: bytes) -> int:
    """How often a sequence is played, or 0 for ever: its track's length over that of its edit."""
    track = _inside(memoryview(data), b"moov", b"trak")
    header, edits = _inside(track, b"tkhd"), _inside(track, b"edts", b"elst")
    if not edits or not header:
        return 0
    if not edits[3] & _REPEAT_EDITS:
        return 1
    # A box's first byte is its version, and version 1 has times of 64 bits.
    whole = header[28:36] if header[0] else header[20:24]
    once = int.from_bytes(edits[8:16] if edits[0] else edits[8:12])
    is_endless = set(whole) == {0xFF}
    return math.ceil(int.from_bytes(whole) / once) if once and not is_endless else 0


def _properties(data: bytes, *, only_main: bool = False) -> list[tuple[bytes, memoryview]]:
    """The kind and body of each item property, those of the main picture first.

    A gain map or a thumbnail has its own, but a picture that is a grid may have only its tiles'.
    """
    meta = _inside(memoryview(data), b"meta")[_VERSION_BYTES:]
    every = list(_boxes(_inside(meta, b"iprp", b"ipco")))
    main = int.from_bytes(_inside(meta, b"pitm")[_VERSION_BYTES:])
    numbers = _property_numbers(_inside(meta, b"iprp", b"ipma"), main)
    own = [every[number - 1] for number in numbers if 0 < number <= len(every)]
    return own if only_main else own + every


def _property_numbers(associations: memoryview, item: int) -> list[int]:
    """An item's properties, counted from 1, as the ipma box lists them."""
    if not associations:
        return []
    id_bytes = 4 if associations[0] else 2  # by the box's version
    number_bytes = 2 if associations[3] & 1 else 1  # by its flags
    without_flag = (1 << 8 * number_bytes - 1) - 1  # a number's top bit marks it as essential
    at = (
        _VERSION_BYTES + 4
    )  # after the count of entries, each of which is an id, a count and numbers
    while (start := at + id_bytes + 1) <= len(associations):
        end = start + associations[start - 1] * number_bytes
        if int.from_bytes(associations[at : start - 1]) == item:
            fields = (associations[i : i + number_bytes] for i in range(start, end, number_bytes))
            return [int.from_bytes(field) & without_flag for field in fields]
        at = end
    return []


def _inside(data: memoryview, *path: bytes) -> memoryview:
    """The body of a nested box, which is empty if there is none."""
    for wanted in path:
        data = next((body for kind, body in _boxes(data) if kind == wanted), data[:0])
    return data


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8:
        (size, kind), header = struct.unpack_from(">I4s", data), 8
        if size == 1:  # the real size follows, in 64 bits
            size, header = int.from_bytes(data[8:16]), 16
        size = max(size or len(data), header)
        yield kind, data[header:size]
        data = data[size:]
