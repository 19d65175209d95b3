"""What happens before or after a test's assertion counts too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from calibrate import History
from tests.support.places import ROOT

TESTS = """
import pytest
from calibrate import Case, Rubric, assert_test, calibrate_judge, observe
from calibrate.metrics import Contains

def check(answer):
    assert_test(Case(actual_output=answer), [Contains("1")])

@pytest.mark.parametrize("n", [0, 1])
def test_crash(n):
    check(str(1 / n))

@observe(metrics=[Contains("sorry")])
def goodbye(question):
    return "Go away."

@pytest.fixture
def chat():
    yield
    goodbye("Bye")

def test_teardown(chat):
    check("1")

def test_unrelated():
    raise ValueError

def test_paid():
    judge = Rubric("It is kind.", model=lambda prompt: open("paid", "w"))
    calibrate_judge(judge, [Case(actual_output="a"), Case(actual_output="b")], [1, 0])
"""


@pytest.mark.heavy
def test_a_crash_and_a_teardown_count_and_no_judges_reaches_every_call():
    Path("test_app.py").write_text(TESTS)
    arguments = [sys.executable, "-m", "calibrate", "test", "--no-judges"]
    path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(arguments, capture_output=True, env=os.environ | {"PYTHONPATH": path})
    assert b"1 skipped" in done.stdout
    assert not Path("paid").exists()
    assert {one.name[13:]: one.outcome for one in History().load().cases if not one.part} == {
        "test_crash[0]": "error",
        "test_crash[1]": "passed",
        "test_teardown": "failed",
    }
