"""Indexing beside plain decoding: time, memory, size, and what the blur filter drops."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import cyclopts
import PIL.Image
from PIL import ImageFilter

from beam_jobs import api
from beam_jobs.library.entries import place_of
from beam_jobs.library.update import Request, Update
from beam_jobs.storage.photos import photo_file
from benchmarks.processes import SCENESR, measure
from schemas.index_pb2 import Sighting
from sr_engine.compute import limit_library_threads


def main(photos: Path) -> None:
    """`photos` is a folder of JPEGs. It is indexed as it is, and blurred."""
    limit_library_threads()
    paths = sorted(photos.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        _large_photo(paths, work)
        decoding = _seconds(lambda: [PIL.Image.open(path).load() and None for path in paths])
        print(f"Decoding {len(paths)} photos on one core: {decoding:.2f} CPU s")
        for label in ("Indexing them", "Again, unchanged"):
            usage = measure(SCENESR, "index", photos, "--index", work / "index")
            print(f"{label}: {usage}; {usage.seconds * usage.cores:.1f} CPU s")
        status = api.status(work / "index")
        size = (status.record_bytes + status.cache_bytes) / status.counts["indexed"] / 1000
        print(f"{size:.0f} kB a photo; {status.counts['blurred']} dropped as blurred")

        (work / "soft").mkdir()
        for path in paths:
            PIL.Image.open(path).filter(ImageFilter.GaussianBlur(3)).save(
                work / "soft" / path.name, quality=90
            )
        dropped = api.index(work / "soft", work / "soft-index").summary.blurred
        print(f"Blurred with sigma 3: {dropped} dropped")


def _large_photo(paths: list[Path], work: Path) -> None:
    mosaic = PIL.Image.new("RGB", (6000, 4000))
    for place in range(100):
        mosaic.paste(
            PIL.Image.open(paths[place % len(paths)]), (place % 10 * 600, place // 10 * 400)
        )
    update, times = Update.begin(Request(str(work / "large-index")), []), []
    for quality in range(88, 94):
        mosaic.save(path := work / f"{quality}.jpg", quality=quality)
        planned = Sighting(photo=photo_file(path), place=place_of(str(path)))
        ours = _seconds(partial(update.examine, planned))
        times.append((ours, _seconds(PIL.Image.open(path).load)))
    ours, theirs = map(median, zip(*times[1:], strict=True))
    print(
        f"A 24-megapixel JPEG: {ours:.3f} s to index, {theirs:.3f} s to decode; ratio {ours / theirs:.2f}"
    )


def _seconds(work: Callable[[], object]) -> float:
    """Of the processor."""
    started = time.process_time()
    work()
    return time.process_time() - started


if __name__ == "__main__":
    cyclopts.run(main)
