"""Measuring a whole command, or one call."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SCENESR = Path(sys.executable).with_name("scenesr")


class Clocks(NamedTuple):
    wall: float
    cpu: float
    """Of the whole process."""


class Usage(NamedTuple):
    seconds: float
    cores: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cores:.1f} cores busy, peak {self.gigabytes:.2f} GB"


# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, (used.ru_utime + used.ru_stime) / seconds, used.ru_maxrss / 1e6)
"""


def measure(*command: object) -> Usage:
    """Run a command to its end, without its output. It has to succeed."""
    printed = subprocess.check_output([sys.executable, "-c", _MEASURER, *map(str, command)])
    return Usage(*map(float, printed.split()))


def timed(work: Callable[..., object], *arguments: object) -> Clocks:
    """The seconds that one call takes."""
    cpu, wall = time.process_time(), time.perf_counter()
    work(*arguments)
    return Clocks(time.perf_counter() - wall, time.process_time() - cpu)
