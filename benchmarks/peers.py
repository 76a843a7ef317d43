"""Other upscalers, each as a function from RGB pixels to the seconds that it took."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import PIL.Image

from sr_engine.arrays import Bytes

Peer = Callable[[Bytes], float]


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
