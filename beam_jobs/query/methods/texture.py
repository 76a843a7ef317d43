"""Textures from the library's similar scenes."""

import cv2
import numpy as np

from beam_jobs.library.neighbors import Neighbor, Neighbors
from beam_jobs.library.search import Library
from beam_jobs.query.request import Request, taking_turns
from sr_engine.arrays import Floats, size_of
from sr_engine.compute import in_parallel
from sr_engine.errors import ImageError
from sr_engine.features.scene import SceneView, Segments
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import resize, with_long_side
from sr_engine.methods.texture.examples import MAX_EXAMPLE_SIDE, Example
from sr_engine.methods.texture.synthesis import transfer_texture

_LEAST_ZOOM = 1.2  # of an example over the input; a smaller one has no texture to add


def enlarge(request: Request) -> Image:
    assert request.library
    levels, size, notes = request.levels, request.size, request.notes
    invention = request.invention.started(levels, lossy=request.lossy)
    with notes.timing("matching"):
        scenes = _find_scenes(request, request.library)
        segments = SceneView(request.image.rgb()).segments()
    with taking_turns(size):
        with notes.timing("loading"):
            used = _load_examples(request, request.library, scenes, segments)
        with notes.timing("engine"):
            examples = [example for _, example in used]
            large, maps = transfer_texture(
                levels, size, segments.labels, examples, invention=invention, lossy=request.lossy
            )
        _give_credit(request, used, maps)
        return request.image.with_levels(large)


def _find_scenes(request: Request, library: Library) -> Neighbors:
    def has_texture(neighbor: Neighbor) -> bool:
        is_larger = max(neighbor.scene.size) >= _LEAST_ZOOM * max(request.image.size)
        return is_larger and request.allows(neighbor)

    if request.random_seed is None:
        return library.nearest(request.image.rgb(), keep=has_texture)
    return library.random(request.random_seed, keep=has_texture)


def _load_examples(
    request: Request, library: Library, scenes: Neighbors, segments: Segments
) -> list[tuple[Neighbor, Example]]:
    """The scenes that have a segment like one of the input's, and can be read."""
    long_side = min(max(request.size), MAX_EXAMPLE_SIDE)
    pairs = library.match_segments(segments, [neighbor.scene for neighbor in scenes.found])

    def load(place: int) -> tuple[Neighbor, Example] | None:
        neighbor = scenes.found[place]
        try:
            full = cv2.cvtColor(neighbor.load(long_side=long_side).rgb(), cv2.COLOR_RGB2GRAY)
        except ImageError as error:
            scenes.skip(neighbor.photo, error)
            return None
        grey = resize(full, with_long_side(size_of(full), min(long_side, max(full.shape))))
        return neighbor, Example(grey, neighbor.scene.segments.labels, pairs[place])

    used = list(filter(None, in_parallel(load, [n for n, found in enumerate(pairs) if found])))
    request.notes.add_skipped(scenes)
    if not used:
        request.notes.warnings.append("the index holds no larger photo, so no texture was added")
    return used


def _give_credit(request: Request, used: list[tuple[Neighbor, Example]], maps: Floats) -> None:
    for (neighbor, example), where in zip(used, maps, strict=True):
        if where.any():
            share = float(where.sum() / maps.sum())
            offered = np.isin(example.labels, [theirs for _, theirs in example.matches])
            request.notes.credit(
                neighbor.photo, share, where, neighbor.same_photo, segments=offered
            )
