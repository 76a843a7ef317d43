"""True detail from the input's originals and from other views of its place."""

import math
from dataclasses import replace

from beam_jobs.library.neighbors import Neighbors
from beam_jobs.query.candidates import Candidate, Unused, from_library, from_names
from beam_jobs.query.opacity import with_true_opacity
from beam_jobs.query.request import Request, taking_turns
from beam_jobs.query.settings import BEST
from beam_jobs.query.sources import Sources
from sr_engine.arrays import Size
from sr_engine.imaging.image import Image

_SUPPORTED = 1.1  # times the best width, beyond which a result says that it is larger


def enlarge(request: Request) -> Image:
    image, notes = replace(request.image, lossy=request.lossy), request.notes
    invention, has_photos = request.invention, bool(request.library or request.references)
    if has_photos:
        invention = invention.started(request.levels, lossy=request.lossy)
    with notes.timing("matching"):
        verified, candidates = _find_candidates(request)
    scale = math.inf if request.settings.scale == BEST else request.size[1] / image.size[1]
    with notes.timing("loading"), taking_turns(request.size):
        sources = Sources.for_enlarging(image, candidates, scale)
    size = request.settings.output_size(image.size, sources.best_size())
    with taking_turns(size):
        large = image.with_levels(sources.enlarge(size, invention, notes))
        for original in sources.originals:
            large = with_true_opacity(large, image, original)
    notes.add_skipped(verified)
    if has_photos:
        notes.match = sources.match()
        notes.warnings += _warnings(request, sources, size, notes.match.best_width)
    return large


def _find_candidates(request: Request) -> tuple[Neighbors, list[Candidate]]:
    """A named reference takes the place of the same photo in the library."""
    image, library = request.image, request.library
    verified = library.same_place(image.rgb(), keep=request.allows) if library else Neighbors()
    named = from_names(image, request.references, request.notes.warnings)
    by_id = {one.photo.id: one for one in (*from_library(image, verified), *named)}
    return verified, list(by_id.values())


def _warnings(request: Request, sources: Sources, size: Size, best_width: int) -> list[str]:
    warnings = [
        f"the reference {candidate.photo.path} is no sharper than the input"
        for candidate in sources.candidates
        if candidate.is_named and candidate.unused is Unused.NO_SHARPER
    ]
    if request.notes.sources and size[1] > _SUPPORTED * best_width:
        warnings.append(f"its sources hold true detail up to a width of {best_width} only")
    return warnings
