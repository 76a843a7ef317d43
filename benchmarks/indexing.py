"""Indexing beside plain decoding: time, memory, size, and what the blur filter drops."""

import tempfile
from pathlib import Path
from statistics import median

import cyclopts
import PIL.Image
from PIL import ImageFilter

from beam_jobs import api
from beam_jobs.library.entries import place_of
from beam_jobs.library.update import Request, Update
from beam_jobs.storage.photos import photo_file
from benchmarks.processes import SCENESR, measure, timed
from benchmarks.synthetic import mosaic
from schemas.index_pb2 import Sighting
from sr_engine.compute import limit_library_threads

_BLUR_SIGMA = 3
_TILE, _ACROSS = (600, 400), 10  # of the 24-megapixel mosaic


def main(photos: Path) -> None:
    """`photos` is a folder of JPEGs. It is indexed as it is, and blurred."""
    limit_library_threads()
    paths = sorted(photos.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        _large_photo(paths, work)
        decoding = timed(_decode, paths).cpu
        print(f"Decoding {len(paths)} photos on one core: {decoding:.2f} CPU s")
        for label in ("Indexing them", "Again, unchanged"):
            usage = measure(SCENESR, "index", photos, "--index", work / "index")
            print(f"{label}: {usage}; {usage.seconds * usage.cores:.1f} CPU s")
        status = api.status(work / "index")
        size = (status.record_bytes + status.cache_bytes) / status.counts["indexed"] / 1000
        print(f"{size:.0f} kB a photo; {status.counts['blurred']} dropped as blurred")

        print(f"Blurred with sigma {_BLUR_SIGMA}: {_dropped_once_blurred(paths, work)} dropped")


def _dropped_once_blurred(paths: list[Path], work: Path) -> int:
    (soft := work / "soft").mkdir()
    for path in paths:
        blurred = PIL.Image.open(path).filter(ImageFilter.GaussianBlur(_BLUR_SIGMA))
        blurred.save(soft / path.name, quality=90)
    return api.index(soft, work / "soft-index").summary.blurred


def _large_photo(paths: list[Path], work: Path) -> None:
    large = mosaic(paths, _TILE, _ACROSS, (_ACROSS * _TILE[0], _ACROSS * _TILE[1]))
    update, times = Update.begin(Request(str(work / "large-index")), []), []
    for quality in range(88, 94):  # a new file each time, since a known one is not described again
        large.save(path := work / f"{quality}.jpg", quality=quality)
        planned = Sighting(photo=photo_file(path), place=place_of(str(path)))
        times.append((timed(update.examine, planned).cpu, timed(PIL.Image.open(path).load).cpu))
    ours, theirs = map(median, zip(*times[1:], strict=True))
    print(
        f"A 24-megapixel JPEG: {ours:.3f} s to index, {theirs:.3f} s to decode; ratio {ours / theirs:.2f}"
    )


def _decode(paths: list[Path]) -> None:
    for path in paths:
        PIL.Image.open(path).load()


if __name__ == "__main__":
    cyclopts.run(main)
