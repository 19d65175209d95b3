"""A small labelling task in the working folder."""

import asyncio
import csv
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from calibrate.labelling.server import listening
from calibrate.labelling.session import LabellingSession
from calibrate.labelling.task import Setup, Task

CASES, LABELS = Path("cases.jsonl"), Path("labels.csv")
FILES = ["--cases", CASES, "--labels", LABELS]


def write_cases(count, **fields):
    cases = [
        {"id": f"c{n}", "input": f"question {n}", "actual_output": f"answer {n}", **fields}
        for n in range(count)
    ]
    CASES.write_text("\n".join(map(json.dumps, cases)))
    return cases


def sit(annotator, queue=None, criteria=(), scales=(), **mode):
    setup = Setup(cases=CASES, labels=LABELS).asking(criteria, scales)
    return LabellingSession(Task.open(setup, queue), annotator, **mode)


def written():
    with LABELS.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def served(session):
    """The address of a session's page, which is served from a thread."""
    loop, server = asyncio.new_event_loop(), listening(session)
    thread = Thread(target=loop.run_forever)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
        asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def serving(*flags):
    """The address and the process of `calibrate label`."""
    arguments = [sys.executable, "-m", "calibrate", "label", "--no-open", *map(str, flags)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()
