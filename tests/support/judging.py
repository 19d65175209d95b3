"""Small live runs whose right answers are known."""

import json
import re
from pathlib import Path

import pytest

from calibrate import Case, Rubric, calibrate_judge
from calibrate.engine import batches, concurrency
from calibrate.models import FunctionModel

both_providers = pytest.mark.parametrize("provider", ["openai", "anthropic"])

PRICES = {"input": 1.0, "output": 5.0}


def label(number):
    return "pass" if number % 3 else "fail"


def cases(count):
    return [Case(id=f"c{n}", actual_output=f"Answer number {n}.") for n in range(count)]


def number_in(prompt):
    return int(re.search(r"Answer number (\d+)", prompt)[1])


def verdict_on(prompt):
    return {"reason": "Simulated.", "verdict": "yes" if number_in(prompt) % 3 else "no"}


def truthful(call):
    """For the server: the reply that agrees with the label."""
    return verdict_on(call.prompt)


def counting(answer=verdict_on):
    """A model whose replies are stored, and the list of the prompts that it has been sent."""
    prompts = []

    async def model(prompt):
        prompts.append(prompt)
        return answer(prompt)

    return FunctionModel(model, version="1"), prompts


def rubric(model, **options):
    return Rubric("The answer is right.", model=model, **options)


def run(judge, count=6, **options):
    """Calibrate a metric, or a rubric on a model, against `label`."""
    metric = judge if hasattr(judge, "measure") else rubric(judge)
    labels = [label(n) for n in range(count)]
    return calibrate_judge(metric, cases(count), labels, **{"repeats": 1, **options})


def wrong_verdicts(result):
    verdicts = result.verdicts
    return [
        verdicts.case[row]
        for row in range(len(verdicts))
        if verdicts.label(row) not in (None, label(int(verdicts.case[row][1:])))
    ]


def project(model, count=6, repeats=1, judges=("judge",), **keys):
    """Write a calibrate.toml and its files here. `keys` are more of its lines, as TOML values."""
    lines = (
        json.dumps({"id": case.id, "actual_output": case.actual_output, "label": label(n)})
        for n, case in enumerate(cases(count))
    )
    Path("cases.jsonl").write_text("\n".join(lines))
    more = "".join(f"{key} = {value}\n" for key, value in keys.items())
    Path("calibrate.toml").write_text(
        "".join(
            f'[judges.{name}]\ncriteria = "The {name} finds it right."\nmodel = "{model}"\n'
            f'cases = "cases.jsonl"\nrepeats = {repeats}\n{more}'
            for name in judges
        )
    )


def point_at(server, monkeypatch):
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)


def hurry(monkeypatch):
    """Make backoff and polling take milliseconds."""
    monkeypatch.setattr(concurrency, "FIRST_DELAY", 0.001)
    monkeypatch.setattr(concurrency, "LONGEST_DELAY", 0.005)
    monkeypatch.setattr(batches, "QUIET_SECONDS", 0.03)
    monkeypatch.setattr(batches, "FIRST_POLL", 0.001)
