import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_jobs import api
from beam_jobs.qdrant.edge import EdgeStore
from beam_jobs.qdrant.store import QdrantUnavailableError
from beam_jobs.query import lane, outages, serving
from beam_jobs.query.results import ResultWriter
from beam_jobs.queues import inbox as inbox_module
from beam_jobs.queues import pubsub
from beam_jobs.queues.messages import parse_query
from beam_jobs.queues.queue import Delivery, QueueUnavailableError
from benchmarks.emulator import find_jar, pubsub_emulator
from schemas.query_pb2 import Query, Settings
from tests.photos import BUNDLED, json_lines, photo, save, shrink
from tests.programs import eventually, require
from tests.serving import PNG, records, serving_in_thread


@pytest.fixture(scope="module")
def emulator():
    require(find_jar(), "Java and the Cloud SDK's Pub/Sub emulator")
    with pubsub_emulator() as process:
        yield process


@pytest.fixture
def topic(emulator):
    topic = pubsub.Topic(f"projects/test/topics/q{uuid.uuid4().hex}")
    topic.create()
    return topic


def reading(topic):
    return {"subscription": topic.create().path, "results_topic": topic.results_topic}


@pytest.fixture(params=["pubsub", "inbox"])
def ends(request, tmp_path):
    """The keywords for `serve` and for `publish`."""
    if request.param == "inbox":
        return [{"inbox": tmp_path / "inbox"}] * 2
    topic = request.getfixturevalue("topic")
    return reading(topic), {"topic": topic.path}


def pulled(topic_path):
    found = pubsub._pull(pubsub._subscription_to(topic_path), 100, threading.Event(), 1)
    return [received.message.data for received in found]


def test_a_texture_query_searches_both_collections_and_is_stored(
    cli, topic, shared_index, small_file, tmp_path, monkeypatch
):
    searched, search = set(), EdgeStore.search
    monkeypatch.setattr(
        EdgeStore, "search", lambda self, c, s: searched.add(c.name) or search(self, c, s)
    )
    with serving_in_thread(tmp_path / "out", index=shared_index, **reading(topic)) as totals:
        code, out, _ = cli(
            "publish", small_file, "--topic", topic.path, "--method=texture", "--wait", "--json"
        )
    [outcome], [record] = json_lines(out), records(tmp_path / "out")
    assert (code, searched, totals) == (0, {"scenes", "segments"}, {"ok": 1})
    assert api.read_image(outcome["output"]).size == (332, 492)
    assert record["sources"][0]["path"] == "motorcycle_right.png"
    [announced] = pulled(topic.results_topic)
    assert json.loads(announced)["record"] == record and str(BUNDLED).encode() not in announced


def test_two_people_waiting_each_get_their_own(ends, tmp_path):
    for name in ("a", "b"):
        for n in range(3):
            save(shrink(photo("coffee.png"), 20), tmp_path / name / f"{name}{n}.png")
    (tmp_path / "b" / "b3.png").write_text("no")
    with serving_in_thread(tmp_path / "out", **ends[0]), ThreadPoolExecutor() as pool:
        a, b = pool.map(lambda name: list(api.publish(tmp_path / name, wait=60, **ends[1])), "ab")
    assert sorted(Path(o.output).name[:2] for o in a) == ["a0", "a1", "a2"]
    assert sorted(Path(o.output).name[:2] or o.error[:10] for o in b) == [
        "b0",
        "b1",
        "b2",
        "not a JPEG",
    ]
    assert len(records(tmp_path / "out")) == 7


def test_waiting_times_out(ends, small_file):
    [outcome] = api.publish(small_file, wait=0.2, **ends[1])
    assert outcome.status == "failed" and "no result within" in outcome.error


