"""Commands that show what the methods can do."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from beam_jobs.cli.terminal import emit, print_table, progress_bar, say
from beam_jobs.evaluation.trial import COLUMNS, Study, Trial
from beam_jobs.storage import files
from sr_engine.errors import UsageError

if TYPE_CHECKING:
    from beam_jobs.evaluation.findings import Findings
    from beam_jobs.evaluation.scoring import Failed, Row

_JSON_DIGITS = 4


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
    _print_scores(evaluation.means)
    emit(f"Open {picture}")


def evaluate(
    *photos: str,
    index: str | None = None,
    trial: Annotated[Trial, Parameter(name="*")] = Trial(),
    each: bool = False,
    report: str | None = None,
    vote: str | None = None,
    study: Study | None = None,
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
    report
        Also write an HTML page, to this file: each photo by each method, or a study's plots.
    vote
        Also write an HTML page, to this file, for a blind vote between two methods.
    study
        Run one of the papers' experiments instead: patches (which examples predict detail best),
        texture (matched against random scenes) or self (the effect of each stage).
    json
        Print one JSON object a line.
    """
    from beam_jobs import api

    if study:
        if vote or each or trial.method:
            raise UsageError("a study chooses its own methods, and takes no --vote or --each")
        with progress_bar("Studying") as bar:
            findings, failed = api.study(
                study, photos, trial, index=index, report=report, watcher=bar
            )
        _print_findings(findings, json=json)
        return _report_failures(failed)
    with progress_bar("Scoring") as bar:
        evaluation = api.evaluate(photos, trial, index=index, report=report, vote=vote, watcher=bar)
    for warning in sorted(evaluation.warnings):
        say(f"Warning: {warning}")
    rows = [*(evaluation.rows if each else []), *evaluation.means]
    if json:
        for row in rows:
            subject = {"input": row.input} if row.input else {"photos": row.photos}
            figures = {name: round(value, _JSON_DIGITS) for name, value in row.figures.items()}
            emit({"method": row.method, **subject, **figures})
    elif rows:
        _print_scores(rows)
    return _report_failures(evaluation.failed)


def _report_failures(failed: Sequence[Failed]) -> int:
    from beam_jobs.storage.photos import uri_of

    for item in failed:
        say(f"Failed: {uri_of(item.photo)}: {item.error}")
    return 1 if failed else 0


def _print_findings(findings: Findings, *, json: bool) -> None:
    say(findings.method)
    for table in findings.tables:
        if json:
            for name, figures in table.rows.items():
                emit({"table": table.title, "row": name, "figures": figures})
        else:
            emit(f"\n{table.title}" + (f", by {table.x_label.lower()}" if table.x_label else ""))
            print_table(*table.lines())


def _print_scores(rows: Sequence[Row]) -> None:
    def line(row: Row) -> list[str]:
        figures = (
            form.format(row.figures[name]) if name in row.figures else ""
            for name, (_, form) in COLUMNS.items()
        )
        return [row.method, _shortened(row.input) or str(row.photos), *figures]

    print_table(["Method", "Photos", *(title for title, _ in COLUMNS.values())], *map(line, rows))


def _shortened(uri: str) -> str:
    """A file below the working folder is named from there, and any other in full."""
    return uri.removeprefix(files.join(files.absolute("."), ""))
