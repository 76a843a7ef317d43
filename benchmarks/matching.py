"""How fast `match` handles thumbnails, beside how fast `index` handles photos."""

import tempfile
from pathlib import Path

import cyclopts
import PIL.Image

from benchmarks.processes import SCENESR, measure

_SHRINKING = 4


def main(library: Path) -> None:
    """Index a folder of JPEGs, and match a thumbnail of each, both by the command."""
    paths = sorted(library.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        index, thumbnails = Path(scratch, "index"), Path(scratch, "thumbnails")
        thumbnails.mkdir()
        for path in paths:
            photo = PIL.Image.open(path).convert("RGB")
            size = photo.width // _SHRINKING, photo.height // _SHRINKING
            photo.resize(size, PIL.Image.Resampling.LANCZOS).save(
                thumbnails / path.name, quality=85
            )
        indexing = measure(SCENESR, "index", library, "--index", index)
        matching = measure(SCENESR, "match", thumbnails, "--index", index)
    print(f"{len(paths)} photos. index: {indexing}. match: {matching}.")
    print(f"match is {indexing.seconds / matching.seconds:.2f} times as fast.")


if __name__ == "__main__":
    cyclopts.run(main)