def test_outages_are_waited_out_in_place(topic, shared_index, small_file, tmp_path, monkeypatch):
    def failing_twice(owner, name, error):
        faults, real = [error, error], getattr(owner, name)

        def flaky(*arguments, **options):
            if faults:
                raise faults.pop()
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, flaky)

    failing_twice(EdgeStore, "search", QdrantUnavailableError("down"))
    failing_twice(serving.Ticket, "stored", OSError("down"))
    failing_twice(pubsub.Subscription, "announce", QueueUnavailableError("down"))
    with serving_in_thread(tmp_path / "out", index=shared_index, **reading(topic)) as totals:
        [outcome] = api.publish(small_file, topic=topic.path, wait=60)
    assert (outcome.status, totals) == ("ok", {"ok": 1, "retries": 6})
    assert len(list((tmp_path / "out").glob("[!.]*"))) == 2


def test_a_redelivery_is_announced_again_but_not_run_again(topic, tmp_path, monkeypatch):
    real, calls = pubsub.Subscription.acknowledge, []

    def lose_the_first(self, delivery, **options):
        calls.append(next((tmp_path / "out").glob("*.png")).stat().st_mtime_ns)
        return self.give_back(delivery) if len(calls) == 1 else real(self, delivery, **options)

    monkeypatch.setattr(pubsub.Subscription, "acknowledge", lose_the_first)
    with serving_in_thread(tmp_path / "out", **reading(topic)):
        pubsub._publish(topic.path, PNG, {"scale": "2"})
        eventually(lambda: len(calls) == 2)
    first, second = map(json.loads, pulled(topic.results_topic))
    assert first == second and calls[0] == calls[1]
    assert [record["width"] for record in records(tmp_path / "out")] == [60]


def test_a_message_over_4_mib_arrives(topic, tmp_path):
    with serving_in_thread(tmp_path / "out", **reading(topic)):
        pubsub._publish(topic.path, PNG + bytes(6_000_000), {})
        assert eventually(lambda: records(tmp_path / "out"))[0]["status"] == "ok"


def test_stopping_during_an_outage_returns_the_query(ends, small_file, tmp_path, monkeypatch):
    tried = threading.Event()

    def down(*_):
        tried.set()
        raise OSError("down")

    with monkeypatch.context() as patch, serving_in_thread(tmp_path / "out", **ends[0]):
        patch.setattr(ResultWriter, "store", down)
        list(api.publish(small_file, **ends[1]))
        assert tried.wait(60)
    assert not list((tmp_path / "out").iterdir())
    with serving_in_thread(tmp_path / "out", **ends[0]):
        assert eventually(lambda: records(tmp_path / "out"))[0]["status"] == "ok"


KILLER = """
import os, sys
from beam_jobs.cli.app import main
from beam_jobs.query.results import ResultWriter
store = ResultWriter.store
ResultWriter.store = lambda self, data, name, *rest: (
    os.kill(os.getpid(), 9) if name == "killer.png" else store(self, data, name, *rest)
)
main()
"""


def test_a_query_that_keeps_killing_the_job_is_given_up_and_sigterm_is_clean(tmp_path):
    inbox, out = tmp_path / "inbox", tmp_path / "out"
    for name in ("killer.png", "bystander.png"):
        list(api.publish(save(shrink(photo("coffee.png"), 4), tmp_path / name), inbox=inbox))
    command = [sys.executable, "-c", KILLER, "serve", "--inbox", inbox, "--out", out]
    for _ in range(serving.MOST_CRASHES):
        assert subprocess.run(command, timeout=120).returncode == -signal.SIGKILL
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        eventually(lambda: len(records(out)) == 2)
        job.terminate()
        assert "given up" in job.communicate(timeout=60)[1] and job.returncode == 0
    assert {r["input"]: r["status"] for r in records(out)} == {
        "killer.png": "failed",
        "bystander.png": "ok",
    }
    assert len(list(inbox.glob("failed/*"))) == 1 and not list(inbox.glob(".leased/*"))


def test_subscriptions_have_a_retry_policy_and_outlast_their_messages(emulator):
    publisher, subscriber = pubsub._clients()
    topic = pubsub.Topic(f"projects/test/topics/q{uuid.uuid4().hex}")
    publisher.create_topic(name=topic.path)  # as an earlier release left them
    subscriber.create_subscription(name=pubsub._subscription_to(topic.path), topic=topic.path)
    topic.create()
    with topic.listening("me"):
        listed = subscriber.list_subscriptions(project="projects/test")
        ours = [found for found in listed if found.topic.startswith(topic.path)]
    assert len(ours) == 4
    for found in ours:
        assert found.retry_policy.maximum_backoff.total_seconds() == 60
        ttl = found.expiration_policy.ttl
        assert ttl > found.message_retention_duration if found.name.endswith("-me") else not ttl


