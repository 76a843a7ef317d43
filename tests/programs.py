"""Outside programs that some tests need."""

import os
import time

import pytest


def require(found, what):
    """Skip without it, except where every test has to run."""
    if not found:
        (pytest.fail if os.environ.get("SCENESR_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
