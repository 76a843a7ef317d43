"""Checks that the functions share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from beam_jobs.library.catalog import open_catalog
from beam_jobs.library.folder import IndexFolder
from beam_jobs.storage.files import Location, Locations, each_of
from beam_jobs.storage.passing_over import exclusions
from beam_jobs.storage.photos import absolute_sources, find_photos, require_photos
from sr_engine.errors import UsageError

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

Sources = Locations
"""Files, folders or globs."""


def locations_of(given: Sources) -> list[str]:
    return absolute_sources(each_of(given))


def sources_of(given: Sources) -> list[str]:
    """Like `locations_of`, and each has to give a photo."""
    return require_photos(locations_of(given))


def exclusions_of(given: Sequence[Location], sources: list[str]) -> tuple[str, ...]:
    """What to leave out of some inputs. It is a wrong call to leave out every photo."""
    if (patterns := exclusions(given)) and next(find_photos(sources, patterns), None) is None:
        raise UsageError("every photo is excluded")
    return patterns


def check_reach(
    options: PipelineOptions | None,
    locations: Iterable[Location | None],
    index: Location | None = None,
) -> None:
    """Refuse a job whose workers could not reach the locations, or all that the index relies on."""

    def needed() -> Iterator[Location | None]:
        yield from locations
        if index is not None:
            folder = IndexFolder.open(index)
            yield from (index, folder.manifest.qdrant)
            yield from (page.local_root for page in open_catalog(folder).head().pages.values())

    if options is not None:
        from beam_jobs.jobs import placement

        placement.check_placement(options, needed())
