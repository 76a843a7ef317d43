"""Commands that show what the methods can do."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from beam_jobs.cli.terminal import emit, progress_bar, say
from beam_jobs.evaluation.trial import Trial

if TYPE_CHECKING:
    from beam_jobs.evaluation.scoring import Row

_COLUMNS = {
    "psnr": ("PSNR", "{:.2f}"),
    "ssim": ("SSIM", "{:.4f}"),
    "gain": ("Gain", "{:+.2f}"),
    "worst_gain": ("Worst", "{:+.2f}"),
    "detail": ("Detail", "{:.2f}"),
    "seconds": ("Seconds", "{:.3f}"),
}


def demo(*, out: Path = Path("demo")) -> None:
    """Index some bundled photos, enlarge another, and draw a comparison.

    Parameters
    ----------
    out
        The folder for the picture.
    """
    from beam_jobs.demo import run_demo

    say("Indexing the photos that scikit-image bundles, then enlarging one that is not among them.")
    picture, evaluation = run_demo(out)
    _print_table(evaluation.means)
    emit(f"Open {picture}")


def evaluate(
    *photos: str,
    index: str | None = None,
    trial: Annotated[Trial, Parameter(name="*")] = Trial(),
    each: bool = False,
    json: bool = False,
) -> int:
    """Shrink full-size photos, enlarge them again, and score each method against the originals.

    Parameters
    ----------
    photos
        Files, folders or globs; local, gs:// or s3://.
    index
        The library to take detail from.
    each
        Give each photo's figures before the means.
    json
        Print one JSON object a line.
    """
    from beam_jobs import api
    from beam_jobs.storage.photos import uri_of

    with progress_bar("Scoring") as bar:
        evaluation = api.evaluate(photos, trial, index=index, watcher=bar)
    for warning in evaluation.warnings:
        say(f"Warning: {warning}")
    for failed in evaluation.failed:
        say(f"Failed: {uri_of(failed.photo)}: {failed.error}")
    rows = [*(evaluation.rows if each else []), *evaluation.means]
    if json:
        for row in rows:
            subject = {"input": row.input} if row.input else {"photos": row.photos}
            emit(
                {
                    "method": row.method,
                    **subject,
                    **{k: round(v, 4) for k, v in row.figures.items()},
                }
            )
    elif rows:
        _print_table(rows)
    return 1 if evaluation.failed else 0


def _print_table(rows: Sequence["Row"]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    numbers = (Column(title, justify="right") for title, _ in _COLUMNS.values())
    table = Table("Method", "Photos", *numbers, box=None, pad_edge=False)
    for row in rows:
        cells = (
            form.format(row.figures[n]) if n in row.figures else ""
            for n, (_, form) in _COLUMNS.items()
        )
        table.add_row(row.method, Path(row.input).name or str(row.photos), *cells)
    Console(markup=False, emoji=False, width=200).print(table)
