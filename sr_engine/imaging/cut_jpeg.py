"""JPEGs that do not end as they should: cut short, without an end marker, or running into a trailer.

Viewers show what there is. The markers are those of ITU-T T.81, table B.1.
"""

import io
import re
from dataclasses import dataclass, field

import numpy as np
import PIL.Image

from sr_engine.errors import ImageError

_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # not a stuffed byte, a restart or padding
_SCAN = 0xDA  # SOS
_PROGRESSIVE = {0xC2, 0xCA}  # SOF2 and SOF10
_FRAMES = {0xC0, 0xC1, 0xC3, 0xC9, *_PROGRESSIVE}  # and SOF0, SOF1, SOF3 and SOF9
_BETWEEN_SCANS = {0xC4, 0xCC, _SCAN, 0xDB, 0xDD, 0xFE}  # DHT, DAC, SOS, DQT, DRI and COM
_RESTARTS = range(0xD0, 0xD8)
_COEFFICIENTS = 64  # of a block
_UNSENT_BITS = 0x0F  # in the last byte of a scan's header, how many low bits are left for later
_ZERO_PADDING = 64  # bytes; an unfinished download or a recovered file ends in many more
_MOST_MISSING = 0.5  # of the rows
# Arbitrary data for a decoder that wants more. It holds every restart marker, since any may be due.
_FILLER = b"".join(bytes(range(90, 250, 3)) + bytes([0xFF, restart]) for restart in _RESTARTS)


@dataclass
class _Layout:
    """Where a JPEG's own data ends, and what its scans have promised up to there."""

    end: int = 0
    is_closed: bool = False
    is_progressive: bool = False
    components: bytes = b""
    scans: list[set[tuple[int, int]]] = field(default_factory=list)
    """The pairs of component and coefficient in each scan."""
    exact: set[tuple[int, int]] = field(default_factory=set)
    """The pairs that have been given down to their last bit."""

    def has_every_scan(self) -> bool:
        return bool(self.scans) and len(self.exact) >= _COEFFICIENTS * len(self.components)

    def add_scan(self, header: bytes) -> None:
        first, last, bits = header[-3:] if self.is_progressive else (0, _COEFFICIENTS - 1, 0)
        self.scans.append({(c, k) for c in header[1:-3:2] for k in range(first, last + 1)})
        if not bits & _UNSENT_BITS:
            self.exact |= self.scans[-1]


def is_closed(data: bytes) -> bool:
    """Whether the picture's data is followed by an end marker, whatever comes after that."""
    return data.endswith(_END) or _layout(data).is_closed


def has_every_scan(data: bytes) -> bool:
    """Whether its scans' headers together promise every bit of every coefficient."""
    return _layout(data).has_every_scan()


def repaired(data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """A JPEG that ends properly, and a warning if pixels are missing.

    Raises `ImageError` if most of them are.
    """
    layout = _layout(data)
    if not layout.scans:
        raise ImageError("damaged image: it is truncated before its first pixel")
    body = data[: layout.end]
    if not layout.is_closed and body.endswith(bytes(_ZERO_PADDING)):
        body = body.rstrip(b"\0")
    body = body.rstrip(b"\xff")  # half of a marker or of a stuffed byte
    missing = _missing_share(body)
    if not missing and (layout.is_closed or layout.has_every_scan()):
        return body + _END, ()
    if len(layout.scans) == 1 and layout.has_every_scan():
        is_usable = missing <= _MOST_MISSING
        warning = (
            f"the file is cut short, so the last {max(missing, 0.01):.0%} of its rows lack pixels"
        )
    else:  # each scan adds detail to the whole picture
        given = set().union(*(layout.scans[:-1] if missing else layout.scans))
        is_usable = {(layout.components[0], k) for k in range(_COEFFICIENTS)} <= given
        warning = "the file is cut short, so some of its detail is missing"
    if not is_usable:
        raise ImageError("damaged image: it is truncated, and most of it is missing")
    return body + _END, (warning,)


def _missing_share(body: bytes) -> float:
    """The share of rows that the last scan lacks. Only those change when more data is given."""
    plain, filled = (
        np.asarray(PIL.Image.open(io.BytesIO(body + ending), formats=["JPEG"]))
        for ending in (_END, _FILLER + _END)
    )
    changed = (plain != filled).reshape(len(plain), -1).any(axis=1)
    return 1 - int(changed.argmax()) / len(changed) if changed.any() else 0


def _layout(data: bytes) -> _Layout:
    layout, at = _Layout(), len(_START)
    while found := _MARKER.search(data, at):
        marker, start = found[0][1], found.end()
        at = start + int.from_bytes(data[start : start + 2])
        is_foreign = layout.has_every_scan() or (layout.scans and marker not in _BETWEEN_SCANS)
        if found[0] == _END or is_foreign or not start + 2 <= at <= len(data):
            layout.end, layout.is_closed = found.start(), found[0] == _END
            return layout
        segment = data[start + 2 : at]
        if marker in _FRAMES:
            layout.components, layout.is_progressive = segment[6::3], marker in _PROGRESSIVE
        elif marker == _SCAN:
            layout.add_scan(segment)
    layout.end = len(data)
    return layout
