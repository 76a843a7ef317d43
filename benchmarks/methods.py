"""Each method's warm time beside its peer's, on the same unseen inputs and cores."""

import resource
from pathlib import Path
from statistics import median

import cyclopts

from beam_jobs import api
from beam_jobs.evaluation.trial import Contender
from benchmarks import peers as peer_list
from benchmarks.processes import timed
from sr_engine.arrays import size_of, to_bytes
from sr_engine.compute import limit_library_threads
from sr_engine.imaging.resample import resize, with_long_side
from sr_engine.metrics import make_test_pair


def main(
    photos: Path,
    *method: Contender,
    index: Path,
    peers: Path,
    detail: float | None = None,
    side: int | None = None,
) -> None:
    """Shrink each photo, and time a method (retrieval included) and its peer on it in turn.

    `texture` runs at 8x beside LapSRN, and the others at 4x beside Real-ESRGAN compact. The inputs are
    JPEG thumbnails, with a long `side` if that is given.
    """
    limit_library_threads()
    for name in method:
        scale, open_peer = (
            (8, peer_list.lapsrn) if name == "texture" else (4, peer_list.real_esrgan)
        )
        settings, times = api.Trial(scale=scale, detail=detail).settings(name), []
        with api.Library(index) as library, open_peer(peers) as peer:
            for path in sorted(photos.iterdir()):
                photo = api.read_image(path).rgb()
                if side:
                    photo = to_bytes(resize(photo, with_long_side(size_of(photo), side * scale)))
                small, _ = make_test_pair(photo, scale, thumbnail=True)
                ours = timed(
                    api.enlarge, small, settings, None if name == "prior" else library
                ).wall
                times.append((ours, peer(small.rgb())))
        ours, theirs = map(median, zip(*times[1:], strict=True))  # the first warms both up
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{name} {ours:.3f} s, {open_peer.__name__} {theirs:.3f} s, "
            f"ratio {ours / theirs:.2f}, peak so far {peak:.2f} GB"
        )


if __name__ == "__main__":
    cyclopts.run(main)
