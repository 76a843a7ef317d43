"""Finding the originals of copies."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from beam_jobs.api.arguments import Sources, check_reach, sources_of
from beam_jobs.api.each_photo import run_task
from beam_jobs.jobs.launcher import Watcher
from beam_jobs.pictures.match_table import write_csv
from beam_jobs.query.matching import Matching
from beam_jobs.storage import files
from beam_jobs.storage.files import Location
from schemas.query_pb2 import Match
from sr_engine.errors import UsageError

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions


def match(
    inputs: Sources,
    index: Location,
    *,
    csv: Location | None = None,
    options: "PipelineOptions | None" = None,
    watcher: Watcher | None = None,
    on_match: Callable[[Match], None] = lambda _: None,
) -> list[Match]:
    """Name the original, or else another view, of each photo in some files, folders or globs."""
    sources, task = sources_of(inputs), Matching.of(index)
    check_reach(options, sources, index)
    if csv is not None and not str(csv).lower().endswith(".csv"):
        raise UsageError(f"the name of the sheet must end in .csv, unlike {csv}")
    if csv is not None:
        files.require_folder(files.absolute(csv).rpartition("/")[0] or "/")
    matches = run_task(
        task, sources, Match, on_match, scratch=task.index, options=options, watcher=watcher
    )
    if csv is not None:
        write_csv(matches, csv)
    return matches
