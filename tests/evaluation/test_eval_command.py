import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from calibrate import Case
from tests.support.commands import command
from tests.support.evaluations import cases, save
from tests.support.server import Failure, JudgeServer

EXACT = ("eval", "--cases", "cases.jsonl", "--metric", "exact_match")


@pytest.mark.parametrize(("pattern", "code", "word"), [("++", 0, "PASS"), ("+-", 1, "FAIL")])
def test_it_exits_by_the_verdict_and_needs_no_config(pattern, code, word):
    save("cases.jsonl", cases(pattern))
    done = command(*EXACT)
    assert (done.code, done.out.split()[0]) == (code, word)


def test_it_calls_the_application_and_keeps_its_prints_out_of_the_json():
    save("evals/core/cases.jsonl", cases("--"))
    save("evals/production/cases.jsonl", cases("---")[2:])
    Path("chatty_app.py").write_text(
        "print('loading')\ndef answer(q):\n    print(q)\n    return '+'\n"
        "def broken(q):\n    1 / 0\n"
    )
    asked = ("eval", "--metric", "exact_match", "contains", "--json", "--app")
    done = command(*asked, "chatty_app:answer", "--layer", "core", "--identifier", "v2", "-r", 2)
    document = done.json
    assert (done.code, document["pass_rate"]["value"], document["run"]["identifier"]) == (
        0,
        1,
        "v2",
    )
    assert [metric["name"] for metric in document["metrics"]] == ["exact_match", "contains"]
    assert [(c["name"], c["repeat"]) for c in document["cases"]] == [
        ("c0", 0),
        ("c0", 1),
        ("c1", 0),
        ("c1", 1),
    ]
    broken = command(*asked, "chatty_app:broken")
    assert (broken.code, broken.json["verdict"]) == (3, "inconclusive")
    assert "ZeroDivisionError" in broken.json["cases"][0]["message"]


def test_the_model_goes_to_the_metrics_that_ask_one():
    save("cases.jsonl", cases("+"))
    Path("agreeable_model.py").write_text("def judge(prompt):\n    return {'verdict': 'yes'}\n")
    done = command(*EXACT, "--metric", "correctness", "--model", "python:agreeable_model:judge")
    assert (done.code, "Judge correctness: not calibrated." in done.out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--metric", "exact_mach"), "Did you mean 'exact_match'?"),
        (("--metric", "faithfulness"), "--model"),
        (("--metric", "pattern_match"), "needs `pattern`"),
        (("--metric", "tool_correctness"), "needs `tools_called`"),
        (("--app", "nowhere:answer"), "cannot import"),
        (("--app", "app.py"), "MODULE:FUNCTION"),
        (("--out", "results.pdf"), "ending in .md"),
        (("--out", "cases.jsonl/results.csv"), "lie among"),
        (("--cases", "absent.csv"), "no such file"),
    ],
)
def test_bad_input_exits_2_and_stores_nothing(arguments, said):
    save("cases.jsonl", cases("+"))
    done = command(*EXACT, *arguments)
    assert (done.code, done.out, said in done.err) == (2, "", True), done.err
    assert not Path(".calibrate").exists()


def test_results_never_replace_the_cases():
    Path("cases.csv").write_text(text := "actual_output,expected_output\na,a\n")
    done = command(
        "eval", "--cases", "cases.csv", "--metric", "exact_match", "--out", "./cases.csv"
    )
    assert (done.code, Path("cases.csv").read_text()) == (2, text)


def test_users_text_stays_text_in_every_export():
    hostile = "=SUM(A1) | <script>x</script> [bold] \x1b[2J 漢"
    save(
        "cases.jsonl", [Case(id=hostile, input=hostile, actual_output=hostile, expected_output="+")]
    )
    done = command(*EXACT, *(f"--out=r.{kind}" for kind in ("md", "json", "csv", "xml")))
    assert "\x1b" not in done.out
    assert json.loads(Path("r.json").read_text())["cases"][0]["case"]["input"] == hostile
    (row,) = csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines())
    assert (row["actual_output"], row["score"], row["outcome"]) == (f"'{hostile}", "0.0", "failed")
    lines = [line for line in Path("r.md").read_text().splitlines() if "SUM" in line]
    assert {("<script>" in line, "|" in line.replace("\\|", "")) for line in lines} == {
        (False, False)
    }
    assert ElementTree.parse("r.xml").find("testsuite").get("failures") == "1"


@pytest.mark.heavy
def test_through_the_sdk_a_stopped_run_goes_on_and_a_bad_key_exits_2(monkeypatch):
    save(
        "cases.jsonl",
        [{"id": n, "input": "q", "output": f"a{n}", "expected": "+"} for n in range(10)],
    )
    asked = (*EXACT[:-1], "correctness", "--model", "openai:simulated")
    with JudgeServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert command(*asked, "--max-calls", 4).code == 3
        assert (command(*asked, "-c").code, len(server.calls)) == (0, 10)
        server.reply = Failure(401)
        refused = command(*asked)
    assert (refused.code, "OPENAI_API_KEY" in refused.err) == (2, True)
