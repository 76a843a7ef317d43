"""How `index` scales: the part that only one worker can do, memory, and size on disk.

The photos are small collages, so the work that can be spread is less than with real ones. The
server is a stand-in that takes each point over HTTP and drops it. This reads /proc, so it needs Linux.
"""

import gc
import multiprocessing
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cyclopts

from benchmarks.processes import Clocks

Store = Literal["server", "embedded"]
_SAMPLE_SECONDS = 0.02


class Run(NamedTuple):
    total: Clocks
    spread: Clocks
    """From the first photo described to the last, and from the first page settled to the last."""
    alone: float
    """CPU seconds of the launcher's thread, imports included, and of the steps with one element."""
    loaded_early: int
    """Scenes that were in the embedded store when the last photo had been described."""


def main(
    *, sizes: tuple[int, ...] = (2_000, 20_000), stores: tuple[Store, ...] = ("server", "embedded")
) -> None:
    """Index each number of photos into each kind of store, in a new process."""
    # Imported here, so that the process that is measured starts as bare as the command does.
    from beam_jobs import api
    from benchmarks.qdrant import qdrant_stand_in
    from benchmarks.synthetic import write_photos

    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            write_photos(photos := Path(scratch, "photos"), size)
            for store in stores:
                index = Path(scratch, store)
                is_server = store == "server"
                with qdrant_stand_in(keeps_points=False) if is_server else nullcontext() as server:
                    run, memory = _measure(photos, index, server.url if server else None)
                status = api.status(index)
                scenes = status.counts["indexed"]
                loaded = (
                    f"{server.upserted[f'{status.name}-scenes']} reached the server"
                    if server
                    else f"{run.loaded_early} were loaded before describing ended"
                )
                kilobytes = (status.record_bytes + status.cache_bytes) / scenes / 1000
                print(f"{size} photos, {store}: {scenes} scenes, of which {loaded}")
                print(
                    f"  {kilobytes:.1f} kB a photo; peak memory not backed by files {memory:.0f} MB"
                )
                _print_times(run)


def _print_times(run: Run) -> None:
    total = run.total
    rest = Clocks(total.wall - run.spread.wall, total.cpu - run.spread.cpu)
    print(f"  The run: {total.cpu:.1f} CPU s, {total.wall:.1f} s on the clock")
    print(
        f"  One worker alone: {run.alone:.1f} CPU s, which is {run.alone / total.cpu:.1%} of the "
        f"CPU time and {run.alone / total.wall:.1%} of the clock's"
    )
    print(
        f"  All but describing and settling: {rest.cpu / total.cpu:.1%} of the CPU time and "
        f"{rest.wall / total.wall:.1%} of the clock's",
        flush=True,
    )


def _measure(photos: Path, index: Path, server: str | None) -> tuple[Run, float]:
    """Also gives the peak of the memory that no file backs, in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        run, peak = pool.submit(_index, photos, index, server), 0
        [child] = multiprocessing.active_children()
        while wait([run], _SAMPLE_SECONDS).not_done:
            text = Path(f"/proc/{child.pid}/status").read_text()
            peak = max(peak, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", text))))
        return run.result(), peak * 1024 / 1e6


def _index(photos: Path, index: Path, server: str | None) -> Run:
    gc.set_threshold(100_000)  # as the command does
    started, watch = time.perf_counter(), _Stopwatch()
    from beam_jobs import api
    from beam_jobs.jobs import index as job
    from beam_jobs.library.update import Update
    from beam_jobs.qdrant.edge import EdgeStore
    from beam_jobs.storage import listing

    loads: list[tuple[float, int]] = []

    def note_load(_: object, collection: Any, points: list[object]) -> None:
        loads.append((time.perf_counter(), len(points) * (collection.name == "scenes")))

    for owner, name in ((Update, "begin"), (Update, "commit"), (Update, "examine")):
        watch.wrap(owner, name)
    watch.wrap(job, "settle_page")
    watch.wrap(EdgeStore, "upsert", note_load)
    api.index(photos, index, qdrant=server)
    total = Clocks(time.perf_counter() - started, time.process_time())
    # The top folder is listed by one worker. Listing it again here adds that to this thread's time.
    list(listing.follow_to_fork(listing.Step(listing.Source.of(str(photos)))))
    alone = time.thread_time() + watch.cpu["begin"] + watch.cpu["commit"]
    spans = (watch.span("examine"), watch.span("settle_page"))
    early = sum(count for when, count in loads if when < watch.last["examine"].wall)
    return Run(total, Clocks(*map(sum, zip(*spans, strict=True))), alone, early)


class _Stopwatch:
    """Notes when functions are first entered and last left, and their threads' CPU seconds."""

    def __init__(self) -> None:
        self.first: dict[str, Clocks] = {}
        self.last: dict[str, Clocks] = {}
        self.cpu = defaultdict[str, float](float)

    def wrap(self, owner: object, name: str, after: Callable[..., None] | None = None) -> None:
        function = getattr(owner, name)

        def timed(*arguments: object) -> object:
            self.first.setdefault(name, Clocks(time.perf_counter(), time.process_time()))
            before = time.thread_time()
            answer = function(*arguments)
            self.cpu[name] += time.thread_time() - before
            self.last[name] = Clocks(time.perf_counter(), time.process_time())
            if after:
                after(*arguments)
            return answer

        setattr(owner, name, timed)

    def span(self, name: str) -> Clocks:
        first, last = self.first[name], self.last[name]
        return Clocks(last.wall - first.wall, last.cpu - first.cpu)


if __name__ == "__main__":
    cyclopts.run(main)
