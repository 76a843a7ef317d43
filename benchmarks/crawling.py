"""`crawl` beside img2dataset at its default settings, on one list with 100 ms of latency."""

import os
import tempfile
from pathlib import Path

import cyclopts

from benchmarks.processes import SCENESR, measure
from benchmarks.web import local_site


def main(photos: Path, *, peers: Path) -> None:
    os.environ |= {"NO_ALBUMENTATIONS_UPDATE": "1"}  # or the peer phones home
    with local_site() as site, tempfile.TemporaryDirectory() as scratch:
        work, site.latency = Path(scratch), 0.1
        site.pages.update({f"/{path.name}": path.read_bytes() for path in photos.iterdir()})
        (urls := work / "urls.txt").write_text(
            "".join(f"{site.url}{path}\n" for path in site.pages)
        )
        for turn in range(3):
            ours, theirs = work / f"ours{turn}", work / f"theirs{turn}"
            peer = measure(peers / "img2dataset/bin/img2dataset", urls, "--output_folder", theirs)
            usage = measure(
                SCENESR, "crawl", urls, "--into", ours, "--allow-private", "--host-rate", "inf"
            )
            kept = [len(list(folder.rglob("*.jpg"))) for folder in (ours, theirs)]
            print(
                f"crawl {usage}; img2dataset {peer}; ratio {usage.seconds / peer.seconds:.2f}; kept {kept}"
            )


if __name__ == "__main__":
    cyclopts.run(main)
