"""Each method's warm time beside its peer's, on the same unseen inputs and cores."""

import resource
import time
from pathlib import Path
from statistics import median

import cyclopts

from beam_jobs import api
from benchmarks import peers as peer_list
from sr_engine.metrics import make_test_pair


def main(photos: Path, *, index: Path, peers: Path) -> None:
    """Shrink each photo 8x, and time `texture` (retrieval included) and LapSRN on it in turn."""
    settings = api.Settings(method="texture", scale=8)
    times = []
    with api.Library(index) as library, peer_list.lapsrn(peers) as peer:
        for path in sorted(photos.iterdir()):
            small, _ = make_test_pair(api.read_image(path).rgb(), 8)
            started = time.perf_counter()
            api.enlarge(small, settings, library)
            times.append((time.perf_counter() - started, peer(small.rgb())))
    ours, theirs = map(median, zip(*times[1:], strict=True))  # the first warms both up
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"texture {ours:.3f} s, LapSRN {theirs:.3f} s, ratio {ours / theirs:.2f}, peak {peak:.2f} GB"
    )


if __name__ == "__main__":
    cyclopts.run(main)
