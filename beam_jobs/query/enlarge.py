"""One image through one method."""

from collections.abc import Collection

from beam_jobs.library.matches import Match
from beam_jobs.library.search import Library
from beam_jobs.query.enlargement import Enlargement, Notes
from beam_jobs.query.settings import Settings
from beam_jobs.query.texture import enlarge_with_texture
from sr_engine.errors import UsageError
from sr_engine.imaging.image import Image
from sr_engine.methods.bicubic import bicubic

_LENDER_RATIO = 1.2


def enlarge(
    image: Image,
    settings: Settings = Settings(),
    library: Library | None = None,
    *,
    exclude: Collection[str] = (),
    random_seed: int | None = None,
) -> Enlargement:
    """Enlarge a decoded image.

    The library photos with ids in `exclude` are not used. With `random_seed`, `texture` takes
    random scenes in place of matching ones.
    """
    require_index(settings, has_index=library is not None)
    size, notes = settings.output_size(image.size), Notes()
    if image.frames > 1:
        notes.warnings.append(f"only the first of {image.frames} frames was enlarged")

    def can_lend(match: Match) -> bool:
        is_larger = max(match.scene.size) >= _LENDER_RATIO * max(image.size)
        return is_larger and match.photo.id not in exclude

    with notes.timing("total"):
        if settings.method == "texture" and library:
            with notes.timing("matching"):
                scenes = (
                    library.nearest(image.rgb(), keep=can_lend)
                    if random_seed is None
                    else library.random(random_seed, keep=can_lend)
                )
            levels = enlarge_with_texture(image, size, settings.detail, library, scenes, notes)
            large = image.with_levels(levels)
        else:
            large = bicubic(image, size)
    return Enlargement(large, notes)


def require_index(settings: Settings, *, has_index: bool) -> None:
    if settings.method == "texture" and not has_index:
        raise UsageError(
            "the texture method needs an index: make one with `scenesr index`, and pass --index"
        )
