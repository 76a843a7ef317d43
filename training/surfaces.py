"""Surface labels for any photo, from clusters of DINOv2 patch features.

The clusters in `surface_clusters.npy` are model-labelled: a language model named each one from the
sheet that `python -m training.surfaces PHOTOS SHEET` draws. That command also refits them, after
which `CLUSTERS` has to be written again.
"""

from pathlib import Path

import cyclopts
import numpy as np
import PIL.Image
import torch
from PIL import ImageDraw
from transformers import AutoModel

from sr_engine.arrays import Bytes, Floats, Ints, to_bytes
from sr_engine.imaging.resample import resize
from training.photos import load_photos
from training.scenes import k_means

CLUSTERS = {  # the nine left out are featureless backdrops, which could be anything
    "ground": "4 7 8 18 21 30 48 49 53 61 65 70 71 72 74 77 78",
    "vertical": "2 3 6 15 22 23 25 31 33 34 35 36 37 41 43 45 55 64 66 67 76 79",
    "porous": "0 9 11 12 16 19 29 38 39 40 44 46 47 51 52 54 59 60 62 63 68 73",
    "sky": "10 13 14 24 26 50 56 57 69 75",
}
_CENTRES = Path(__file__).with_name("surface_clusters.npy")
GRID = 16  # DINOv2's patches along each side of a photo
_COUNT, _SIDE, _BATCH = 80, 224, 8
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_INVERSE_TEMPERATURE = 25  # of the softmax over the cosines to the clusters
_PHOTO_STEP, _PATCH_STEP = 3, 5  # refitting takes every so many
# The sheet shows each cluster in four of the photos that hold the most of it.
_SHOWN_RANKS = slice(1, 17, 4)
_SHEET_COLUMNS, _CELL, _THUMBNAIL = 5, (396, 100), 96


def surface_labels(photos: list[Bytes], surfaces: tuple[str, ...]) -> Floats:
    """(photos, surfaces, 16, 16) probabilities, which sum to under 1 where there is no label."""
    likeness = torch.from_numpy(_patch_features(photos) @ np.load(_CENTRES).astype(np.float32).T)
    shares = (_INVERSE_TEMPERATURE * likeness).softmax(-1).numpy()
    members = ([int(number) for number in CLUSTERS[surface].split()] for surface in surfaces)
    return np.stack([shares[..., clusters].sum(-1) for clusters in members], axis=1)


@torch.no_grad()
def _patch_features(photos: list[Bytes]) -> Floats:
    """(photos, 16, 16, 384) unit vectors."""
    model = AutoModel.from_pretrained("facebook/dinov2-small").bfloat16()
    features = []
    for start in range(0, len(photos), _BATCH):
        squares = np.stack([resize(photo, (_SIDE, _SIDE)) for photo in photos[start:][:_BATCH]])
        pixels = torch.from_numpy((squares / 255 - _IMAGENET_MEAN) / _IMAGENET_SPREAD)
        patches = model(pixels.permute(0, 3, 1, 2).bfloat16()).last_hidden_state[:, 1:].float()
        features.append(torch.nn.functional.normalize(patches, dim=-1).numpy())
    return np.concatenate(features).reshape(len(photos), GRID, GRID, -1)


def refit(folder: Path, sheet: Path) -> None:
    """Fit new clusters, and draw each one's patches in four photos."""
    photos = load_photos(folder)[::_PHOTO_STEP]
    features = _patch_features(photos)
    centres = k_means(features.reshape(-1, features.shape[-1])[::_PATCH_STEP], _COUNT)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    np.save(_CENTRES, centres.astype(np.float16))
    _draw_sheet(photos, (features @ centres.T).argmax(-1)).save(sheet)


def _draw_sheet(photos: list[Bytes], clusters: Ints) -> PIL.Image.Image:
    """`clusters` is (photos, 16, 16). What lies outside a cluster is tinted purple."""
    width, height = _CELL
    sheet = PIL.Image.new(
        "RGB", (_SHEET_COLUMNS * width, _COUNT // _SHEET_COLUMNS * height), "white"
    )
    for cluster in range(_COUNT):
        left, top = cluster % _SHEET_COLUMNS * width, cluster // _SHEET_COLUMNS * height
        ranked = np.argsort(-(clusters == cluster).sum(axis=(1, 2)))
        for place, number in enumerate(ranked[_SHOWN_RANKS]):
            inside = np.kron(clusters[number] == cluster, np.ones((_THUMBNAIL // GRID,) * 2))
            shown = resize(photos[number], (_THUMBNAIL, _THUMBNAIL))
            shown = np.where(inside[..., None], shown, shown * 0.35 + (120, 0, 120))
            sheet.paste(PIL.Image.fromarray(to_bytes(shown)), (left + _THUMBNAIL * place, top))
        ImageDraw.Draw(sheet).text(
            (left, top), str(cluster), "yellow", font_size=24, stroke_width=2, stroke_fill="black"
        )
    return sheet


if __name__ == "__main__":
    cyclopts.run(refit)
