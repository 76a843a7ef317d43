"""The Qdrant shortlist at 10,000 and 100,000 scenes: recall against exact search, time and size.

The scenes are synthetic. Each blends the descriptors of three real ones, and takes some of the
visual words of each.
"""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import cyclopts
import numpy as np

from beam_jobs import api
from beam_jobs.library import collections
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.records import Scene
from beam_jobs.library.search import Query
from beam_jobs.qdrant.edge import EdgeStore
from beam_jobs.qdrant.store import SCENE_KEY, Search
from beam_jobs.storage import files
from schemas.index_pb2 import Photo, SceneRecord
from sr_engine.compute import limit_library_threads
from sr_engine.metrics import make_test_pair

_BATCH = 500


def main(queries: Path, *, index: Path, sizes: tuple[int, ...] = (10_000, 100_000)) -> None:
    """`index` holds the real scenes, and `queries` full-size photos that are not among them."""
    limit_library_threads()
    folder, rng = IndexFolder.open(index), np.random.default_rng(0)
    real = [Scene(folder.read_record(scene)) for scene in folder.record_ids()]
    smalls = (
        make_test_pair(api.read_image(path).rgb(), 4)[0] for path in sorted(queries.iterdir())
    )
    shortlists = [Query(small.rgb()).searches(60, 60) for small in smalls]
    record_size = api.status(index).record_bytes / len(real)
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(EdgeStore(Path(scratch), collections.COLLECTIONS)) as store,
    ):
        for size in sizes:
            while store.count(collections.SCENES) < size:
                scenes = [_blend(real, rng) for _ in range(_BATCH)]
                photo = Photo(root="/srv/photos", path="2024/summer/IMG_0001.jpg")
                store.upsert(
                    collections.SEGMENTS, [p for s in scenes for p in collections.segment_points(s)]
                )
                store.upsert(
                    collections.SCENES, [collections.scene_point(s, photo) for s in scenes]
                )
            store.mark_loaded([])
            started = time.perf_counter()
            store.optimise()
            building = time.perf_counter() - started
            recalls = [[_recall(store, search) for search in searches] for searches in shortlists]
            each = (record_size + files.disk_usage(scratch) / size) / 1000
            print(
                f"{size} scenes: shortlist {_milliseconds(store, shortlists):.2f} ms "
                f"(overall {_milliseconds(store, [s[:1] for s in shortlists]):.2f}, "
                f"words {_milliseconds(store, [s[1:] for s in shortlists]):.2f}), "
                f"recall {fmean(r[0] for r in recalls):.3f} and {fmean(r[-1] for r in recalls):.3f}, "
                f"{each:.0f} kB a photo, {building:.0f} s to optimise",
                flush=True,
            )


def _blend(real: list[Scene], rng: np.random.Generator) -> Scene:
    parents, shares = [real[n] for n in rng.integers(len(real), size=3)], rng.dirichlet([1, 1, 1])
    record = SceneRecord(
        id=rng.bytes(16).hex(), segments=parents[0].record.segments, labels=b"\0", labels_width=1
    )
    for name in parents[0].descriptor:
        mixed = shares @ [parent.descriptor[name] for parent in parents]
        record.scene.features[name] = np.rint(mixed).astype(np.uint8).tobytes()
    indices, values = map(np.concatenate, zip(*(parent.words for parent in parents), strict=True))
    kept = rng.random(len(indices)) < np.repeat(shares, [len(p.words.indices) for p in parents])
    indices, first = np.unique(indices[kept], return_index=True)
    record.word_indices = indices.astype("<u2").tobytes()
    record.word_weights = values[kept][first].astype("<f2").tobytes()
    return Scene(record)


def _recall(store: EdgeStore, search: Search) -> float:
    answers = store.search(collections.SCENES, [search, replace(search, exact=True)])
    found, exact = ({hit[SCENE_KEY] for hit in hits} for hits in answers)
    return len(found & exact) / len(exact)


def _milliseconds(store: EdgeStore, shortlists: list[list[Search]]) -> float:
    times = []
    for searches in shortlists:
        started = time.perf_counter()
        store.search(collections.SCENES, searches)
        times.append(1000 * (time.perf_counter() - started))
    return median(times)


if __name__ == "__main__":
    cyclopts.run(main)