def test_a_query_that_keeps_failing_lets_others_by_and_then_fails(ends, tmp_path, monkeypatch):
    def store(self, data, name, *rest):
        if name == "stuck.png":
            raise QdrantUnavailableError("at /secret/place")
        return real(self, data, name, *rest)

    real = ResultWriter.store
    monkeypatch.setattr(ResultWriter, "store", store)
    monkeypatch.setattr(outages, "_FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(lane, "FIRST_DELAY_SECONDS", 2)
    monkeypatch.setattr(lane, "MOST_POSTPONEMENTS", 1)
    photos = [save(photo("coffee.png")[:9, :9], tmp_path / n) for n in ("stuck.png", "then.png")]
    with serving_in_thread(tmp_path / "out", lanes=1, **ends[0]):
        other, stuck = api.publish(photos, wait=60, **ends[1])
    assert (other.status, stuck.status, stuck.input) == ("ok", "failed", str(photos[0]))
    assert "kept failing (QdrantUnavailableError)" in stuck.error and "secret" not in stuck.error
    assert len(records(tmp_path / "out")) == 2 and not list(tmp_path.glob("out/.*.starts"))


def test_a_query_that_was_given_up_is_announced_and_dead_lettered(topic, tmp_path):
    queue = topic.create()
    pubsub._publish(topic.path, PNG, {})
    delivery = queue.take(threading.Event())
    serving.Ticket.of(delivery, str(tmp_path)).save_attempts(serving.Attempts(serving.MOST_CRASHES))
    queue.give_back(delivery)
    with serving_in_thread(tmp_path, **reading(topic)):
        assert eventually(lambda: pulled(f"{topic.path}-dead")) == [PNG]
    [announced] = pulled(topic.results_topic)
    assert (
        json.loads(announced)["record"]["error"]
        == records(tmp_path)[0]["error"]
        == serving.GIVEN_UP
    )


@pytest.mark.parametrize("stays_open", [True, False])
def test_a_file_still_being_copied_is_not_read_early(tmp_path, monkeypatch, stays_open):
    monkeypatch.setattr(inbox_module, "_QUIET_WHOLE", 0)
    if stays_open:
        monkeypatch.setattr(inbox_module, "_QUIET_BROKEN", 0)
    inbox, path = inbox_module.Inbox.at(tmp_path), tmp_path / "a.png"
    with path.open("wb", buffering=0) as file:
        file.write(PNG[:500])
        if not stays_open:
            file.close()
        assert inbox.take(threading.Event()) is None
    time.sleep(0.02)
    path.write_bytes(PNG)
    delivery = inbox.take(threading.Event())
    with inbox.holding(delivery):
        assert delivery.data == PNG and inbox.take(threading.Event()) is None
        inbox.acknowledge(delivery, failed=False)
    assert (tmp_path / "done" / "a.png").read_bytes() == PNG


def test_half_a_file_is_not_read_when_the_file_servers_clock_is_ahead(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox_module, "time", SimpleNamespace(time=lambda: time.time() - 600))
    inbox = inbox_module.Inbox.at(tmp_path)
    (tmp_path / "half.png").write_bytes(PNG[:500])
    (tmp_path / "whole.png").write_bytes(PNG)
    delivery = inbox.take(threading.Event())
    with inbox.holding(delivery):
        assert delivery.data == PNG and inbox.take(threading.Event()) is None


def test_new_photos_are_used_without_a_restart(folder, small_file, tmp_path):
    index, inbox = tmp_path / "index", tmp_path / "inbox"
    api.index(folder, index)

    def sources():
        [outcome] = api.publish(small_file, inbox=inbox, wait=60)
        return len(json.loads(Path(outcome.output).with_suffix(".json").read_text())["sources"])

    with serving_in_thread(tmp_path / "out", index=index, inbox=inbox):
        assert sources() == 0
        api.index(BUNDLED / "motorcycle_right.png", index)
        assert api.neighbors(small_file, index).found[0].same_place
        assert sources() == 1


def test_the_three_forms_of_a_query_agree():
    expected = Query(image=PNG, name="a.png", settings=Settings(scale=2.5, method="bicubic"))
    body = {"image": base64.b64encode(PNG).decode(), "name": "a.png", "settings": {"scale": 2.5}}
    assert parse_query(expected.SerializeToString(), {}) == expected
    assert (
        parse_query(f"\n{json.dumps(body)}".encode("utf-8-sig"), {"method": "bicubic"}) == expected
    )
    assert (
        parse_query(PNG, {"name": "a.png", "scale": "2.5", "method": "bicubic", "trace": "x"})
        == expected
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_query_is_read_as_windows_saves_it(encoding):
    assert parse_query('\ufeff\r\n{"uri": "é.jpg"}'.encode(encoding), {}).uri == "é.jpg"


def test_a_broken_query_keeps_its_sender_and_a_newer_one_is_read(tmp_path):
    broken = Delivery("1", "", b'{"client": "me", "settings": {"scal": 2}}')
    assert serving.Ticket.of(broken, str(tmp_path)).query.client == "me"
    assert parse_query(Query(image=PNG).SerializeToString() + b"\xf8\x01\x01", {}).image == PNG


def answered(tmp_path, data, **attributes):
    ticket = serving.Ticket.of(Delivery("1", "", data, attributes), str(tmp_path / "out"))
    record = serving.answer(
        ticket, ResultWriter(), [str(tmp_path / "first"), str(tmp_path / "root")]
    )
    assert ticket.stored() == record and Path(ticket.output).parent == tmp_path / "out"
    return record


@pytest.mark.parametrize(
    ("uri", "error"),
    [
        ("a.png", ""),
        ("{root}/a.png", ""),
        ("../root-secret/a.png", "outside"),
        ("{root}-secret/a.png", "outside"),
        ("{root}/link/a.png", "outside"),
        ("http://localhost/a.png", "outside"),
        ("a\0.png", "outside"),
        ("missing.png", "no file"),
        ("pipe", "no file"),
        ("x" * 300, "cannot be read"),
    ],
)
def test_a_query_reads_only_inside_the_roots(tmp_path, uri, error):
    root = tmp_path / "root"
    shutil.copytree(
        save(photo("coffee.png")[:20, :20], root / "a.png").parent, tmp_path / "root-secret"
    )
    (root / "link").symlink_to(tmp_path / "root-secret")
    os.mkfifo(root / "pipe")
    record = answered(tmp_path, b"", uri=uri.format(root=root))
    assert error in record.error and record.status == ("failed" if error else "ok")


@pytest.mark.parametrize(
    ("data", "attributes", "error"),
    [
        (b"", {}, "empty"),
        (PNG, {"method": "x" * 100_000}, "must be one of"),
        (b'{"imag": ""}', {}, "imag"),
        (PNG, {"scale": "big"}, "not a valid query"),
        (PNG, {"scale": "NaN"}, "at most 8"),
        (PNG, {"method": "texture"}, "needs an index"),
        (PNG, {"client": "../x"}, "client takes"),
        (PNG, {"width": "4000000000"}, "can be 31 to 240"),
    ],
    ids=range(8),
)
def test_a_query_that_can_never_work_names_its_cause(tmp_path, data, attributes, error):
    reason = answered(tmp_path, data, **attributes).error
    assert error in reason and len(reason) <= 500


@given(
    name=st.text() | st.sampled_from(["../../x", "/etc/x", "..", ".hidden", "\U00020000" * 300]),
    data=st.binary(),
)
def test_any_message_gets_one_outcome_inside_out(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("any")
    assert "fault in scenesr" not in answered(folder, data, name=name).error
    assert len(records(folder / "out")) == 1
