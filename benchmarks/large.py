"""Time and memory of `restore` on large inputs, with two 12-megapixel references and with none."""

import tempfile
import time
from pathlib import Path

import cyclopts
import numpy as np
import PIL.Image

from beam_jobs import api
from benchmarks import peers as peer_list
from benchmarks.processes import SCENESR, measure
from benchmarks.synthetic import mosaic
from sr_engine import metrics
from sr_engine.compute import limit_library_threads

_SCENE, _PHOTO, _ACROSS = (4800, 3600), (533, 400), 9
_VIEWS = ((0, 3), (600, -4))  # each reference's corner in the scene, and its turn in degrees
_WIDTHS = (160, 500, 1000)  # the first warms up


def main(photos: Path, *, peers: Path) -> None:
    """The scene is a mosaic of the photos, and the references are other crops of it, turned a little."""
    limit_library_threads()
    scene = mosaic(sorted(photos.iterdir()), _PHOTO, _ACROSS, _SCENE)
    with tempfile.TemporaryDirectory() as scratch, peer_list.real_esrgan(peers) as peer:
        work = Path(scratch)
        views = [_write_view(scene, *view, work) for view in _VIEWS]
        for width in _WIDTHS:
            crop = scene.crop((400, 300, 400 + 4 * width, 300 + 3 * width))
            small, truth = metrics.make_test_pair(np.array(crop), 4)
            started = time.perf_counter()
            result = api.enlarge(small, references=list(map(api.NamedPhoto.read, views)))
            ours, theirs = time.perf_counter() - started, peer(small.rgb())
            gain = metrics.score(result.image.rgb(), truth, small).gain
            print(f"{width} px: {ours:.2f} s, {ours / theirs:.2f} of the peer's, {gain:+.1f} dB")

        scene.resize((4608, 3456)).save(largest := work / "largest.jpg", quality=90)
        usage = measure(SCENESR, "upscale", largest, "--scale", 2, "--out", work / "out")
        print(f"16 megapixels at 2x, with no reference: {usage}")


def _write_view(scene: PIL.Image.Image, corner: int, degrees: int, folder: Path) -> Path:
    view = scene.rotate(degrees, PIL.Image.Resampling.BICUBIC)
    path = folder / f"{corner}.jpg"
    view.crop((corner, corner, corner + 4000, corner + 3000)).save(path, quality=92)
    return path


if __name__ == "__main__":
    cyclopts.run(main)
