"""What a type checker tells a user."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.places import ROOT

PROGRAM = """
import calibrate
from calibrate import Case, Dataset, Rubric, accept, agree, compare, evaluate, gate, probe, tune
from calibrate.metrics import ExactMatch

result = agree(["pass", "fail"], {"a": 1}, cases="cases.jsonl")
kappa: float | None = result.kappa.value
reasons: list[str] = gate(result, baseline=result["old"]).reasons
flagged: list[str] = probe([result, result[0]]).flagged
print(tune(result).threshold, compare(result, result).best, accept("grounded").written)
judge = Rubric("It is polite.", model="openai:NAME")
run = evaluate([Case(input="a"), {"input": "b"}], [ExactMatch(), judge, lambda case: True])
agree("labels.csv", evaluate(Dataset.load(), judge).ratings())
if gate("grounded").verdict == "pass":
    run.check()

result.kapa  # wrong
result.kappa.valu  # wrong
gate(result).reason  # wrong
evaluate(3, [judge])  # wrong
evaluate([Case()], "nonsense")  # wrong
calibrate.evalute  # wrong
"""


@pytest.mark.heavy
def test_mypy_rejects_the_mistakes_and_nothing_else():
    Path("user.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "user.py"],
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    rejected = {int(line) for line in re.findall(r"^user.py:(\d+): error", done.stdout, re.M)}
    marked = {at for at, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert rejected == marked, done.stdout
