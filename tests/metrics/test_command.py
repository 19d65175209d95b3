"""A command that dies, hangs or prints junk gives errors, and leaves no process behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from calibrate import Case, InputError, ProviderError, calibrate_judge
from calibrate.metrics import Command
from tests.support.scripted import scores

CASES = [Case(id=str(n), actual_output=str(n)) for n in range(3)]
START = """
import json, os, subprocess, sys, time
child = subprocess.Popen(["sleep", "60"])
print(os.getpid(), child.pid, file=open("pids", "a"), flush=True)
print("the gateway said no", file=sys.stderr, flush=True)
"""


def judge(body, **settings):
    Path("judge.py").write_text(START + body)
    return Command([sys.executable, "-S", "judge.py"], **settings)


def alive():
    def running(pid):
        found = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
        return found.stdout.strip()[:1] not in ("", "Z")

    for _ in range(50):
        if not (left := list(filter(running, Path("pids").read_text().split()))):
            break
        time.sleep(0.05)
    return left


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("input(); sys.exit(0)", "exception"),
        ("input(); print('yes'); time.sleep(60)", "unreadable"),
        pytest.param("time.sleep(60)", "timeout", marks=pytest.mark.heavy),
        pytest.param(
            """input(); print('{"id": 9, "verdict": true}'); time.sleep(60)""",
            "unreadable",
            marks=pytest.mark.heavy,
        ),
        pytest.param("while 1: print('x' * 9999, end='')", "unreadable", marks=pytest.mark.heavy),
    ],
)
def test_a_broken_process_gives_errors_with_its_stderr(body, kind):
    found = scores(judge(body, timeout=2), CASES[:2])
    assert {(one.value, one.error) for one in found} == {(None, kind)}
    assert all("the gateway said no" in one.reason for one in found)
    assert alive() == []


def test_answers_may_come_in_any_order():
    body = """
asked = [json.loads(input()) for _ in range(3)]
for one in reversed(asked):
    print(json.dumps({"id": one["id"], "verdict": one["case"]["actual_output"] == "0"}))
"""
    result = calibrate_judge(judge(body), CASES, ["pass", "fail", "fail"], repeats=1)
    assert (result.kappa.value, alive()) == (1, [])


def test_one_bad_answer_or_crash_spoils_no_later_case():
    body = """
for line in sys.stdin:
    asked = json.loads(line)
    said = [{"error": "busy"}, {"verdit": True}, {"verdict": "maybe"}, None, {"verdict": True}]
    print(json.dumps({"id": asked["id"], **said[int(asked["case"]["id"])]}))
"""
    found = scores(judge(body), [Case(id=str(n)) for n in range(5)])
    assert [one.error for one in found] == [
        "exception",
        "unreadable",
        "off_scale",
        "exception",
        None,
    ]


@pytest.mark.heavy
def test_it_ends_when_calibrate_is_killed():
    judge("time.sleep(60)")
    code = (
        "import sys, calibrate; calibrate.calibrate_judge("
        "calibrate.metrics.Command([sys.executable, 'judge.py']), [{'input': 'a'}], ['pass'])"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as run:
        while not (Path("pids").exists() and Path("pids").read_text()):
            assert run.poll() is None
            time.sleep(0.05)
        os.kill(run.pid, signal.SIGKILL)
    assert alive() == []


def test_a_command_that_cannot_be_run_stops_the_run():
    with pytest.raises(ProviderError, match="cannot run 'no-such-program'"):
        scores(Command(["no-such-program"]), CASES)
    with pytest.raises(InputError, match="no shell"):
        Command("node judge.js")


def test_a_case_that_crashes_it_is_the_only_error():
    body = """
for line in sys.stdin:
    asked = json.loads(line)
    if asked["case"]["id"] == "3":
        sys.exit("cannot parse it")
    print(json.dumps({"id": asked["id"], "verdict": int(asked["case"]["id"]) % 2 == 0}))
"""
    cases = [Case(id=str(n), actual_output=str(n)) for n in range(40)]
    result = calibrate_judge(judge(body), cases, ["pass", "fail"] * 20, repeats=1)
    assert (result.error_kinds, result.kappa.value, alive()) == ({"exception": 1}, 1, [])
