"""How often a true view of the same place is found and verified, and how often a false one is."""

import csv
from collections import defaultdict
from pathlib import Path

import cyclopts

from beam_jobs import api
from sr_engine.compute import limit_library_threads
from sr_engine.metrics import make_test_pair


def main(data: Path, *, index: Path) -> None:
    """`data` holds truth/<set>/ and same_place.csv, which pairs truth photos with library photos."""
    limit_library_threads()
    views = defaultdict(set)
    with (data / "same_place.csv").open() as file:
        for row in csv.DictReader(file):
            views[data / row["truth"]].add(Path(row["library"]).name)
    print("set       scale  queries  in top 20  verified  with others verified  taken for a copy")
    with api.Library(index) as library:
        for name in ("overlap", "revisit", "changed", "bsd100", "sun"):
            paths = sorted((data / "truth" / name).iterdir())
            for scale in (4, 8):
                found = verified = others = copies = 0
                for path in paths:
                    small, _ = make_test_pair(api.read_image(path).rgb(), scale)
                    matches = library.nearest(small.rgb()).found
                    true = [match for match in matches if match.photo.path in views[path]]
                    found += bool(true)
                    verified += any(match.same_place for match in true)
                    others += any(m.same_place and m.photo.path not in views[path] for m in matches)
                    copies += any(match.same_photo for match in matches)
                print(
                    f"{name:9} {scale:4}x {len(paths):8} {found:10} {verified:9} {others:21} {copies:17}"
                )


if __name__ == "__main__":
    cyclopts.run(main)
