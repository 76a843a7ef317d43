"""Other upscalers, each as a function from RGB pixels to the seconds that it took."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import cyclopts
import numpy as np
import PIL.Image

from benchmarks.processes import timed
from sr_engine.arrays import Bytes, to_bytes

Peer = Callable[[Bytes], float]


def real_esrgan_enlarger(peers: Path) -> Callable[[Bytes], Bytes]:
    """Real-ESRGAN compact, 4x."""
    import ncnn

    network = ncnn.Net()
    network.opt.num_threads, network.opt.openmp_blocktime = ncnn.get_cpu_count(), 0
    network.load_param(str(peers / "realesr-general-x4v3.param"))
    network.load_model(str(peers / "realesr-general-x4v3.bin"))

    def enlarge(pixels: Bytes) -> Bytes:
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1) / np.float32(255))
        extractor = network.create_extractor()
        extractor.input("data", ncnn.Mat(planes))
        return to_bytes(np.array(extractor.extract("output")[1]).transpose(1, 2, 0) * 255)

    return enlarge


@contextmanager
def real_esrgan(peers: Path) -> Iterator[Peer]:
    enlarge = real_esrgan_enlarger(peers)
    yield lambda pixels: timed(enlarge, pixels).wall


@contextmanager
def lapsrn(peers: Path) -> Iterator[Peer]:
    worker = Path(__file__).with_name("lapsrn_worker.py")
    command = [peers / "lapsrn/bin/python", worker, peers / "LapSRN_x8.pb"]
    with (
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process,
        tempfile.NamedTemporaryFile(suffix=".png") as file,
    ):

        def seconds(pixels: Bytes) -> float:
            assert process.stdin and process.stdout
            PIL.Image.fromarray(pixels).save(file.name)
            print(file.name, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield seconds


def main(peers: Path, inputs: Path, out: Path) -> None:
    """Enlarge a folder with Real-ESRGAN compact, and write PNG files with OpenCV's quick default."""
    enlarge = real_esrgan_enlarger(peers)
    for path in inputs.iterdir():
        large = enlarge(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))
        cv2.imwrite(str(out / f"{path.stem}.png"), large[..., ::-1])


if __name__ == "__main__":
    cyclopts.run(main)
