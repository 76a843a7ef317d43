"""Made-up photos and scenes, for libraries larger than any at hand."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
import skimage.data

from beam_jobs.library.records import Scene
from schemas.index_pb2 import SceneRecord

_ORIGINALS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "grass.png"),
    *("gravel.png", "motorcycle_left.png"),
)
_PHOTOS_A_FOLDER = 1000
_PARENTS = 3


def collage(seed: int, size: tuple[int, int] = (256, 192)) -> PIL.Image.Image:
    """Four crops of scikit-image's photos, side by side. `size` is the width and the height."""
    rng, made = np.random.default_rng(seed), PIL.Image.new("RGB", size)
    width, height = size[0] // 2, size[1] // 2
    for corner in ((0, 0), (width, 0), (0, height), (width, height)):
        original = _original(rng.choice(_ORIGINALS))
        left, top = rng.integers((original.width - width, original.height - height)).tolist()
        made.paste(original.crop((left, top, left + width, top + height)), corner)
    return made


def mosaic(
    paths: Sequence[Path], tile: tuple[int, int], across: int, size: tuple[int, int]
) -> PIL.Image.Image:
    """Photos on a square grid, repeated if they run out. `tile` and `size` are width and height."""
    made = PIL.Image.new("RGB", size)
    for place in range(across**2):
        row, column = divmod(place, across)
        made.paste(PIL.Image.open(paths[place % len(paths)]), (column * tile[0], row * tile[1]))
    return made


def write_photos(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / f"{number // _PHOTOS_A_FOLDER:04}" / f"IMG_{number:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        collage(number).save(path, quality=90)


def blend(real: Sequence[Scene], rng: np.random.Generator) -> SceneRecord:
    """A record that mixes the descriptors and visual words of three real ones.

    It has the first one's preview, segments and keypoints. The keypoints are scattered, so that it
    costs as much to verify as a real scene and shows no real place.
    """
    parents = [real[n] for n in rng.integers(len(real), size=_PARENTS)]
    shares, record = rng.dirichlet([1] * _PARENTS), SceneRecord()
    record.CopyFrom(parents[0].record)
    record.id = rng.bytes(16).hex()
    record.keypoint_frames = rng.permutation(parents[0].keypoints.frames).astype("<f2").tobytes()
    for name in parents[0].descriptor:
        mixed = shares @ [parent.descriptor[name] for parent in parents]
        record.scene.features[name] = np.rint(mixed).astype(np.uint8).tobytes()
    indices, values = map(np.concatenate, zip(*(parent.words for parent in parents), strict=True))
    kept = rng.random(len(indices)) < np.repeat(shares, [len(p.words.indices) for p in parents])
    indices, first = np.unique(indices[kept], return_index=True)
    record.word_indices = indices.astype("<u2").tobytes()
    record.word_weights = values[kept][first].astype("<f2").tobytes()
    return record


@cache
def _original(name: str) -> PIL.Image.Image:
    return PIL.Image.open(Path(skimage.data.data_dir, name)).convert("RGB")
