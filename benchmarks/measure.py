"""Timing a command in a process of its own, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

AGENTSIM = [sys.executable, "-m", "agentsim"]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s CPU, {self.wall:.2f} s wall, {self.megabytes:.0f} MB"


# A child's peak memory starts at its parent's, so a small process stands between.
_WRAPPER = """import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(bool(status))"""


def measure(*command: object, folder: Path | None = None, **environment: str) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        wrapped = [sys.executable, "-S", "-c", _WRAPPER, *map(str, command)]
        done = subprocess.run(wrapped, stdout=output, stderr=output, cwd=folder, env=os.environ | environment)
        wall = time.perf_counter() - started
        output.seek(0)
        text, _, figures = output.read().rstrip().rpartition("\n")
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{text[-2000:]}")
    cpu, megabytes = map(float, figures.split())
    return Cost(cpu, wall, megabytes, text)
