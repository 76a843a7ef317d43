"""How the default's results look beside Real-ESRGAN compact's, on 4x JPEG thumbnails."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cyclopts
import numpy as np
import PIL.Image

from beam_jobs import api
from benchmarks.lpips import Lpips
from benchmarks.peers import real_esrgan_enlarger
from sr_engine import metrics
from sr_engine.arrays import Bytes

_SCALE = 4


class Figures(NamedTuple):
    lpips: float
    peer_lpips: float
    gain: float
    faithful_gain: float
    peer_gain: float
    grid: float
    has_source: float


def main(*sets: Path, index: Path, peers: Path, lpips: Path, pictures: Path | None = None) -> None:
    """Each set is a folder of full-size photos. `pictures` gets our result beside the peer's."""
    distance, peer = Lpips(lpips), real_esrgan_enlarger(peers)
    print(
        "| Set | LPIPS | The peer's | Ratio | Gain | At `--detail 0` | The peer's | Grid | With a source |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    with api.Library(index) as library:
        for folder in sets:
            rows = []
            for path in sorted(folder.iterdir()):
                figures, side_by_side = _compare(path, library, peer, distance)
                rows.append(figures)
                if pictures:
                    pictures.mkdir(parents=True, exist_ok=True)
                    picture = pictures / f"{folder.name}-{path.stem}.png"
                    PIL.Image.fromarray(side_by_side).save(picture, compress_level=1)
            _print_means(folder.name, rows)


def _compare(
    path: Path, library: api.Library, peer: Callable[[Bytes], Bytes], distance: Lpips
) -> tuple[Figures, Bytes]:
    """One photo's figures, and a picture of our result beside the peer's."""
    small, truth = metrics.make_test_pair(api.read_image(path).rgb(), _SCALE, thumbnail=True)
    usual, faithful = (api.enlarge(small, api.Settings(detail=d), library) for d in (None, 0))
    ours, theirs = usual.image.rgb(), peer(small.rgb())
    lpips, peer_lpips = distance(truth, ours, theirs)
    gain, faithful_gain, peer_gain = (
        metrics.score(rgb, truth, small).gain for rgb in (ours, faithful.image.rgb(), theirs)
    )
    grid, has_source = metrics.grid(ours, _SCALE), bool(faithful.notes.sources)
    figures = Figures(lpips, peer_lpips, gain, faithful_gain, peer_gain, grid, has_source)
    return figures, np.hstack([ours, theirs])


def _print_means(name: str, rows: list[Figures]) -> None:
    mean = Figures(*map(fmean, zip(*rows, strict=True)))
    print(
        f"| `{name}` | {mean.lpips:.3f} | {mean.peer_lpips:.3f} | {mean.lpips / mean.peer_lpips:.2f} "
        f"| {mean.gain:.2f} | {mean.faithful_gain:.2f} | {mean.peer_gain:.2f} | {mean.grid:.2f} "
        f"| {mean.has_source * len(rows):.0f} of {len(rows)} |",
        flush=True,
    )


if __name__ == "__main__":
    cyclopts.run(main)
