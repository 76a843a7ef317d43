"""No query holds a lane for ever, no outage fails one, and no announcement is lost."""

import errno
import os
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import apache_beam as beam
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from beam_jobs import api
from beam_jobs.jobs.launcher import launching
from beam_jobs.jobs.runner import new_pipeline
from beam_jobs.jobs.serve import ServeQueries
from beam_jobs.qdrant import faults
from beam_jobs.query import lane, outages
from beam_jobs.query.serving import Ticket
from beam_jobs.queues import inbox as inbox_module
from beam_jobs.queues.inbox import Inbox
from beam_jobs.storage import buckets, files
from schemas.query_pb2 import Query
from sr_engine.errors import UsageError
from tests.photos import BUNDLED
from tests.programs import eventually
from tests.serving import PNG, records, serving_in_thread


@pytest.fixture(autouse=True, scope="module")
def hurry():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outages, "_FIRST_WAIT_SECONDS", 0.001)
        patch.setattr(faults, "_LONGEST_WAIT_SECONDS", 0)
        patch.setattr(inbox_module, "_QUIET_WHOLE", 0)
        patch.setattr(inbox_module, "_QUIET_BROKEN", 0)
        yield


@pytest.fixture
def inbox(tmp_path):
    return Inbox.at(tmp_path / "inbox")


@given(st.lists(st.sampled_from(["scan", "scan/1.png", "scan/1.png/2", "done", "failed"])))
@example(["scan", "scan/1.png", "scan"])
@example(["scan/1.png", "scan"])
@example(["done", "scan"])
def test_every_file_is_archived_whatever_came_before(tmp_path_factory, names):
    inbox, never = Inbox.at(tmp_path_factory.mktemp("inbox")), threading.Event()
    dropped = set()
    for number, name in enumerate(names):
        path = inbox.folder / name
        if path.is_dir() and name in ("done", "failed"):
            continue
        for folder in sorted((p for p in (path, *path.rglob("*")) if p.is_dir()), reverse=True):
            folder.rmdir()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number))
        dropped.add(str(number))
        delivery = inbox.take(never)
        with inbox.holding(delivery):
            inbox.acknowledge(delivery, failed=number == 3)
    kept = [path.read_text() for path in inbox.folder.glob("*/**/*") if path.is_file()]
    assert sorted(kept) == sorted(dropped) and not list(inbox.folder.glob(".leased/*"))


def test_a_file_in_the_archives_place_is_kept_as_well(inbox):
    inbox.check()
    for name in ("a.png", "done"):
        (inbox.folder / name).write_bytes(PNG)
    delivery = inbox.take(threading.Event())
    with inbox.holding(delivery):
        inbox.acknowledge(delivery, failed=False)
    assert (inbox.folder / "done").read_bytes() == PNG
    assert [path.name for path in inbox.folder.glob(".done/*/*")] == ["a.png"]


def test_what_a_nas_or_a_desktop_leaves_in_the_inbox_is_no_query(inbox):
    for name in ("@eaDir/a.png/b.png", "a/#recycle/a.png", "Thumbs.db", "A.PNG.PART", "z/a.png"):
        files.write(str(inbox.folder / name), PNG)
    inbox.check()
    delivery = inbox.take(threading.Event())
    with inbox.holding(delivery):
        assert delivery.receipt.endswith("z/a.png") and inbox.take(threading.Event()) is None


def test_a_publisher_hears_a_job_of_a_newer_release(inbox):
    with inbox.listening("me") as announcements:
        files.write(str(inbox.folder / ".results/me/1"), b'{"id": "1", "record": {"newer": 1}}')
        assert next(announcements).id == "1"


def test_a_lock_that_a_killed_process_left_is_cleared(inbox):
    inbox.check()
    (inbox.folder / ".leased" / f"{'0' * 32}.lock").touch()
    assert inbox.take(threading.Event()) is None and not list(inbox.folder.glob(".leased/*"))


def test_a_file_that_cannot_be_claimed_hides_no_other(inbox, monkeypatch, caplog):
    def rename(path, target):
        if path.name == "a.png":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        os.replace(path, target)  # noqa: PTH105

    inbox.check()
    for name in ("a.png", "b.png"):
        (inbox.folder / name).write_bytes(PNG)
    monkeypatch.setattr(Path, "rename", rename)
    delivery = inbox.take(threading.Event())
    with inbox.holding(delivery):
        inbox.acknowledge(delivery, failed=False)
    assert delivery.attributes == {"name": "b.png"} and inbox.take(threading.Event()) is None
    assert caplog.text.count("a.png' is left where it is") == 1
    assert not list(inbox.folder.glob(".leased/*"))


