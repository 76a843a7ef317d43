"""Scoring the methods."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import get_args

from beam_jobs.api.arguments import Sources, sources_of
from beam_jobs.evaluation import scoring, studies
from beam_jobs.evaluation.findings import Findings
from beam_jobs.evaluation.trial import Contender, Study, Trial
from beam_jobs.jobs.launcher import Watcher, launching
from beam_jobs.library.search import Library
from beam_jobs.pictures.comparison import Comparison
from beam_jobs.pictures.findings import write_findings
from beam_jobs.pictures.places import checked_page
from beam_jobs.pictures.vote import Vote
from beam_jobs.query.names import InputNames
from beam_jobs.storage.files import Location
from beam_jobs.storage.photos import find_photos
from schemas.index_pb2 import Photo
from sr_engine.errors import UsageError


@dataclass
class Evaluation:
    rows: list[scoring.Row] = field(default_factory=list)
    """For each photo and method."""
    failed: list[scoring.Failed] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)

    @property
    def means(self) -> list[scoring.Row]:
        return scoring.summarise(self.rows)


def evaluate(
    photos: Sources,
    trial: Trial = Trial(),
    *,
    index: Location | None = None,
    report: Location | None = None,
    vote: Location | None = None,
    watcher: Watcher | None = None,
    on_scored: Callable[[scoring.Scored], None] = lambda _: None,
) -> Evaluation:
    """Shrink full-size photos, enlarge them again, and score each method against the originals.

    `report` names a page that compares the results, and `vote` one for a blind choice between two methods.
    """
    contenders = trial.contenders(has_index=index is not None)
    if vote is not None and len(contenders) != 2:
        raise UsageError("a vote is between two methods; give --method twice")
    if vote is not None and report is not None and checked_page(vote) == checked_page(report):
        raise UsageError("the report and the vote need a file each")
    found = list(find_photos(sources_of(photos)))
    names = InputNames(found)
    comparison = Comparison(checked_page(report), trial, names) if report is not None else None
    poll = Vote(checked_page(vote), contenders) if vote is not None else None
    evaluation = Evaluation()
    with _cases(found, trial, contenders, index, watcher, evaluation.failed) as (cases, library):
        for scored in scoring.score_cases(cases, trial, library):
            evaluation.rows += scoring.rows_of(scored)
            evaluation.warnings |= scored.warnings
            if comparison:
                comparison.add(scored)
            if poll:
                poll.add(scored)
            on_scored(scored)
    if comparison:
        comparison.write(evaluation.means, evaluation.failed)
    if poll and evaluation.rows:
        poll.write()
    return evaluation


def study(
    name: Study,
    photos: Sources,
    trial: Trial = Trial(),
    *,
    index: Location | None = None,
    report: Location | None = None,
    watcher: Watcher | None = None,
) -> tuple[Findings, list[scoring.Failed]]:
    """Run one of the papers' experiments on full-size photos. `report` names a page with plots."""
    if name not in get_args(Study):
        raise UsageError(f"the study must be one of {', '.join(get_args(Study))}")
    page = checked_page(report) if report is not None else None
    failed: list[scoring.Failed] = []
    found = list(find_photos(sources_of(photos)))
    contenders = studies.TEXTURE_CONTENDERS if name == "texture" else ("bicubic",)
    with _cases(found, trial, contenders, index, watcher, failed) as (cases, library):
        if name == "self":
            findings = studies.self_study(cases, trial)
        elif library is None:
            raise UsageError(f"the {name} study needs --index")
        elif name == "patches":
            findings = studies.patch_study(cases, library)
        else:
            findings = studies.texture_study(cases, trial, library)
    findings.tables[:] = [table for table in findings.tables if table.rows]
    if page:
        write_findings(findings, failed, page)
    return findings, failed


@contextmanager
def _cases(
    found: list[Photo],
    trial: Trial,
    contenders: Sequence[Contender],
    index: Location | None,
    watcher: Watcher | None,
    failed: list[scoring.Failed],
) -> Iterator[tuple[Iterator[scoring.Case], Library | None]]:
    """The photos as test cases, made one at a time, and the library that is open meanwhile."""
    with (
        Library(index) if index is not None else nullcontext() as library,
        launching(watcher) as progress,
    ):

        def counted() -> Iterator[Photo]:
            progress.expect(len(found))
            for photo in found:
                yield photo
                progress.advance()

        yield scoring.make_cases(counted(), trial, contenders, library, failed), library
