"""Words that the console and the pages share. This module is light enough for the command line's help."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemas.query_pb2 import Match

_NOT_IN_A_NAME = r"(?<![\w.)\]])"
_BEFORE_ANY_REASON = r"(?:(?!: ).)*"  # a reason may hold a slash too: "Input/output error"
# From the start of a URI, an absolute path or a Windows path, to its last separator.
_FOLDERS = re.compile(
    rf"{_NOT_IN_A_NAME}(?:(?:\w+:/)?/{_BEFORE_ANY_REASON}/|[A-Za-z]:[/\\]{_BEFORE_ANY_REASON}[/\\])"
)
_WHOLE_SIDE = 0.99  # a crop that keeps more of each side than this is not mentioned


def without_folders(error: str) -> str:
    """A message that is fit to be passed on: an absolute path in it is cut down to its last name."""
    return _FOLDERS.sub("", error)


def edits_of(found: Match) -> list[str]:
    """How the input frames the photo that it matches; nothing if it shows all of it, upright."""
    box = found.box
    width, height = box.right - box.left, box.bottom - box.top
    is_whole = width > _WHOLE_SIDE * found.width and height > _WHOLE_SIDE * found.height
    edits = [] if is_whole else [f"the {width} x {height} part at ({box.left}, {box.top})"]
    if found.kind == "original" and found.turn:
        edits.append(f"turned {found.turn:g} degrees")
    return [*edits, "mirrored"] if found.mirrored else edits
