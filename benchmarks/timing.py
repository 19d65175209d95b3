"""Timing whole processes, and the simulated server that they call."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

ROOT = Path(__file__).resolve().parents[1]
CALIBRATE = [sys.executable, "-m", "calibrate"]
# A child starts with its parent's peak memory, so the parent has to be small.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
wall, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
print("", wall, cpu, used.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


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
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode not in codes:
        sys.exit(f"{command} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return Timing(*map(float, done.stderr.split()[-3:]), done.stdout)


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
        return json.load(response).get("requests", 0)


def write_lines(path, records):
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
