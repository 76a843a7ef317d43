"""The command that names the originals of copies."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from beam_jobs.cli.terminal import (
    BeamOptions,
    emit,
    print_table,
    progress_bar,
    say,
    say_problems,
    say_unread,
)
from beam_jobs.query.wording import edits_of
from beam_jobs.storage import files

if TYPE_CHECKING:
    from schemas.query_pb2 import Match

_COUNTED = {
    "original": "with an original",
    "view": "with another view",
    "none": "with no match",
    "failed": "failed",
}


def match(
    *inputs: str,
    index: str,
    exclude: tuple[str, ...] = (),
    csv: str | None = None,
    report: str | None = None,
    json: bool = False,
    options: BeamOptions = None,
) -> int:
    """Find each photo's original in the library, or else another view of its place.

    Nothing is enlarged. Beam's own flags, such as --runner, are accepted.

    Parameters
    ----------
    inputs
        Files, folders or globs; local, gs:// or s3://.
    index
        The library to look in.
    exclude
        A name, path or quoted glob of inputs to leave out; repeat it for more.
    csv
        Also write a sheet to this file, with a row for each input.
    report
        Also write an HTML page, to this file, that shows each input beside its match.
    json
        Print one JSON object a line.
    """
    from beam_jobs import api
    from schemas.json import to_json

    def show(found: Match) -> None:
        say_problems(found)
        if json:
            emit(to_json(found, without="exhibit"))

    unread = Counter[str]()
    with progress_bar("Matching") as bar:
        matches = api.match(
            inputs,
            index,
            exclude=exclude,
            csv=csv,
            report=report,
            options=options,
            watcher=bar,
            on_match=show,
            on_unread=unread.update,
        )
    if not json:
        _print_matches(matches)
    counts = Counter(found.kind or found.status for found in matches)
    tally = ", ".join(f"{counts[kind]} {words}" for kind, words in _COUNTED.items() if counts[kind])
    say(f"{len(matches)} {'input' if len(matches) == 1 else 'inputs'}{tally and ': '}{tally}.")
    say_unread(unread)
    return 1 if counts["failed"] else 0


def describe_match(found: Match) -> str:
    """What `upscale` says of one input."""
    if found.kind == "none":
        return "no match"
    remarks = [f"{found.width} x {found.height}", *edits_of(found)]
    others = [f"; also {part.path}" for part in _other_parts(found)]
    unused = f"; not used: {found.unused}" if found.unused else ""
    return f"{found.kind} {found.path} ({', '.join(remarks)}){unused}{''.join(others)}"


def _other_parts(found: Match) -> list[Match]:
    """The originals of a collage's other pictures."""
    return [part for part in found.further if part.kind == "original" and not part.unused]


def _print_matches(matches: Sequence[Match]) -> None:
    folder = files.split(os.path.commonprefix([m.input for m in matches]))[0]  # noqa: RUF071
    rows = []
    for found in matches:
        name = found.input.removeprefix(files.join(folder, ""))
        rows.append(_row(name, found))
        rows += [_row("", part) for part in _other_parts(found)]
    print_table(("Input", "Kind", "Photo", "Shows", "Size", "Best width", ""), *rows, left=4)


def _row(name: str, found: Match) -> tuple[str, ...]:
    if not found.path:
        return name, found.kind or found.status, "", "", "", "", ""
    shows, size = ", ".join(edits_of(found)) or "all", f"{found.width} x {found.height}"
    return name, found.kind, found.path, shows, size, str(found.best_width), found.unused
