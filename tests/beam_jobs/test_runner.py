import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.worker import data_plane

from beam_jobs.jobs import runner
from beam_jobs.jobs.launcher import launching
from beam_jobs.storage import files
from schemas.index_pb2 import Photo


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


def test_workers_in_other_processes_hand_back_many_outputs_a_file(tmp_path, monkeypatch):
    read, real = [], files.read
    monkeypatch.setattr(files, "read", lambda uri: read.append(uri) or real(uri))
    options = PipelineOptions([], direct_running_mode="multi_processing", direct_num_workers=2)
    assert sizes_delivered(tmp_path, options) == list(range(100))
    assert len(read) == 2 and not any(tmp_path.iterdir())
