"""Time and memory of `restore` on growing inputs, with two 12-megapixel references."""

import json
import tempfile
from pathlib import Path

import cyclopts
import numpy as np
import PIL.Image

from beam_jobs import api
from benchmarks.processes import SCENESR, measure
from sr_engine import metrics


def main(photos: Path) -> None:
    """The scene is a mosaic of the photos, and the references are other crops of it, turned a little."""
    scene, paths = PIL.Image.new("RGB", (4800, 3600)), sorted(photos.iterdir())
    for place in range(81):
        scene.paste(PIL.Image.open(paths[place]), (place % 9 * 533, place // 9 * 400))
    with tempfile.TemporaryDirectory() as scratch:
        work, flags = Path(scratch), []
        for corner, degrees in ((0, 3), (600, -4)):
            view = scene.rotate(degrees, PIL.Image.Resampling.BICUBIC)
            view.crop((corner, corner, corner + 4000, corner + 3000)).save(
                path := work / f"{corner}.jpg", quality=92
            )
            flags += ["--reference", str(path)]
        for width in (500, 700, 1000):
            crop = scene.crop((400, 300, 400 + 4 * width, 300 + 3 * width))
            small, truth = metrics.make_test_pair(np.array(crop), 4)
            (work / "small.png").write_bytes(api.encode(small))
            usage = measure(
                SCENESR, "upscale", work / "small.png", "--out", work / str(width), *flags
            )
            record = next((work / str(width)).glob("*.json"))
            engine = json.loads(record.read_text())["seconds"]["engine"]
            gain = metrics.score(
                api.read_image(record.with_suffix(".png")).rgb(), truth, small
            ).gain
            each = engine / (0.75 * width**2 / 1e6)
            print(
                f"{width} px: {usage}; engine {each:.1f} s an input megapixel; gain {gain:+.1f} dB",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(main)
