import inspect

import pytest

from beam_jobs import api
from beam_jobs.query.settings import Settings
from sr_engine.errors import UsageError


@pytest.mark.parametrize("width", [1, -5, 300.5, "300", 10**11])
def test_a_width_that_no_result_can_have_is_a_wrong_call(width):
    with pytest.raises(UsageError, match="whole number of pixels"):
        Settings(width=width)


def test_a_whole_width_may_be_a_float():
    assert Settings(width=300.0).label() == "restore-w300"


def test_the_best_size_keeps_to_the_limit():
    assert Settings(scale="best").output_size((100, 100), best=(16_000, 16_000)) == (8000, 8000)


@pytest.mark.parametrize("job", ["crawl", "index", "match", "serve", "upscale"])
def test_the_signature_of_a_job_can_be_read(job):
    assert "options" in inspect.signature(getattr(api, job)).parameters
