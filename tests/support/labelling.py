"""A small labelling task in the working folder."""

import csv
import json
from pathlib import Path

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


def sit(annotator, queue=None, **mode):
    return LabellingSession(Task.open(Setup(cases=CASES, labels=LABELS), queue), annotator, **mode)


def written():
    with LABELS.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
