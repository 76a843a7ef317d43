"""Matches as a sheet, for a spreadsheet program."""

import csv
import io
from collections.abc import Sequence

from beam_jobs.storage import files
from schemas.query_pb2 import Match

_COLUMNS = (
    *(
        "input",
        "status",
        "kind",
        "uri",
        "path",
        "id",
        "width",
        "height",
        "left",
        "top",
        "right",
        "bottom",
    ),
    *(
        "mirrored",
        "turn",
        "best_width",
        "author",
        "license",
        "source",
        "unused",
        "further",
        "error",
    ),
)
_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")


def write_csv(matches: Sequence[Match], location: files.Location) -> None:
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, _COLUMNS)
    writer.writeheader()
    for match in matches:
        writer.writerow({name: _as_text(cell) for name, cell in _cells(match).items()})
    # Excel reads a sheet as UTF-8 only if it starts with a byte order mark.
    files.write(files.absolute(location), sheet.getvalue().encode("utf-8-sig"))


def _cells(match: Match) -> dict[str, object]:
    cells: dict[str, object] = {
        name: getattr(match, name) for name in ("input", "status", "kind", "error")
    }
    if match.uri:
        cells |= {
            name: getattr(match, name)
            for name in ("uri", "path", "id", "width", "height", "best_width", "unused")
        }
        cells |= {name: getattr(match.box, name) for name in ("left", "top", "right", "bottom")}
        cells |= {name: getattr(match.credit, name) for name in ("author", "license", "source")}
        cells |= {"mirrored": "yes" if match.mirrored else "no", "turn": f"{match.turn:g}"}
        cells["further"] = "\n".join(f"{other.kind}: {other.uri}" for other in match.further)
    return cells


def _as_text(cell: object) -> object:
    """An author's name comes from a file's metadata, and a spreadsheet would run it as a formula."""
    is_formula = isinstance(cell, str) and (cell[:1] + cell.lstrip()[:1]).strip(" ").startswith(
        _FORMULA_STARTS
    )
    return f"'{cell}" if is_formula else cell
