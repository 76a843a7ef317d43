"""The gain of `restore --detail 0` on each set, through files and the batch job as a user would get it."""

import tempfile
from pathlib import Path

import cyclopts
import numpy as np

from beam_jobs import api
from schemas.query_pb2 import Outcome
from sr_engine import metrics
from sr_engine.arrays import Bytes, Floats
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image

_SETS = (  # and the scale for each
    ("overlap", 4),
    ("overlap", 8),
    ("revisit", 4),
    ("unseen", 4),
    ("changed", 4),
    ("urban", 4),
    ("bsd100", 4),
    ("sun", 8),
)


def main(truth: Path, *, index: Path) -> None:
    """`truth` holds a folder of full-size photos for each set."""
    print(
        "| Set | Input | Prior alone | With the library | Worst photo | Most lost to references |"
    )
    print("|---|---|---|---|---|---|")
    for name, scale in _SETS:
        for thumbnail in (False, True):
            alone, helped = _gains(sorted((truth / name).iterdir()), scale, thumbnail, index)
            figures = alone.mean(), helped.mean(), helped.min(), max((alone - helped).max(), 0)
            cells = (
                f"`{name}` {scale}x",
                "thumbnail" if thumbnail else "clean",
                *(f"{x:.2f}" for x in figures),
            )
            print("|", " | ".join(cells), "|", flush=True)


def _gains(paths: list[Path], scale: int, thumbnail: bool, index: Path) -> Floats:
    """(2, photos): without the index, and with it."""
    made = [
        metrics.make_test_file(api.read_image(path).rgb(), scale, thumbnail=thumbnail)
        for path in paths
    ]
    pairs = [(decode(file), truth) for file, truth in made]
    with tempfile.TemporaryDirectory() as scratch:
        (inputs := Path(scratch, "in")).mkdir()
        for number, (file, _) in enumerate(made):
            (inputs / f"{number:04}.{'jpg' if thumbnail else 'png'}").write_bytes(file)
        runs = (
            api.upscale(inputs, Path(scratch, "out"), api.Settings(scale=scale, detail=0), index=i)
            for i in (None, index)
        )
        return np.array([list(map(_gain, run, pairs, strict=True)) for run in runs])


def _gain(outcome: Outcome, pair: tuple[Image, Bytes]) -> float:
    small, truth = pair
    return metrics.score(api.read_image(outcome.output).rgb(), truth, small).gain


if __name__ == "__main__":
    cyclopts.run(main)
