"""One image through one method."""

import threading
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import replace

from beam_jobs.library.matches import Match, Matches
from beam_jobs.library.search import Library
from beam_jobs.query.enlargement import Enlargement, Notes
from beam_jobs.query.restore import NAMED_REFERENCES, NamedPhoto, enlarge_with_references
from beam_jobs.query.settings import Settings
from beam_jobs.query.texture import enlarge_with_texture
from sr_engine.errors import UsageError
from sr_engine.imaging.artefacts import shows_jpeg_blocks
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image
from sr_engine.methods.bicubic import bicubic

_LENDER_RATIO = 1.2
_LARGE_RESULT = 6_000_000
_large_turn = threading.Lock()  # one at a time, so that memory does not grow with the cores


def enlarge(
    image: Image,
    settings: Settings = Settings(),
    library: Library | None = None,
    *,
    references: Sequence[NamedPhoto] = (),
    exclude: Collection[str] = (),
    random_seed: int | None = None,
) -> Enlargement:
    """Enlarge a decoded image.

    The library photos with ids in `exclude` are not used. With `random_seed`, `texture` takes
    random scenes in place of matching ones.
    """
    check_request(settings, has_index=library is not None, references=len(references))
    size, notes = settings.output_size(image.size), Notes()
    if image.frames > 1:
        notes.warnings.append(f"only the first of {image.frames} frames was enlarged")

    if not image.lossy and shows_jpeg_blocks(luma(image.levels())):
        image = replace(image, lossy=True)

    def is_allowed(match: Match) -> bool:
        return match.photo.id not in exclude

    def has_texture(match: Match) -> bool:
        return is_allowed(match) and max(match.scene.size) >= _LENDER_RATIO * max(image.size)

    with _large_turn if size[0] * size[1] > _LARGE_RESULT else nullcontext(), notes.timing("total"):
        if settings.method == "restore":
            with notes.timing("matching"):
                views = library.same_place(image.rgb(), keep=is_allowed) if library else Matches()
            large = image.with_levels(
                enlarge_with_references(image, size, references, views, notes)
            )
        elif settings.method == "texture" and library:
            with notes.timing("matching"):
                if random_seed is None:
                    scenes = library.nearest(image.rgb(), keep=has_texture)
                else:
                    scenes = library.random(random_seed, keep=has_texture)
            large = image.with_levels(
                enlarge_with_texture(image, size, settings.detail, library, scenes, notes)
            )
        else:
            large = bicubic(image, size)
    return Enlargement(large.marked_as_result(), notes)


def check_request(settings: Settings, *, has_index: bool, references: int = 0) -> None:
    if settings.method == "texture" and not has_index:
        raise UsageError(
            "the texture method needs an index: make one with `scenesr index`, and pass --index"
        )
    if references and settings.method != "restore":
        raise UsageError(f"only the restore method takes references, not {settings.method}")
    if references > NAMED_REFERENCES:
        raise UsageError(f"name at most {NAMED_REFERENCES} references; for more, make an index")
