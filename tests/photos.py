"""Real photos for tests, from scikit-image's package."""

import io
import json
from pathlib import Path

import numpy as np
import PIL.Image
import skimage.data

BUNDLED = Path(skimage.data.data_dir)
LIBRARY = (
    *("motorcycle_right.png", "astronaut.png", "brick.png", "chelsea.png"),
    *("coffee.png", "grass.png", "gravel.png", "rocket.jpg"),
)


def photo(name):
    return np.array(PIL.Image.open(BUNDLED / name).convert("RGB"))


def shrink(pixels, scale):
    height, width = (side // scale for side in pixels.shape[:2])
    cropped = PIL.Image.fromarray(pixels[: height * scale, : width * scale])
    return np.array(cropped.resize((width, height), PIL.Image.Resampling.BICUBIC))


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def encoded(image, kind, **options):
    file = io.BytesIO()
    image = image if isinstance(image, PIL.Image.Image) else PIL.Image.fromarray(image)
    image.save(file, kind, **options)
    return file.getvalue()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
