"""Every feature through the Python API, the command and `serve`, on three sizes, beside the peer."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import cyclopts
import PIL.Image

from beam_jobs import api
from beam_jobs.query.methods import METHODS
from benchmarks import peers as peer_list
from benchmarks.processes import SCENESR, measure, timed
from sr_engine.compute import limit_library_threads

_REPEATS = {64: 5, 160: 5, 1000: 1}  # by the input's width
_HEADER = "| Width | Work | API, s | Over Real-ESRGAN | serve, s | Cold command, s | Its peak, GB |"

Work = Callable[[Path], object]


@dataclass(frozen=True)
class Feature:
    """One job by each interface that has it."""

    call: Work
    serve: Work | None
    command: list[object]


def main(photos: Path, *, index: Path, peers: Path, model: Path | None = None) -> None:
    """Enlarge 4x. The inputs are the photos at each width, and every timing has an input of its own.

    `model` is an upscaler in ONNX, to time `--model` with.
    """
    limit_library_threads()
    importing = min(measure(sys.executable, "-c", "import apache_beam").seconds for _ in range(3))
    print(f"Importing Beam: {importing:.2f} s\n\n{_HEADER}\n{'|---' * 7}|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        peer_list.real_esrgan(peers) as peer,
        api.Library(index) as library,
        _serving(Path(scratch, "plain"), index) as plain,
        _serving(Path(scratch, "model"), index, *(["--model", model] if model else [])) as own,
    ):
        work, paths = Path(scratch), cycle(sorted(photos.iterdir()))

        def fresh(width: int) -> Path:
            path = work / f"{time.time_ns()}.png"
            PIL.Image.open(next(paths)).resize((width, width * 3 // 4)).save(path)
            return path

        features = _features(library, work, plain, own, model)
        for feature in features.values():
            for warm_up in filter(None, (feature.call, feature.serve)):
                warm_up(fresh(160))
        for width, repeats in _REPEATS.items():
            theirs = median(peer(api.read_image(fresh(width)).rgb()) for _ in range(repeats))
            for name, feature in features.items():
                called, served = (
                    median(timed(way, fresh(width)).wall for _ in range(repeats)) if way else None
                    for way in (feature.call, feature.serve)
                )
                assert called
                cold = measure(SCENESR, *feature.command, "--index", index, fresh(width))
                figures = called, called / theirs, served, cold.seconds, cold.gigabytes
                cells = ("" if figure is None else f"{figure:.2f}" for figure in figures)
                print(f"| {width} | `{name}` |", " | ".join(cells), "|", flush=True)


def _features(
    library: api.Library, work: Path, plain: Path, own: Path, model: Path | None
) -> dict[str, Feature]:
    """`plain` and `own` are the inboxes of jobs without and with the model."""

    def enlarge(method: str, upscaler: api.Model | None, path: Path) -> None:
        api.enlarge(api.read_image(path), api.Settings(method=method), library, model=upscaler)

    def publish(method: str, inbox: Path, path: Path) -> None:
        [outcome] = api.publish(path, api.Settings(method=method), inbox=inbox, wait=600)
        assert outcome.status == "ok", outcome.error

    upscale: list[object] = ["upscale", "--out", work / "out"]
    features = {
        name: Feature(
            partial(enlarge, name, None),
            partial(publish, name, plain),
            [*upscale, "--method", name],
        )
        for name in METHODS
    }
    features["match"] = Feature(
        lambda path: api.match_image(api.read_image(path), library), None, ["match"]
    )
    features["--report"] = Feature(
        partial(api.upscale, out=work / "out", index=library.folder.uri, report=work / "page.html"),
        None,
        [*upscale, "--report", work / "page.html"],
    )
    if model:
        features["--model"] = Feature(
            partial(enlarge, "restore", api.Model.read(model)),
            partial(publish, "restore", own),
            [*upscale, "--model", model],
        )
    return features


@contextmanager
def _serving(folder: Path, index: Path, *flags: object) -> Iterator[Path]:
    """The inbox of a running job."""
    command = [SCENESR, "serve", "--index", index, "--out", folder / "out", *flags]
    arguments = map(str, [*command, "--inbox", folder / "inbox"])
    with subprocess.Popen(list(arguments), stderr=subprocess.DEVNULL) as job:
        try:
            yield folder / "inbox"
        finally:
            job.terminate()


if __name__ == "__main__":
    cyclopts.run(main)
