"""How the default's results look beside Real-ESRGAN compact's, on 4x JPEG thumbnails."""

from pathlib import Path

import cyclopts
import numpy as np
import PIL.Image

from beam_jobs import api
from benchmarks.lpips import Lpips
from benchmarks.peers import real_esrgan_enlarger
from sr_engine import metrics

_SCALE = 4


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
                small, truth = metrics.make_test_pair(
                    api.read_image(path).rgb(), _SCALE, thumbnail=True
                )
                usual, faithful = (
                    api.enlarge(small, api.Settings(detail=d), library) for d in (None, 0)
                )
                ours, theirs = usual.image.rgb(), peer(small.rgb())
                gains = [
                    metrics.score(rgb, truth, small).gain
                    for rgb in (ours, faithful.image.rgb(), theirs)
                ]
                rows.append(
                    [
                        *distance(truth, ours, theirs),
                        *gains,
                        metrics.grid(ours, _SCALE),
                        bool(faithful.notes.sources),
                    ]
                )
                if pictures:
                    pictures.mkdir(parents=True, exist_ok=True)
                    PIL.Image.fromarray(np.hstack([ours, theirs])).save(
                        pictures / f"{folder.name}-{path.stem}.png", compress_level=1
                    )
            our_lpips, their_lpips, *means, sourced = np.mean(rows, axis=0)
            cells = [
                f"{our_lpips:.3f}",
                f"{their_lpips:.3f}",
                *(f"{x:.2f}" for x in (our_lpips / their_lpips, *means)),
            ]
            print(
                f"| `{folder.name}` | {' | '.join(cells)} | {sourced * len(rows):.0f} of {len(rows)} |",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(main)
