"""The whole system on the photos that scikit-image bundles."""

import tempfile
from pathlib import Path

import skimage.data

from beam_jobs import api
from beam_jobs.evaluation.scoring import Scored
from beam_jobs.evaluation.trial import Contender
from beam_jobs.pictures.sheets import Panel, draw_sheet, save_sheet
from beam_jobs.query.settings import DEFAULT_DETAIL
from sr_engine.arrays import Bytes

_BUNDLED = Path(skimage.data.data_dir)
_LIBRARY = (
    *("motorcycle_right.png", "astronaut.png", "brick.png", "camera.png", "chelsea.png"),
    *("coffee.png", "coins.png", "grass.png", "gravel.png", "rocket.jpg"),
)
_QUERY = "motorcycle_left.png"
_SCALE = 4
_LABELS: dict[Contender, str] = {
    "restore": "restore",
    "bicubic": "bicubic",
    "prior": "restore with no library",
    "texture": "texture",
}
_CLOSE_UP = (slice(170, 310), slice(290, 500))
_PANEL_SIZE = (280, 420)  # twice the close-up's


def run_demo(out: Path) -> tuple[Path, api.Evaluation]:
    """Index the photos, enlarge a shrunk one that is not among them, and draw the comparison."""
    scored: list[Scored] = []
    with tempfile.TemporaryDirectory() as index:
        api.index([_BUNDLED / name for name in _LIBRARY], index)
        evaluation = api.evaluate(
            _BUNDLED / _QUERY,
            api.Trial(method=tuple(_LABELS), scale=_SCALE, detail=DEFAULT_DETAIL),
            index=index,
            on_scored=scored.append,
        )
    picture = out / "comparison.png"
    save_sheet(draw_sheet(_panels(scored[0]), _PANEL_SIZE, columns=3), picture)
    return picture, evaluation


def _panels(scored: Scored) -> list[Panel]:
    height, width = scored.small.size
    blocks: Bytes = scored.small.rgb().repeat(_SCALE, axis=0).repeat(_SCALE, axis=1)
    restored, *others = (
        (f"{_LABELS[name]}, {attempt.score.psnr:.1f} dB", attempt.result)
        for name, attempt in scored.attempts.items()
    )
    whole = [
        (f"Part of a {width} x {height} input", blocks),
        restored,
        ("The original, which is not in the index", scored.truth),
        *others,
    ]
    return [(label, pixels[_CLOSE_UP]) for label, pixels in whole]
