import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.worker import data_plane

from beam_jobs.cli.beam_flags import split_beam_flags
from beam_jobs.jobs import runner
from beam_jobs.jobs.launcher import launching
from beam_jobs.storage import files
from beam_jobs.storage.photos import NoPhotosError
from schemas.index_pb2 import Photo
from sr_engine.errors import ScenesrError, UsageError


def sizes_delivered(scratch, options=None):
    photos = []
    with launching(None, photos.append) as launcher:
        job = beam.Reshuffle() | beam.Map(lambda size: Photo(size=size))
        runner.run(job, range(100), Photo, launcher, scratch=str(scratch), options=options)
    return sorted(photo.size for photo in photos)


def test_no_timer_cuts_the_elements_of_a_local_job(tmp_path, monkeypatch):
    timers = []
    stream = data_plane.TimeBasedBufferingClosableOutputStream
    monkeypatch.setattr(stream, "_schedule_periodic_flush", lambda self: timers.append(self))
    assert sizes_delivered(tmp_path) == list(range(100)) and not timers


PROCESSES = PipelineOptions([], direct_running_mode="multi_processing", direct_num_workers=2)


@pytest.mark.parametrize(
    ("kind", "arguments", "options"),
    [
        (NoPhotosError, ["/a\nscenesr fault: é"], None),
        (ScenesrError, ["down"], None),
        (OSError, ["down"], None),
        (PermissionError, [errno.EACCES, "Permission denied", "/a"], None),
        (UsageError, ["wrong"], PROCESSES),
        (OSError, [errno.ENOSPC, "No space left on device"], PROCESSES),
    ],
)
def test_a_fault_reaches_the_caller_as_it_was_raised(
    tmp_path, capfd, caplog, kind, arguments, options
):
    def make_fault():
        return kind(*arguments)

    def step(number):
        if number == 7:
            raise make_fault()
        return [Photo(size=number)]

    photos = []
    with pytest.raises(kind) as raised, launching(None, photos.append) as launcher:
        job = (
            beam.Reshuffle()
            | beam.FlatMap(lambda number: launcher.attempt(step, number))
            | "Commit" >> beam.combiners.Count.Globally()
            | beam.Map(lambda count: Photo(size=count))
        )
        runner.run(job, range(20), Photo, launcher, scratch=str(tmp_path), options=options)
    assert (type(raised.value), str(raised.value), photos) == (kind, str(make_fault()), [])
    assert "Traceback" not in capfd.readouterr().err + caplog.text


def test_a_fault_waits_for_the_steps_beside_it_and_lets_no_more_start():
    events, running = [], threading.Event()

    def slow():
        running.set()
        launcher.stopping().wait(60)
        events.append("finished")
        yield 1
        events.append("went on")

    def failing():
        running.wait(60)
        raise ScenesrError("down")

    with launching(None) as launcher, ThreadPoolExecutor() as pool:
        beside = pool.submit(list, launcher.attempt(slow))
        with pytest.raises(ScenesrError):
            list(launcher.attempt(launcher.attempt, failing))
        assert events == ["finished"]
        for later in (beside.result, lambda: list(launcher.attempt(lambda: [2]))):
            with pytest.raises(ScenesrError, match="down"):
                later()
        assert events == ["finished"]


def test_workers_in_other_processes_hand_back_many_outputs_a_file(tmp_path, monkeypatch):
    read, real = [], files.read
    monkeypatch.setattr(files, "read", lambda uri: read.append(uri) or real(uri))
    options = PipelineOptions([], direct_running_mode="multi_processing", direct_num_workers=2)
    assert sizes_delivered(tmp_path, options) == list(range(100))
    assert len(read) == 2 and not any(tmp_path.iterdir())


def test_local_workers_run_side_by_side_and_quietly(tmp_path, caplog):
    met, barrier = [], threading.Barrier(2, timeout=30)
    with launching(None, lambda _: met.append(barrier.wait())) as launcher:
        job = (
            beam.Map(lambda n: (n, n)) | beam.GroupByKey() | "Photos" >> beam.Map(lambda _: Photo())
        )
        options = PipelineOptions([], direct_num_workers=2)
        runner.run(job, range(2), Photo, launcher, scratch=str(tmp_path), options=options)
    assert sorted(met) == [0, 1] and not caplog.text


@pytest.mark.parametrize(
    ("flags", "workers"),
    [([], 8), (["--direct_num_workers=1"], 1), (["--direct_num_workers=3"], 3)],
)
def test_a_local_job_has_the_workers_that_were_asked_for(flags, workers):
    for options in (split_beam_flags(flags)[0], PipelineOptions(flags)):
        chosen = runner.new_pipeline(options, workers=8).options.get_all_options()
        assert chosen["direct_num_workers"] == workers
