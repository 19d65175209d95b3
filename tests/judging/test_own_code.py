"""A judge that is the team's own code: its calls are paid for, and its files are part of it."""

import asyncio
import json
import os
import shutil
import sys
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from calibrate import Case, Score, calibrate_judge, evaluate, metric
from calibrate.data.cases import read_cases
from calibrate.metrics import Panel, Rubric
from calibrate.project.lock import Lock
from tests.support import own
from tests.support.commands import command
from tests.support.evaluations import run_pytest, sql
from tests.support.own import edit, release, verdicts, write

CASES = 60
PYTHON = {
    "team_judge.py": """
from pathlib import Path
from team_helper import number
MODEL = "strong"
def judge(case):
    with open("calls.log", "a") as log:
        log.write("x")
    n, lax = number(case.actual_output), "lenient" in Path("prompt.txt").read_text()
    found = {"correct": n % 3 > 0 or lax or MODEL == "cheap", "concise": n % 5 + 1}
    return {"verdicts": found, "reason": f"Saw {n}.", "cost_usd": 0.01}
""",
    "team_helper.py": "def number(text):\n    return int(text[8:-1]) + 0\n",
}
NODE = {
    "judge.mjs": """
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { number } from "./team_helper.mjs";
const MODEL = "strong";
for await (const line of createInterface({ input: process.stdin })) {
  const { id, case: given } = JSON.parse(line);
  appendFileSync("calls.log", "x");
  const n = number(given.actual_output);
  const lax = readFileSync(["prompt", "txt"].join("."), "utf8").includes("lenient");
  const verdicts = { correct: n % 3 > 0 || lax || MODEL === "cheap", concise: (n % 5) + 1 };
  console.log(JSON.stringify({ id, verdicts, reason: `Saw ${n}.`, cost_usd: 0.01 }));
}
""",
    "team_helper.mjs": "export const number = (text) => Number(text.slice(8, -1)) + 0;\n",
}
WRAPPED = {
    **PYTHON,
    "serve.py": """
import json, sys, types
from team_judge import judge
for line in sys.stdin:
    asked = json.loads(line)
    print(json.dumps({"id": asked["id"], **judge(types.SimpleNamespace(**asked["case"]))}))
""",
}
KINDS = {
    "python": (PYTHON, 'metric = "team_judge:judge"'),
    "node": (NODE, 'metric = "command"\ncommand = ["node", "judge.mjs"]'),
    "wrapped": (
        WRAPPED,
        f'metric = "command"\ncommand = {json.dumps([sys.executable, "serve.py"])}',
    ),
}
EVERY_KIND = ["python", *(pytest.param(k, marks=pytest.mark.heavy) for k in ("node", "wrapped"))]


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("team_judge", "team_helper"):
        sys.modules.pop(name, None)


def project(kind="python", more='version = "1"'):
    if kind == "node" and not shutil.which("node"):
        pytest.skip("needs Node")
    files, table = KINDS[kind]
    own.write_gold(CASES)
    for name, text in {**files, "prompt.txt": "strict", "notes.md": "", "other.py": ""}.items():
        write(name, text)
    write(".gitignore", "calls.log\n")
    rest = 'cases = "cases.jsonl"\nlabels = "labels.csv"\nrepeats = 1'
    write("calibrate.toml", f"[judges.support]\n{table}\n{rest}\n{more}\n")


def paid(*arguments):
    write("calls.log", "")
    done = command(*arguments)
    done.calls = len(Path("calls.log").read_text())
    return done


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_an_edit_to_its_prompt_helper_or_model_fails_the_gate_and_no_other_costs_a_call(kind):
    project(kind)
    release()
    shutil.rmtree(".calibrate")
    write("notes.md", "More.")
    write("other.py", "X = 1")
    done = paid("gate", "--against", "main", "--json")
    assert (done.code, done.calls, list(verdicts(done))) == (0, 0, ["correct", "concise"])
    code, helper, *_ = KINDS[kind][0]
    for name, old, new in [
        ("prompt.txt", "strict", "lenient"),
        (helper, "+ 0", "+ 1"),
        (code, '"strong"', '"cheap"'),
    ]:
        edit(name, old, new)
        done = command("gate", "--against", "main")
        changed = {line.split()[1] for line in done.out.splitlines() if "Changed:" in line}
        assert (done.code, changed) == (1, {name})
        write(name, {**KINDS[kind][0], "prompt.txt": "strict"}[name])


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_each_invocation_is_capped_stored_and_paid_for_once(kind):
    project(kind)
    assert paid("run", "--dry-run", "--json").json["judges"][0]["requests"] == CASES
    assert [paid("run", "--max-calls", 10).calls, paid("run", "--max-cost", 0.055).calls] == [10, 5]
    assert paid("run", "--json").json["judges"][0]["usage"]["cost_usd"] == pytest.approx(0.45)
    assert [paid(name).calls for name in ("report", "tune", "probe", "accept", "run")] == [0] * 5
    assert sql("SELECT count(*) FROM replies WHERE text LIKE '%Saw 7.%'") == [(1,)]


