"""Results go to standard output; progress and remarks go to standard error."""

import json
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

if TYPE_CHECKING:
    from schemas.query_pb2 import Match, Outcome

BeamOptions = Annotated[Any, Parameter(parse=False)]
"""Marks a command as a job that takes Beam's flags."""

_LOG_SECONDS = 5
_TABLE_WIDTH = 2000  # so wide that no cell is wrapped or cut


def say(text: str) -> None:
    sys.stderr.write(f"{text}\n")


def say_unread(counts: Mapping[str, int]) -> None:
    """Close a command with the count of its inputs whose types are not read, if there are any."""
    from beam_jobs.storage.passing_over import describe_unread

    if counts:
        say(f"Passed over {describe_unread(counts)}.")


def say_problems(report: Outcome | Match) -> None:
    for warning in report.warnings:
        say(f"Warning: {report.input}: {warning}")
    if report.error:
        say(f"Failed: {report.input}: {report.error}")


def emit(line: str | Mapping[str, object]) -> None:
    """Print a line of text or of JSON, in one write so that threads do not interleave."""
    sys.stdout.write(f"{line if isinstance(line, str) else json.dumps(line, ensure_ascii=False)}\n")
    sys.stdout.flush()


def print_table(header: Sequence[str], *rows: Sequence[str], left: int = 1) -> None:
    """The first `left` columns are aligned left."""
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *header[:left],
        *(Column(title, justify="right") for title in header[left:]),
        box=None,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, width=_TABLE_WIDTH).print(table)


class ProgressBar:
    """A bar on a terminal, and a line every few seconds anywhere else."""

    def __init__(self, label: str) -> None:
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        self.display = progress.Progress(
            *progress.Progress.get_default_columns(),
            progress.MofNCompleteColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._task = self.display.add_task(label, total=None)
        self._label, self._done, self._total, self._logged = label, 0, 0, time.monotonic()
        self._lock = threading.Lock()

    def expect(self, count: int) -> None:
        with self._lock:
            self._total += count
            self.display.update(self._task, total=self._total)

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            self.display.advance(self._task)
            if self.display.disable and time.monotonic() - self._logged > _LOG_SECONDS:
                self._logged = time.monotonic()
                say(f"{self._label}: {self._done} of {self._total}")


@contextmanager
def progress_bar(label: str) -> Iterator[ProgressBar]:
    bar = ProgressBar(label)
    with bar.display:
        yield bar
