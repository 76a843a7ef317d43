import pytest

from beam_jobs import api
from beam_jobs.query.serving import Ticket
from beam_jobs.queues import inbox
from schemas.query_pb2 import Query


def test_an_empty_file_fails_at_once(tmp_path):
    (empty := tmp_path / "empty.jpg").touch()
    [outcome] = api.publish(empty, inbox=tmp_path / "inbox")
    assert (outcome.status, outcome.error) == ("failed", "the file is empty")


def test_a_file_that_serve_would_not_read_fails_at_once(small_file, tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_INPUT_BYTES", 1000)
    [outcome] = api.publish(small_file, inbox=tmp_path / "inbox", wait=1)
    assert (outcome.status, outcome.error) == ("failed", "larger than the limit of 200 MB")
    assert not list(tmp_path.glob("inbox/*.query"))


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (r"C:\photos\cat.png", "cat.png"),
        ("a/b/cat.png", "cat.png"),
        (r"caf\xe9.png", "caf_xe9.png"),
    ],
)
def test_a_result_is_named_after_its_file_alone(given, kept):
    assert Ticket("0" * 32, Query(name=given), "", "out").name == kept
