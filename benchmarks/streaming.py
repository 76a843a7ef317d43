"""The streaming job on the Pub/Sub emulator: crashes, an outage, memory, throughput and latency."""

import json
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import cyclopts
import numpy as np
import PIL.Image

from beam_jobs import api
from beam_jobs.queues import pubsub
from benchmarks.emulator import pubsub_emulator
from benchmarks.processes import SCENESR, measure
from schemas.query_pb2 import Announcement, Query, Settings
from sr_engine.imaging.encode import encode_jpeg
from sr_engine.metrics import make_test_pair

_PAST_A_LEASE = 1.5 * pubsub.LEASE_SECONDS  # long enough for any message to be delivered again
_CUT_EVERY, _CUT_BYTES = 10, 100  # so many of the queries hold only the start of their file
_WARM_UP_RESULTS, _TIMED_QUERIES = 10, 20

Announcements = Iterator[Announcement | None]


@dataclass
class Job:
    """A topic with a `serve` process of its own."""

    work: Path
    name: str
    index: Path

    def __post_init__(self) -> None:
        self.topic = pubsub.Topic(f"projects/benchmark/topics/{self.name}")
        self.queue, self.out = self.topic.create(), self.work / self.name / "out"
        self.log = self.work / f"{self.name}.log"

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[bytes]]:
        """Ends with `kill -9`."""
        flags = ["--subscription", self.queue.path, "--results-topic", self.queue.results_topic]
        command = [str(SCENESR), "serve", f"--index={self.index}", f"--out={self.out}", *flags]
        with self.log.open("a") as log, subprocess.Popen(command, stderr=log) as process:
            try:
                yield process
            finally:
                process.kill()

    def stored(self) -> int:
        return len(list(self.out.glob("*.json")))

    def messages(self, suffix: str) -> Iterator[bytes]:
        subscription = self.queue.path + suffix
        while batch := pubsub._pull(subscription, 1000, threading.Event(), 2):
            yield from (received.message.data for received in batch)


def main(photos: Path, *, index: Path, queries: int = 500) -> None:
    """`photos` are full-size; the queries are made from them at a quarter of the size."""
    with tempfile.TemporaryDirectory() as scratch, pubsub_emulator():
        work = Path(scratch)
        smalls = [
            make_test_pair(api.read_image(path).rgb(), 4)[0] for path in sorted(photos.iterdir())
        ]
        (work / "in").mkdir()
        for number in range(queries):
            (work / "in" / f"{number}.png").write_bytes(api.encode(smalls[number % len(smalls)]))
        inputs = sorted((work / "in").iterdir())
        _survival(Job(work, "survival", index), inputs)
        _speed(Job(work, "speed", index), inputs[: 2 * queries // 5])


def _survival(job: Job, inputs: list[Path]) -> None:
    for number, path in enumerate(inputs):
        image = path.read_bytes()[: _CUT_BYTES if number % _CUT_EVERY == 0 else None]
        job.topic.send(Query(image=image, name=path.name, request=str(number)))
    for tenths in (1, 2, 3):
        with job.running():
            _until(lambda: job.stored() >= tenths * len(inputs) / 10)  # noqa: B023
    with job.running() as process:
        _until(lambda: job.stored() >= 0.45 * len(inputs))
        memory = [_resident(process)]
        _take_storage_away(job)
        for share in (0.7, 1):
            _until(lambda: job.stored() >= share * len(inputs))  # noqa: B023
            memory.append(_resident(process))
        time.sleep(_PAST_A_LEASE)
    _print_survival(job, len(inputs), memory)


def _take_storage_away(job: Job) -> None:
    """For a while the folder is a link to nowhere, as when a network drive drops out."""
    away = job.out.parent.rename(job.work / "away")
    job.out.parent.symlink_to(job.work / "nowhere")
    time.sleep(_PAST_A_LEASE)
    job.out.parent.unlink()
    away.rename(job.out.parent)


def _print_survival(job: Job, queries: int, memory: list[int]) -> None:
    records = [json.loads(path.read_text()) for path in job.out.glob("*.json")]
    announced = Counter(json.loads(data)["request"] for data in job.messages("-results"))
    print(
        f"{queries} queries, 3 kills, 1 outage ({job.log.read_text().count('Trying again')} retries): "
        f"{len(records)} outcomes for {len({record['input'] for record in records})} inputs "
        f"{dict(Counter(record['status'] for record in records))}, "
        f"{len(list(job.out.glob('*.png')))} images, "
        f"{len(announced)} announced ({announced.total()} announcements), "
        f"{len(list(job.messages('-dead')))} dead letters; "
        f"memory at 45, 70 and 100%: {memory} MB",
        flush=True,
    )


def _speed(job: Job, inputs: list[Path]) -> None:
    measure(SCENESR, "upscale", *inputs, "--index", job.index, "--out", job.work / "batch")
    for path in inputs:
        job.topic.send(Query(image=path.read_bytes(), name=path.name))
    with job.running():
        _until(lambda: job.stored() == len(inputs))
        batch, stream = _rate(job.work / "batch"), _rate(job.out)
        print(f"upscale {batch:.1f} a second, serve {stream:.1f}: ratio {stream / batch:.2f}")
        with job.topic.listening("timer") as announcements:
            _print_latency(job, inputs[:_TIMED_QUERIES], announcements)
            seconds = _slow_query(job, inputs[0], announcements)
        time.sleep(_PAST_A_LEASE)
        runs = job.log.read_text().count("'slow'")
        print(
            f"A query of {seconds:.0f} s, under a deadline of {pubsub.LEASE_SECONDS} s, "
            f"was handled {runs} time(s)"
        )


def _print_latency(job: Job, inputs: list[Path], announcements: Announcements) -> None:
    extras = []
    for path in inputs:
        time.sleep(0.3)  # lets the job fall idle
        started = time.perf_counter()
        job.topic.send(Query(image=path.read_bytes(), client="timer"))
        news = next(filter(None, announcements))
        extras.append(time.perf_counter() - started - news.record.seconds["total"])
    print(
        f"An idle job adds {median(extras):.3f} s to the engine's time, at worst {max(extras):.3f}"
    )


def _slow_query(job: Job, path: Path, announcements: Announcements) -> float:
    """Send one that should outlast its lease, and return the seconds that it took."""
    large = encode_jpeg(np.array(PIL.Image.open(path).resize((1000, 750))), quality=90)
    slow = Settings(method="texture", scale=6)
    job.topic.send(Query(image=large, name="slow", client="timer", settings=slow))
    return next(filter(None, announcements)).record.seconds["total"]


def _rate(out: Path) -> float:
    """Results a second, once the job has warmed up."""
    times = sorted(path.stat().st_mtime for path in out.glob("*.json"))[_WARM_UP_RESULTS:]
    return (len(times) - 1) / (times[-1] - times[0])


def _resident(process: subprocess.Popen[bytes]) -> int:
    """Its resident memory, in MB."""
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 // 10**6


def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.25)


if __name__ == "__main__":
    cyclopts.run(main)
