"""Measuring a whole command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SCENESR = Path(sys.executable).with_name("scenesr")


class Usage(NamedTuple):
    seconds: float
    cores: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cores:.1f} cores busy, peak {self.gigabytes:.2f} GB"


def measure(*command: object) -> Usage:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([str(part) for part in command], stdout=quiet, stderr=quiet)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    seconds = time.perf_counter() - started
    return Usage(seconds, (used.ru_utime + used.ru_stime) / seconds, used.ru_maxrss / 1e6)
