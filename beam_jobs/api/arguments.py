"""Checks that the functions share."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from beam_jobs.library.catalog import current_catalog
from beam_jobs.library.folder import IndexFolder
from beam_jobs.storage.files import Location
from beam_jobs.storage.photos import require_photos

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

Sources = Location | Iterable[Location]
"""Files, folders or globs."""


def sources_of(given: Sources) -> list[str]:
    return require_photos([given] if isinstance(given, str | os.PathLike) else given)


def check_reach(
    options: "PipelineOptions | None",
    locations: Iterable[Location | None],
    index: Location | None = None,
) -> None:
    """Refuse a job whose workers could not reach the locations, or all that the index relies on."""

    def needed() -> Iterator[Location | None]:
        yield from locations
        if index is not None:
            folder = IndexFolder.open(index)
            yield from (index, folder.manifest.qdrant)
            with current_catalog(folder) as catalog:
                yield from catalog.roots()

    if options is not None:
        from beam_jobs.jobs import placement

        placement.check_placement(options, needed())
