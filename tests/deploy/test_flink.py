"""The jobs on a real cluster, through deploy/flink/launch. `make flink-test` runs these."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from beam_jobs import api
from beam_jobs.queues.pubsub import Topic
from benchmarks.emulator import pubsub_emulator
from benchmarks.web import local_site
from tests.deploy.flink import Cluster, environment
from tests.indexes import record_ids
from tests.photos import BUNDLED, json_lines, photo, save
from tests.programs import eventually

JARS = os.environ.get("SCENESR_TEST_FLINK")
pytestmark = pytest.mark.skipif(not JARS, reason="needs Flink's jars; see `make flink-test`")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pubsub_emulator(), Cluster(JARS, tmp_path_factory.mktemp("flink")) as cluster:
        cluster.start()
        eventually(lambda: cluster.get("overview")["taskmanagers"] == 2)
        yield cluster


def launch(cluster, *arguments):
    settings = {
        "JOB_SERVER": f"127.0.0.1:{cluster.job_port}",
        "WORKER_POOL": f"pool:{cluster.pool_port}",
    }
    command = [Path(__file__).parents[2] / "deploy/flink/launch", *arguments, "--shared_paths"]
    return subprocess.Popen(
        list(map(str, command)), env=environment() | settings, stdout=subprocess.PIPE, text=True
    )


def finished(job):
    out = job.communicate(timeout=400)[0]
    assert job.returncode == 0
    return json_lines(out)


def test_crawl(cluster, tmp_path):
    with local_site() as one, local_site("127.0.0.4") as other:
        one.pages["/a"], other.pages["/a"] = (
            (BUNDLED / name).read_bytes() for name in ("coffee.png", "rocket.jpg")
        )
        (tmp_path / "list.txt").write_text(f"{one.url}/a\n{other.url}/a\n")
        job = launch(
            cluster,
            "crawl",
            tmp_path / "list.txt",
            "--into",
            tmp_path / "into",
            "--allow-private",
            "--json",
        )
        assert finished(job) == [{"ok": 2, "earlier": 0}]


def test_index_equals_the_local_one_though_a_task_manager_is_killed(cluster, small_file, tmp_path):
    count, remote, local = 300, tmp_path / "remote", tmp_path / "local"
    for n in range(count):
        save(photo("motorcycle_right.png")[n % 50 :, n // 50 :], tmp_path / "photos" / f"{n}.jpg")
    job = launch(cluster, "index", tmp_path / "photos", "--index", remote, "--json")
    eventually(lambda: len(list(remote.glob("scenes/*/*"))) > 20, 300)
    cluster.task_managers[0].kill()
    assert len(list(remote.glob("scenes/*/*"))) < count
    cluster.add_task_manager()
    [summary] = finished(job)
    assert (summary["indexed"], summary["unchanged"]) == (count, 0)
    jobs = cluster.get("jobs/overview")["jobs"]
    assert cluster.get(f"jobs/{max(jobs, key=lambda j: j['start-time'])['jid']}/exceptions")[
        "exceptionHistory"
    ]["entries"]

    api.index(tmp_path / "photos", local)
    with api.Library(remote) as ours, api.Library(local) as theirs:
        records = [
            {i: lib.folder.read_record(i) for i in record_ids(lib.folder)} for lib in (ours, theirs)
        ]
        found = [
            [m.photo for m in lib.nearest(api.read_image(small_file).rgb()).found]
            for lib in (ours, theirs)
        ]
    assert records[0] == records[1] and found[0] == found[1]


def test_upscale(cluster, shared_index, small_file, tmp_path):
    [outcome] = finished(
        launch(
            cluster,
            "upscale",
            small_file,
            "--index",
            shared_index,
            "--out",
            tmp_path / "remote",
            "--json",
        )
    )
    [local] = api.upscale(small_file, tmp_path / "local", index=shared_index)
    assert Path(outcome["output"]).read_bytes() == Path(local.output).read_bytes()


def test_serve(cluster, shared_index, small_file, tmp_path):
    topic = Topic("projects/test/topics/flink")
    queue = topic.create()
    flags = ("--subscription", queue.path, "--results-topic", queue.results_topic)
    with launch(
        cluster, "serve", "--index", shared_index, "--out", tmp_path / "out", *flags
    ) as job:
        try:
            outcomes = list(api.publish(small_file, topic=topic.path, wait=200))
            time.sleep(40)  # past the point where lanes pause and are resumed
            outcomes += api.publish(small_file, topic=topic.path, wait=100)
        finally:
            job.terminate()
    assert [outcome.status for outcome in outcomes] == ["ok", "ok"]
    assert json.loads(Path(outcomes[1].output).with_suffix(".json").read_text())["sources"]
