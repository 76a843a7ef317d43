"""Finding the originals of copies."""

from __future__ import annotations  # so that signatures can be read without importing Beam

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from beam_jobs.api.arguments import Sources, check_reach, exclusions_of, sources_of
from beam_jobs.api.each_photo import Inputs, run_task
from beam_jobs.jobs.launcher import Watcher
from beam_jobs.pictures.match_report import write_match_report
from beam_jobs.pictures.match_table import write_csv
from beam_jobs.pictures.places import checked_page, checked_place
from beam_jobs.pictures.source_photos import SourcePhotos
from beam_jobs.query.matching import Matching
from beam_jobs.query.names import InputNames
from beam_jobs.storage.files import Location
from beam_jobs.storage.photos import OnUnread
from schemas.query_pb2 import Match

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions


def match(
    inputs: Sources,
    index: Location,
    *,
    exclude: Sequence[Location] = (),
    csv: Location | None = None,
    report: Location | None = None,
    options: PipelineOptions | None = None,
    watcher: Watcher | None = None,
    on_match: Callable[[Match], None] = lambda _: None,
    on_unread: OnUnread = lambda _: None,
) -> list[Match]:
    """Name the original, or else another view, of each photo in some files, folders or globs.

    `csv` names a sheet with a row for each, and `report` a page that shows each beside its match.
    """
    sources, task = sources_of(inputs), Matching.of(index, exhibits=report is not None)
    patterns = exclusions_of(exclude, sources)
    check_reach(options, sources, index)
    sheet = checked_place(csv, ".csv") if csv is not None else None
    page = checked_page(report) if report is not None else None
    found = Inputs.find(sources, patterns, on_unread)
    matches = run_task(
        task, found, Match, on_match, scratch=task.index, options=options, watcher=watcher
    )
    if sheet:
        write_csv(matches, sheet)
    if page:
        write_match_report(matches, InputNames(found.photos), SourcePhotos.of(task.index), page)
    return matches