@pytest.mark.heavy
def test_code_with_no_version_is_measured_by_each_run_and_gate_and_by_nothing_else():
    project(more="")
    names = ("run", "run", "report", "accept", "gate")
    assert [paid(name).calls for name in names] == [CASES, CASES, 0, 0, CASES]
    edit("prompt.txt", "strict", "lenient")
    done = paid("accept")
    assert (done.code, done.calls, "Changed: prompt.txt" in done.out) == (1, CASES, True)


@pytest.mark.heavy
def test_depends_on_adds_what_watching_cannot_see(monkeypatch):
    project(more='depends_on = ["deploy/*", "env:JUDGE_MODEL", "env:GATEWAY_API_KEY"]')
    write("deploy/route.yaml", "a")
    release()
    monkeypatch.setenv("GATEWAY_API_KEY", "dummy-key-0123456789")
    assert paid("gate").calls == 0
    monkeypatch.setenv("JUDGE_MODEL", "cheap")
    assert "Changed: env:JUDGE_MODEL" in paid("gate").out
    monkeypatch.delenv("JUDGE_MODEL")
    write("deploy/new.yaml", "b")
    assert "Changed: deploy/new.yaml" in paid("gate").out
    edit("calibrate.toml", "deploy/*", "depoly/*")
    assert "no file matches 'depoly/*'" in command("gate").err


@pytest.mark.heavy
def test_a_lock_that_lists_no_files_keeps_its_baseline_and_says_why_it_measures():
    project(more='version = "1"\ncriterion = "correct"')
    edit("team_judge.py", '"verdicts": found', '"verdict": found["correct"]')
    assert command("accept").code == 0
    entry = Lock.load(Path("calibrate.lock")).judges["support"]
    released = {k: v for k, v in entry.definition.items() if k not in ("imports", "files")}
    Lock({"support": replace(entry, definition=released, fingerprint="0")}).save(
        Path("calibrate.lock")
    )
    shutil.rmtree(".calibrate")
    done = paid("gate")
    assert (done.code, done.calls) == (0, CASES)
    assert "measured once more" in done.out
    assert "was 1.00" in done.out


def test_a_judge_never_sees_the_label_in_its_case():
    cases = [{"id": n, "actual_output": "a", "topic": "x", "label": n % 2} for n in range(4)]
    seen = []
    calibrate_judge(lambda case: seen.append(case.metadata) or True, cases, repeats=1)
    assert seen == [{"topic": "x"}] * 4


def test_a_function_that_returns_a_mapping_is_calibrated_on_each_criterion():
    own.write_gold(30)

    def judge(case):
        return dict(zip(("correct", "concise"), own.truth(int(case.id[1:])), strict=True))

    results = calibrate_judge(judge, "cases.jsonl", "labels.csv", repeats=1)
    assert [(one.criterion, one.kappa.value) for one in results] == [("correct", 1), ("concise", 1)]


def test_closures_of_one_function_share_no_verdicts():
    def on(model):
        return metric(lambda case: model == "strong", version="1")

    judged = (calibrate_judge(on(m), [{"input": "a"}], ["pass"]) for m in ("strong", "cheap"))
    assert [one.agreement.value for one in judged] == [1, 0]


def test_a_function_in_a_panel_counts_against_the_cap():
    calls = []
    member = metric(lambda case: calls.append(1) or Score(1.0))
    panel = Panel([member, Rubric("Right.", model=lambda prompt: calls.append(1) or "yes")])
    found = evaluate([Case(actual_output=str(n)) for n in range(9)], [panel], max_calls=5)
    assert (len(calls), found.verdict) == (5, "inconclusive")


