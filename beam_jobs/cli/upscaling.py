"""The commands that enlarge photos and show the results."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from beam_jobs.cli.matching import describe_match
from beam_jobs.cli.terminal import BeamOptions, emit, progress_bar, say, say_problems, say_unread
from beam_jobs.query.settings import Settings

if TYPE_CHECKING:
    from schemas.query_pb2 import Outcome

SettingsFlags = Annotated[Settings, Parameter(name="*")]


def upscale(
    *inputs: str,
    out: str,
    index: str | None = None,
    reference: tuple[str, ...] = (),
    model: str | None = None,
    settings: SettingsFlags = Settings(),
    exclude: tuple[str, ...] = (),
    report: str | None = None,
    json: bool = False,
    options: BeamOptions = None,
) -> int:
    """Enlarge photos.

    Beam's own flags, such as --runner, are accepted.

    Parameters
    ----------
    inputs
        Files, folders or globs; local, gs:// or s3://.
    out
        The folder for the results and their records.
    index
        The library to take detail from.
    reference
        A larger photo of the same place, for the restore method; repeat it for more.
    model
        Your own upscaler, as an ONNX file, to take the plausible detail from.
    exclude
        A name, path or quoted glob of inputs to leave out; repeat it for more.
    report
        Also write an HTML page, to this file, for reviewing each result and its sources.
    json
        Print one JSON object a line.
    """
    from beam_jobs import api

    unread = Counter[str]()
    with progress_bar("Enlarging") as bar:
        outcomes = api.upscale(
            inputs,
            out,
            settings,
            index=index,
            references=reference,
            model=model,
            exclude=exclude,
            report=report,
            options=options,
            watcher=bar,
            on_outcome=lambda outcome: print_outcome(outcome, json=json),
            on_unread=unread.update,
        )
    if skipped := sum(outcome.status == "skipped" for outcome in outcomes):
        say(f"{skipped} of {len(outcomes)} were already done.")
    say_unread(unread)
    return 1 if any(outcome.status == "failed" for outcome in outcomes) else 0


def report(
    results: str,
    *,
    out: str | None = None,
    index: str | None = None,
    reference: tuple[str, ...] = (),
    inputs: tuple[str, ...] = (),
) -> None:
    """Write an HTML page for reviewing stored results. Nothing is enlarged.

    Parameters
    ----------
    results
        A folder that upscale or serve wrote to; local, gs:// or s3://.
    out
        The page's file. The default is report.html in that folder.
    index
        The library that the results took detail from, to show the sources' pictures.
    reference
        A photo that was named as a reference, to show its picture; repeat it for more.
    inputs
        A file, folder or glob with the inputs of results that were stored without theirs;
        repeat it for more.
    """
    from beam_jobs import api

    emit(api.report(results, out, index=index, references=reference, inputs=inputs or None))


def print_outcome(outcome: Outcome, *, json: bool) -> None:
    from schemas.json import to_json

    say_problems(outcome)
    if outcome.HasField("match") and not json:
        say(f"{outcome.input}: {describe_match(outcome.match)}")
    if json or outcome.output:
        emit(to_json(outcome) if json else outcome.output)