@pytest.fixture
def bucket(monkeypatch):
    """A stand-in for S3. It answers 403 for a path that holds any of the words that it yields."""
    objects, denied = {}, set()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            sent, status = self.rfile.read(int(self.headers["Content-Length"] or 0)), 200
            if any(word in self.path for word in tuple(denied)):
                status = 403
            elif self.command == "PUT":
                objects[self.path] = sent
            elif self.command == "DELETE":
                objects.pop(self.path, None)
            elif self.path not in objects:
                status = 404
            body = objects[self.path] if status == 200 and self.command in ("GET", "HEAD") else b""
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"1"')
            self.send_header("Last-Modified", self.date_time_string())
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "test")
        buckets.connect.cache_clear()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield denied
        server.shutdown()
        buckets.connect.cache_clear()


def announced(inbox, *queries):
    with inbox.listening("me") as announcements:
        for number, query in enumerate(queries):
            inbox.send(Query(client="me", request=str(number), **query))
        heard = [eventually(lambda: next(announcements)) for _ in queries]
    return [news.record for news in sorted(heard, key=lambda news: news.request)]


def test_a_buckets_403_fails_its_query_and_no_other(bucket, inbox):
    files.write("s3://test/in/a.png", PNG)
    bucket.add("denied")
    with serving_in_thread("s3://test/out", inbox=inbox.folder, input_roots=["s3://test"], lanes=1):
        unread, unwritten, fine = announced(
            inbox,
            {"uri": "s3://test/denied/a.png"},
            {"image": PNG, "name": "denied.png"},
            {"uri": "s3://test/in/a.png"},
        )
    assert unread.error == "that uri cannot be read: Forbidden"
    assert unwritten.error == "storage refuses this query's files: Forbidden"
    assert fine.status == "ok" and len(list(inbox.folder.glob("failed/*"))) == 2


def count_probes(monkeypatch):
    """A list that grows whenever a lane looks whether its services work."""
    probes, real = [], lane.probe_storage
    monkeypatch.setattr(lane, "probe_storage", lambda out: probes.append(out) or real(out))
    return probes


def test_a_403_for_every_result_is_refused_at_the_start_and_waited_out_later(
    bucket, inbox, monkeypatch
):
    bucket.add("out")
    with pytest.raises(UsageError, match="write and delete files in s3://test/out"):
        api.serve("s3://test/out", inbox=inbox.folder)
    bucket.clear()
    probes = count_probes(monkeypatch)
    with serving_in_thread("s3://test/out", inbox=inbox.folder, lanes=1) as totals:
        announced(inbox, {"image": PNG})
        eventually(lambda: not list(inbox.folder.glob(".leased/*")))
        bucket.add("out")
        with inbox.listening("me") as announcements:
            inbox.send(Query(client="me", image=PNG))
            eventually(lambda: len(probes) > 2)
            bucket.clear()
            eventually(lambda: next(announcements))
    assert totals["ok"] == 2 and "failed" not in totals


@pytest.mark.parametrize("status", [HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY])
def test_qdrants_outage_fails_no_query(server, inbox, tmp_path, monkeypatch, status):
    api.index(BUNDLED / "coffee.png", tmp_path / "index", qdrant=server.url)
    monkeypatch.setattr(lane, "MOST_POSTPONEMENTS", 0)
    probes, out = count_probes(monkeypatch), tmp_path / "out"
    with serving_in_thread(out, index=tmp_path / "index", inbox=inbox.folder, lanes=1):
        announced(inbox, {"image": PNG})
        server.refusal = status
        inbox.send(Query(image=PNG))
        eventually(lambda: len(probes) > 2)
        server.refusal = None
        eventually(lambda: len(records(out)) == 2)
    assert [record["status"] for record in records(out)] == ["ok", "ok"]


