"""Finding scenes and enlarging photos."""

from __future__ import annotations  # so that signatures can be read without importing Beam

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from beam_jobs.api.arguments import Sources, check_reach, exclusions_of, sources_of
from beam_jobs.api.each_photo import Inputs, run_task
from beam_jobs.jobs.launcher import Watcher
from beam_jobs.library.neighbors import Neighbors
from beam_jobs.library.search import TOP_SCENES, Library
from beam_jobs.pictures.places import checked_page
from beam_jobs.pictures.report import write_report
from beam_jobs.pictures.source_photos import SourcePhotos
from beam_jobs.query.batch import Batch
from beam_jobs.query.inputs import find_inputs
from beam_jobs.query.names import InputNames
from beam_jobs.query.settings import Settings
from beam_jobs.query.stored import stored_in, stored_of, with_inputs
from beam_jobs.storage import files
from beam_jobs.storage.files import Location, Locations
from beam_jobs.storage.photos import OnUnread, photo_file, read_photo
from schemas.query_pb2 import Outcome
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions


def read_image(location: Location) -> Image:
    try:
        return decode(read_photo(photo_file(location)))
    except ImageError as error:
        raise ImageError(f"{location}: {error}") from None


def neighbors(image: Location | Image, index: Location, *, k: int = TOP_SCENES) -> Neighbors:
    """The library photos most like an image. For many images, keep a `Library` open instead."""
    query = image if isinstance(image, Image) else read_image(image)
    with Library(index) as library:
        return library.nearest(query.rgb(), k)


def upscale(
    inputs: Sources,
    out: Location,
    settings: Settings = Settings(),
    *,
    index: Location | None = None,
    references: Locations = (),
    model: Location | None = None,
    exclude: Sequence[Location] = (),
    report: Location | None = None,
    options: PipelineOptions | None = None,
    watcher: Watcher | None = None,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    on_unread: OnUnread = lambda _: None,
) -> list[Outcome]:
    """Enlarge files, folders or globs into `out`.

    A photo whose result is already there is skipped, and one that fails stops no other.
    """
    sources, references = sources_of(inputs), files.each_of(references)
    patterns = exclusions_of(exclude, sources)
    check_reach(options, [*sources, out, *references, model], index)
    page = checked_page(report) if report is not None else None
    batch = Batch.of(out, settings, index, references, model)
    found = Inputs.find(sources, patterns, on_unread)
    outcomes = run_task(
        batch, found, Outcome, on_outcome, scratch=batch.out, options=options, watcher=watcher
    )
    if page:
        stored = stored_of(outcomes, InputNames(found.photos))
        write_report(stored, SourcePhotos.of(batch.index, batch.references), page)
    return outcomes


def report(
    results: Location,
    out: Location | None = None,
    *,
    index: Location | None = None,
    references: Locations = (),
    inputs: Sources | None = None,
) -> str:
    """Write a page for reviewing all that `upscale` or `serve` stored in a folder, and say where it is.

    Nothing is enlarged. The page goes to `out`, or else to report.html in the folder. The pictures
    of sources come from `index` and `references`. `inputs` serves results stored without their input.
    """
    folder = files.absolute(results)
    if not (stored := stored_in(folder)):
        raise UsageError(
            f"no results found in {results}; name the --out folder of upscale or serve"
        )
    page = checked_page(files.join(folder, "report.html") if out is None else out)
    photos = SourcePhotos.of(index, files.each_of(references))
    if inputs is not None:
        stored = with_inputs(stored, find_inputs(sources_of(inputs)))
    write_report(stored, photos, page)
    return page