@pytest.mark.heavy
def test_a_lock_whose_hashes_took_in_the_labels_is_still_the_baseline():
    rows = [{"id": f"c{n}", "actual_output": str(n), "label": n % 2} for n in range(80)]
    write("cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write("team_judge.py", "def judge(case):\n    return int(case.actual_output) % 2 == 1\n")
    table = 'metric = "team_judge:judge"\nversion = "1"\ncases = "cases.jsonl"\nrepeats = 1'
    write("calibrate.toml", f"[judges.j]\n{table}")

    def accept_as_released(name):
        done, entry = command(name), Lock.load(Path("calibrate.lock")).judges["j"]
        lines = {
            case.id: {"hash": case.hash(entry.reads), "scores": entry.cases[case.id]["scores"]}
            for case in read_cases("cases.jsonl").cases
        }
        old = replace(entry, cases=lines, definition={"metric": "function"}, fingerprint="0")
        Lock({"j": old}).save(Path("calibrate.lock"))
        return done

    release(accept_as_released)
    assert [command(name, "--against", "main").code for name in ("accept", "gate")] == [0, 0]
    edit("team_judge.py", "% 2", "% 4")
    done = command("gate", "--against", "main", "--full")
    assert (done.code, "was 1.00" in done.out) == (1, True)


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: {"verdict": True, "cost_usd": 0.1 if n > 2 else 0},
        lambda n: {"verdict": True, "cost_usd": 0.1} if n > 2 else True,
        lambda n: {"verdict": True, "cost_usd": Decimal("0.10"), "model": "m"},
        lambda n: {"correct": True, "concise": True, "cost_usd": 0.1},
    ],
)
def test_the_cap_holds_however_code_reports_its_cost(answer):
    answers = []

    async def judge(case):
        answers.append(answer(int(case.actual_output)))
        await asyncio.sleep(0.01)
        return answer(int(case.actual_output))

    evaluate([Case(actual_output=str(n)) for n in range(40)], [judge], max_cost=0.55)
    spent = sum(float(one["cost_usd"]) for one in answers if one is not True)
    assert spent == pytest.approx(0.5)


def test_a_criterion_that_failed_is_tried_again_by_the_next_run(monkeypatch):
    own.write_gold(30)

    @metric(version="1")
    def judge(case):
        correct, concise = own.truth(int(case.id[1:]))
        return {"correct": correct if os.environ.get("IS_UP") else "busy", "concise": concise}

    def errors_and_calls():
        correct, concise = calibrate_judge(judge, "cases.jsonl", "labels.csv", repeats=1)
        return correct.errors, correct.usage.requests + concise.usage.requests

    assert errors_and_calls() == (30, 30)
    monkeypatch.setenv("IS_UP", "1")
    assert [errors_and_calls(), errors_and_calls()] == [(0, 30), (0, 0)]


def test_in_an_evaluation_it_is_a_judge_like_any_other():
    project()
    arguments = "eval", "--cases", "cases.jsonl", "--metric", "support"
    refused = paid(*arguments, "--require-calibrated")
    assert (refused.code, refused.calls, "not calibrated" in refused.err) == (2, 0, True)
    test = "from calibrate import *\ndef test():\n    assert_test(Case(), [load_judge('support')])"
    assert "1 skipped" in run_pytest(test, "--calibrate-no-judges").out
    edit("team_judge.py", ', "cost_usd": 0.01', "")
    assert f"{CASES} requests, cost unknown" in paid(*arguments).out


def test_a_criterion_that_code_leaves_out_of_an_answer_is_never_a_pass():
    def judge(case):
        return {"correct": True} | ({"concise": True} if case.actual_output != "1" else {})

    found = evaluate([Case(actual_output=str(n)) for n in range(3)], [judge])
    assert (found.verdict, "left out 'concise' in 1" in found.doubts[0]) == ("inconclusive", True)


@pytest.mark.heavy
def test_a_checkout_that_changes_line_ends_changes_no_judge():
    project()
    write("prompt.txt", "Be\nstrict")
    assert command("accept").code == 0
    write("prompt.txt", "Be\r\nstrict")
    assert paid("gate").calls == 0
