"""How many requests `index` and a query make on S3, as the library and its history grow.

The photos are small collages, and the server is SeaweedFS, whose `weed` has to be on the PATH.
"""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import cyclopts
import numpy as np

from beam_jobs import api
from beam_jobs.query.results import ResultWriter
from beam_jobs.storage import files
from benchmarks.buckets import s3_requests, s3_server
from benchmarks.synthetic import collage
from sr_engine.imaging.image import Image

_PHOTOS, _INDEX = "s3://photos", "s3://scenesr/index"
_FOLDERS = 10


def main(*, sizes: tuple[int, ...] = (200, 1000), runs: int = 3) -> None:
    """The library grows to each size. Then `runs` more runs each add a photo and remove one."""
    with s3_server("photos", "scenesr"):
        for before, size in zip((0, *sizes), sizes, strict=False):
            files.concurrently(_upload, range(before, size))
            with _counted(f"Adding {size - before} photos"):
                api.index(_PHOTOS, _INDEX)
            _measure(f"{size} photos")
        for run in range(runs):
            api.index(_upload(sizes[-1] + run), _INDEX)
            api.remove([_uri(1 + run)], _INDEX)
        _measure(f"After {runs} more runs and removals")


def _measure(label: str) -> None:
    with _counted(f"{label}, unchanged"):
        api.index(_PHOTOS, _INDEX)
    small = api.encode(Image(np.array(collage(0).reduce(2))), "png")
    with _counted(f"{label}, opening and one query"), api.Library(_INDEX) as library:
        record, _ = ResultWriter(library).store(
            small, "a.png", api.Settings(), "s3://scenesr/a.png"
        )
    print(f"  The result has {len(record.sources)} sources", flush=True)


@contextmanager
def _counted(label: str) -> Iterator[None]:
    with s3_requests() as requests:
        yield
    kinds = Counter(request.operation for request in requests)
    listed = Counter(r.location for r in requests if r.operation == "ListObjectsV2")
    print(f"{label}: {len(requests)} requests, {dict(kinds)}")
    print(f"  Most listings of one prefix: {max(listed.values(), default=0)}", flush=True)


def _uri(number: int) -> str:
    return f"{_PHOTOS}/{number % _FOLDERS}/{number}.jpg"


def _upload(number: int) -> str:
    collage(number).save(file := io.BytesIO(), "JPEG", quality=90)
    files.write(_uri(number), file.getvalue())
    return _uri(number)


if __name__ == "__main__":
    cyclopts.run(main)
