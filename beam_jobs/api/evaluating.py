"""Scoring the methods."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import get_args

from beam_jobs.api.arguments import Sources, sources_of
from beam_jobs.evaluation import scoring, studies
from beam_jobs.evaluation.findings import Findings
from beam_jobs.evaluation.trial import Study, Trial
from beam_jobs.jobs.launcher import Watcher, launching
from beam_jobs.library.search import Library
from beam_jobs.pictures import evaluation as pages
from beam_jobs.storage import files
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

    `report` names a page with crops side by side, and `vote` one for a blind choice between two methods.
    """
    contenders = trial.contenders(has_index=index is not None)
    if vote is not None and len(contenders) != 2:
        raise UsageError("a vote is between two methods; give --method twice")
    if vote is not None and vote == report:
        raise UsageError("the report and the vote need a file each")
    evaluation, cards, ballots = Evaluation(), list[object](), list[object]()
    with _cases(photos, trial, index, watcher, evaluation.failed, report, vote) as (cases, library):
        for scored in scoring.score_cases(cases, trial, library):
            evaluation.rows += scoring.rows_of(scored)
            evaluation.warnings |= scored.warnings
            if report is not None and len(cards) < pages.MOST_SHOWN:
                cards.append(pages.comparison_card(scored))
            if vote is not None and len(ballots) < pages.MOST_SHOWN:
                ballots.append(pages.ballot(scored))
            on_scored(scored)
    if report is not None and cards:
        pages.write_comparison(report, evaluation.means, cards, trial)
    if vote is not None and ballots:
        pages.write_vote(vote, contenders, ballots)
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
    failed: list[scoring.Failed] = []
    with _cases(photos, trial, index, watcher, failed, report) as (cases, library):
        if name == "self":
            findings = studies.self_study(cases, trial)
        elif library is None:
            raise UsageError(f"the {name} study needs --index")
        elif name == "patches":
            findings = studies.patch_study(cases, library)
        else:
            findings = studies.texture_study(cases, trial, library)
    findings.tables[:] = [table for table in findings.tables if table.rows]
    if report is not None and findings.tables:
        pages.write_findings(report, findings)
    return findings, failed


@contextmanager
def _cases(
    photos: Sources,
    trial: Trial,
    index: Location | None,
    watcher: Watcher | None,
    failed: list[scoring.Failed],
    *page_files: Location | None,
) -> Iterator[tuple[Iterator[scoring.Case], Library | None]]:
    for location in page_files:
        if location is not None:
            files.require_page_place(location)
    found = list(find_photos(sources_of(photos)))
    with (
        Library(index) if index is not None else nullcontext() as library,
        launching(watcher) as progress,
    ):

        def counted() -> Iterator[Photo]:
            progress.expect(len(found))
            for photo in found:
                yield photo
                progress.advance()

        yield scoring.make_cases(counted(), trial, library, failed), library