def test_stopping_does_not_wait_for_a_busy_qdrant(server, inbox, tmp_path, monkeypatch):
    api.index(BUNDLED / "coffee.png", tmp_path / "index", qdrant=server.url)
    monkeypatch.setattr(faults, "_LONGEST_WAIT_SECONDS", 5)
    out, busy = tmp_path / "out", 5
    with serving_in_thread(out, index=tmp_path / "index", inbox=inbox.folder, lanes=1):
        announced(inbox, {"image": PNG})
        server.retry_after, server.refusals = "5", [HTTPStatus.TOO_MANY_REQUESTS] * busy
        inbox.send(Query(image=PNG))
        eventually(lambda: len(server.refusals) < busy)
    assert server.refusals and len(records(out)) == 1
    assert list(inbox.folder.glob(".leased/*/*.query"))


@pytest.mark.parametrize(("owner", "step"), [(lane, "answer"), (Ticket, "stored")])
def test_a_query_that_hangs_fails_and_frees_its_lane(inbox, tmp_path, monkeypatch, owner, step):
    never, real = threading.Event(), getattr(owner, step)

    def hang(ticket, *rest):
        return never.wait() if ticket.name == "hangs" else real(ticket, *rest)

    monkeypatch.setattr(owner, step, hang)
    monkeypatch.setattr(outages, "_GRACE_SECONDS", 0)
    with serving_in_thread(tmp_path / "out", inbox=inbox.folder, lanes=1, deadline=1):
        hung, following = announced(inbox, {"image": PNG, "name": "hangs"}, {"uri": "a"})
    assert hung.error == "it was not done within 1 s" and "input roots" in following.error
    with lane._running.write_lock():  # as a query does after a crash
        never.set()


def test_a_step_is_not_overdue_while_the_services_are_down():
    probes, is_over = [], threading.Event()

    def probe():
        probes.append(None)
        if len(probes) == 3:
            is_over.set()
        raise OSError

    assert outages.within(0.001, lambda: is_over.wait() and "done", probe=probe) == "done"


@pytest.mark.parametrize("place", ["out", "index", "model"])
def test_the_jobs_own_files_may_not_lie_in_the_inbox(inbox, tmp_path, place):
    inbox.check()
    (tmp_path / "link").symlink_to(inbox.folder)
    places = {"out": tmp_path / "out", place: tmp_path / "link" / place}
    with pytest.raises(UsageError, match="inside the inbox"):
        api.serve(inbox=inbox.folder, **places)
    assert not inbox.watches(inbox.folder / ".hidden" / place)


def test_a_missing_bucket_is_refused_at_the_start(inbox, monkeypatch):
    def write(uri, _):
        raise buckets.http_error(404, "The specified bucket does not exist", uri)

    monkeypatch.setattr(files, "write", write)
    with pytest.raises(UsageError, match="bucket does not exist"):
        api.serve(inbox.folder.parent / "out", inbox=inbox.folder)


def test_an_announcement_that_a_later_step_fails_on_comes_again(inbox, tmp_path):
    def serve_into(step):
        with launching(None) as launcher, new_pipeline(None, workers=2) as pipeline:
            job = ServeQueries(inbox, tmp_path / "out", lanes=2, launcher=launcher)
            _ = pipeline | job | beam.Map(step, launcher)

    def fail(announcement, launcher):
        raise ValueError("the user's own step failed")

    def note(announcement, launcher):
        (tmp_path / "seen").write_text(announcement.record.input)
        launcher.stopping().set()

    inbox.send(Query(image=PNG, name="a.png"))
    with pytest.raises(Exception, match="own step failed"):
        serve_into(fail)
    assert list(inbox.folder.glob(".leased/*/*.query"))
    serve_into(note)
    assert (tmp_path / "seen").read_text() == "a.png" and not list(inbox.folder.glob(".leased/*"))


def test_a_lone_input_root_opens_no_other_folder(inbox, tmp_path):
    """Read as a list of characters, it would make a root of "/"."""
    inside, outside = (str(tmp_path / folder / "a.png") for folder in ("root", "private"))
    for uri in (inside, outside):
        files.write(uri, PNG)
    root = str(tmp_path / "root")
    with serving_in_thread(tmp_path / "out", inbox=inbox.folder, input_roots=root, lanes=1):
        read, refused = announced(inbox, {"uri": inside}, {"uri": outside})
    assert read.status == "ok" and "outside the input roots" in refused.error
