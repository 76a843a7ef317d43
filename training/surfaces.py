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

from sr_engine.arrays import Bytes, Floats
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
_COUNT, _SIDE, _GRID = 80, 224, 16


def surface_labels(photos: list[Bytes], surfaces: tuple[str, ...]) -> Floats:
    """(photos, surfaces, 16, 16) probabilities, which sum to under 1 where there is no label."""
    likeness = torch.from_numpy(_patch_features(photos) @ np.load(_CENTRES).astype(np.float32).T)
    shares = (25 * likeness).softmax(-1).numpy()
    members = ([int(number) for number in CLUSTERS[surface].split()] for surface in surfaces)
    return np.stack([shares[..., clusters].sum(-1) for clusters in members], axis=1)


@torch.no_grad()
def _patch_features(photos: list[Bytes]) -> Floats:
    """(photos, 16, 16, 384) unit vectors."""
    model = AutoModel.from_pretrained("facebook/dinov2-small").bfloat16()
    features = []
    for start in range(0, len(photos), 8):
        squares = np.stack([resize(photo, (_SIDE, _SIDE)) for photo in photos[start : start + 8]])
        pixels = torch.from_numpy((squares / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
        patches = model(pixels.permute(0, 3, 1, 2).bfloat16()).last_hidden_state[:, 1:].float()
        features.append(torch.nn.functional.normalize(patches, dim=-1).numpy())
    return np.concatenate(features).reshape(len(photos), _GRID, _GRID, -1)


def refit(folder: Path, sheet: Path) -> None:
    """Fit new clusters, and draw each one's patches in four photos."""
    photos = load_photos(folder)[::3]
    features = _patch_features(photos)
    centres = k_means(features.reshape(-1, features.shape[-1])[::5], _COUNT)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    np.save(_CENTRES, centres.astype(np.float16))
    nearest = (features @ centres.T).argmax(-1)
    picture = PIL.Image.new("RGB", (5 * 396, _COUNT // 5 * 100), "white")
    for cluster in range(_COUNT):
        left, top = cluster % 5 * 396, cluster // 5 * 100
        for place, index in enumerate(np.argsort(-(nearest == cluster).sum(axis=(1, 2)))[1:17:4]):
            inside = (nearest[index] == cluster).repeat(6, 0).repeat(6, 1)[..., None]
            shown = resize(photos[index], (96, 96))
            shown = np.where(inside, shown, shown * 0.35 + (120, 0, 120))
            picture.paste(
                PIL.Image.fromarray(shown.clip(0, 255).astype(np.uint8)), (left + 96 * place, top)
            )
        ImageDraw.Draw(picture).text(
            (left, top), str(cluster), "yellow", font_size=24, stroke_width=2, stroke_fill="black"
        )
    picture.save(sheet)


if __name__ == "__main__":
    cyclopts.run(refit)
