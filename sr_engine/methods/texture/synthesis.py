"""Successive doublings, each a tiling followed by the final optimisation."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, Ints, Size, size_of
from sr_engine.features.layout import SURFACES, surface_maps
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import back_project, resize, scaled
from sr_engine.methods.plausible import Invention
from sr_engine.methods.texture import candidates
from sr_engine.methods.texture.examples import PATCH, Atlas, Example, example_sizes, pack
from sr_engine.methods.texture.optimise import Problem
from sr_engine.methods.texture.tiling import STEP, grid_shape, pad_to_grid, tile_in_bands

# For each doubling: random candidates a patch (later ones mostly inherit theirs), and the
# texture's RMS over the local contrast at full detail.
_TRIES = (500, 60, 10)
_STRENGTH = (7.0, 6.4, 4.4)
_EDGE_MASK = 0.7  # the share of texture kept off a coherent edge
_EDGE_SMOOTHNESS = 1.0
_PROJECTIONS = 3  # clipping undoes part of each


def transfer_texture(
    small: Floats,
    size: Size,
    labels: Bytes,
    examples: Sequence[Example],
    *,
    invention: Invention,
    lossy: bool = False,
) -> tuple[Floats, Floats]:
    """Enlarge (H, W, 3) levels, segmented by `labels`, with the examples' texture over a crisp base.

    Also returns (examples, H, W) maps, at the input's size, of how much of the texture came from each.
    """
    large, plausible = invention.layers(small, size, lossy=lossy)
    # Agreeing with a compressed input would bring its artefacts back.
    target = resize(large, size_of(small)) if lossy else small
    maps = np.zeros((len(examples), *size_of(small)), np.float32)
    # Judged on the prior alone, or invented grain would call for more.
    edges, contrast = candidates.structure(luma(resize(large, scaled(size_of(small), 2))))
    large += plausible
    if examples and invention.detail:
        contrast *= invention.detail * (1 - resize(_sky(target), size_of(contrast)))
        layer, maps = _synthesise(luma(target), luma(large), labels, examples, edges, contrast)
        large += cv2.cvtColor(layer, cv2.COLOR_GRAY2RGB)  # quicker than broadcasting
    for _ in range(_PROJECTIONS):
        large = back_project(large, target)
        np.clip(large, 0, 255, out=large)
    return large, maps


def _synthesise(
    small: Floats,
    base: Floats,
    labels: Bytes,
    examples: Sequence[Example],
    edges: Floats,
    contrast: Floats,
) -> tuple[Floats, Floats]:
    """The texture to add to the luma `base`, and where each example gave to it."""
    scale = math.sqrt(base.size / small.size)
    steps = min(max(1, math.ceil(math.log2(scale) - 0.01)), len(_TRIES))
    step = scale ** (1 / steps)
    layer, previous, maps = (
        np.zeros_like(small),
        None,
        np.zeros((len(examples), *small.shape), np.float32),
    )
    atlases = pack(examples, example_sizes(examples, size_of(base)), step, steps)
    for number, atlas in enumerate(atlases):
        size = scaled(size_of(base), step ** (number + 1 - steps))
        grid = grid_shape(size)
        plain, inherited = resize(base, size), resize(layer, size)
        low = resize(resize(plain, size_of(layer)), size) + inherited
        hints = _inherit(*previous, atlas, grid, step) if previous else np.full(grid, -1, np.int32)
        segments = cv2.resize(labels, grid[::-1], interpolation=cv2.INTER_NEAREST)
        chosen = tile_in_bands(pad_to_grid(low), segments, atlas, hints, _TRIES[number])

        strength = _STRENGTH[number] * np.maximum(resize(contrast, size), 0)
        on_edge = np.clip(resize(edges, size), 0, 1)
        proposed = candidates.propose(atlas, chosen, _at_patches(strength))
        # Strength goes in pixel by pixel, or a patch that straddles a skyline would dirty the sky.
        proposed = proposed[:, STEP : STEP + size[0], STEP : STEP + size[1]]
        proposed *= strength * (1 - _EDGE_MASK * on_edge)
        _add_credit(maps, proposed, atlas, chosen)

        proposed += inherited
        missing = small - resize(plain, size_of(small))
        layer = Problem(
            missing, proposed, candidates.windows(size), _EDGE_SMOOTHNESS * on_edge
        ).solve_in_bands()
        previous = atlas, chosen
    total = maps.sum(axis=0)
    return layer, maps / (total + total.mean() / 4 + 1e-9)


def _add_credit(maps: Floats, proposed: Floats, atlas: Atlas, chosen: Ints) -> None:
    """Add the energy of each proposed patch to the map of the example that it came from."""
    energy = _at_patches(np.einsum("kij,kij->ij", proposed, proposed)) * (chosen >= 0)
    example = atlas.locate(np.maximum(chosen, 0))[0]
    for index, plane in enumerate(maps):
        plane += cv2.resize(
            energy * (example == index), plane.shape[::-1], interpolation=cv2.INTER_AREA
        )


def _sky(rgb: Floats) -> Floats:
    """0 to 1. Clouds have the contrast of a texture, but any fine detail on them looks like dirt."""
    return np.clip(2 * surface_maps(rgb)[..., SURFACES.index("sky")] - 0.5, 0, 1)


def _at_patches(plane: Floats) -> Floats:
    """The mean around each patch's centre."""
    return np.maximum(cv2.blur(pad_to_grid(plane), (STEP, STEP))[STEP::STEP, STEP::STEP], 0)


def _inherit(before: Atlas, chosen: Ints, atlas: Atlas, grid: Size, step: float) -> Ints:
    """For each patch, the same spot of the same example that its parent took."""
    centres = np.indices(grid) * STEP
    last = np.reshape(chosen.shape, (2, 1, 1)) - 1
    parents = np.minimum(np.rint(centres / step / STEP).astype(np.int32), last)
    taken = chosen[*parents]
    example, *corner = before.locate(np.maximum(taken, 0))
    row, column = np.rint(
        (np.array(corner) + PATCH / 2 - parents * STEP) * step + centres - PATCH / 2
    )
    return np.where(taken >= 0, (atlas.tops[example] + row) * atlas.stride + column, -1).astype(
        np.int32
    )
