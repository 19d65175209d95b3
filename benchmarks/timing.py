"""Timing whole processes, and the simulated server that they call."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

ROOT = Path(__file__).resolve().parents[1]
CALIBRATE = [sys.executable, "-m", "calibrate"]


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.wall:6.2f} s {self.cpu:6.2f} CPU s {self.megabytes:5.0f} MB"


def timed(command, folder, environment=None, codes=(0,)):
    """Run a command to its end. An exit code outside `codes` stops the benchmark."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {})
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=out, stderr=err
        )
        _, status, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0), err.seek(0)
        if process.returncode not in codes:
            sys.exit(f"{command} exited {process.returncode}:\n{err.read()[-2000:]}")
        return Timing(wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, out.read())


def median(runs, measure):
    return sorted(measure() for _ in range(runs))[runs // 2]


@contextmanager
def server(*options):
    """The simulated judge, in a process of its own. Yields its URL."""
    command = [
        sys.executable,
        "-m",
        "tests.support.server",
        "--lifetime",
        "3600",
        *map(str, options),
    ]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def requests(url):
    with urlopen(f"{url}/stats") as response:
        return json.load(response)["requests"]


def write_lines(path, records):
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
