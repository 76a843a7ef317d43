"""One image through one method."""

from beam_jobs.library.search import Library, Matches
from beam_jobs.query.enlargement import Enlargement, Notes
from beam_jobs.query.settings import Settings
from beam_jobs.query.texture import enlarge_with_texture
from sr_engine.errors import UsageError
from sr_engine.imaging.image import Image
from sr_engine.methods.bicubic import bicubic


def enlarge(
    image: Image,
    settings: Settings = Settings(),
    library: Library | None = None,
    *,
    scenes: Matches | None = None,
) -> Enlargement:
    """Enlarge a decoded image. `scenes` stands in for the library's own nearest scenes."""
    require_index(settings, has_index=library is not None)
    size, notes = settings.output_size(image.size), Notes()
    if image.frames > 1:
        notes.warnings.append(f"only the first of {image.frames} frames was enlarged")
    with notes.timing("total"):
        if settings.method == "texture" and library:
            with notes.timing("matching"):
                scenes = scenes or library.nearest(image.rgb())
            levels = enlarge_with_texture(image, size, settings.detail, library, scenes, notes)
            large = image.with_levels(levels)
        else:
            large = bicubic(image, size)
    return Enlargement(large, notes)


def require_index(settings: Settings, *, has_index: bool) -> None:
    if settings.method == "texture" and not has_index:
        raise UsageError("the texture method needs an index; make one with `scenesr index`")
