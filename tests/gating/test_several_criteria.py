"""A team's own prompt, whose one call gives two criteria, through every command."""

import json
import subprocess
from pathlib import Path

import pytest

from calibrate import Case, InputError, calibrate_judge, evaluate, load_judge
from calibrate.metrics import Panel
from tests.support import own
from tests.support.commands import command
from tests.support.own import CASES, MESSAGES, edit, release, verdicts, write
from tests.support.server import JudgeServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "key-of-the-team")
    with JudgeServer(own.reply) as server:
        own.write_gold()
        write("prompts/judge.json", json.dumps(MESSAGES))
        write("calibrate.toml", own.TABLE.replace("URL", server.url))
        yield server


def kappas(outcome):
    return [
        (one["name"], one["criterion"], one["kappa"]["value"]) for one in outcome.json["judges"]
    ]


PERFECT = [("support", "correct", 1), ("support", "concise", 1)]


def test_the_server_gets_just_those_messages_once_for_each_case_and_repeat(server):
    assert command("run", "--dry-run", "--json").json["judges"][0]["requests"] == 2 * CASES
    done = command("run", "--json")
    assert kappas(done) == PERFECT
    assert sum(one["usage"]["requests"] for one in done.json["judges"]) == 2 * CASES
    last = [f"Plan: pro\nQ: Why?\nA: Answer [{n}]\n" for n in range(CASES)] * 2
    expected = [
        {"model": "simulated", "messages": [*MESSAGES[:3], {"role": "user", "content": text}]}
        for text in last
    ]
    assert sorted((call.body for call in server.calls), key=str) == sorted(expected, key=str)


@pytest.mark.heavy
def test_later_commands_reuse_the_run_and_the_lock_needs_no_key(server, monkeypatch):
    for name in ("run", "report", "tune", "probe", "accept"):
        assert command(name).code == 0
    assert len(server.calls) == 2 * CASES
    Path(".calibrate").rename("gone")
    monkeypatch.delenv("JUDGE_KEY")
    done = command("gate", "--json")
    assert (done.code, kappas(done)) == (0, PERFECT)


@pytest.mark.heavy
@pytest.mark.parametrize("how", [["--fresh", "--full"], ["--fresh", "--batch"]])
def test_fresh_samples_serve_both_criteria(server, how):
    release()
    assert command("gate", *how).code == 0
    assert len(server.calls) == 4 * CASES


def test_the_worst_criterion_decides(server):
    release()
    edit("prompts/judge.json", "Grade it.", "Be terse.")
    done = command("gate", "--against", "main", "--full", "--json")
    assert done.code == 1
    assert verdicts(done)["concise"] == "fail" != verdicts(done)["correct"]
    assert len(server.calls) == 4 * CASES


@pytest.mark.heavy
def test_a_criterion_has_limits_of_its_own(server):
    server.reply = lambda call: own.reply(call) | {"scores": {"concise": 3}}
    assert verdicts(command("gate", "--json")) == {"correct": "pass", "concise": "fail"}
    edit("calibrate.toml", 'scale = "1-5"', 'scale = "1-5", min_kappa = -1')
    assert verdicts(command("gate", "--json"))["concise"] != "fail"
    server.reply = lambda call: own.reply(call) | {"correct": True}
    assert verdicts(command("gate", "--fresh", "--json"))["correct"] == "fail"


def test_a_missing_verdict_is_an_error_for_its_criterion_alone(server):
    server.reply = lambda call: own.reply(call) | {"scores": {}}
    done = command("run", "--json")
    assert [one["errors"] for one in done.json["judges"]] == [0, 2 * CASES]
    assert (done.code, len(server.calls)) == (3, 2 * CASES)


@pytest.mark.heavy
def test_dropping_a_criterion_is_not_green_until_it_is_retired(server):
    release()
    edit("calibrate.toml", ', concise = { path = "scores.concise", scale = "1-5" }', "")
    done = command("gate", "--against", "main")
    assert done.code == 3
    assert "calibrate accept support.concise --force" in done.out
    assert command("accept", "support.concise", "--force", "--reason", "Not needed").code == 0
    assert command("gate", "--against", "main").code == 0
    assert len(server.calls) == 2 * CASES


@pytest.mark.heavy
def test_a_criterion_keeps_its_baseline_when_another_is_added(server):
    second = ', concise = { path = "scores.concise", scale = "1-5" }'
    edit("calibrate.toml", second, " ")
    release()
    edit("calibrate.toml", '"correct"  }', f'"correct"{second} }}')
    done = command("gate", "--against", "main", "--full", "--json")
    assert [one["gate"]["drop"] for one in done.json["judges"]] == [0, None]
    assert command("accept").code == 0
    locked = json.loads(Path("calibrate.lock").read_text())["judges"]
    assert (list(locked), len(server.calls)) == (["support.concise", "support.correct"], 2 * CASES)


def test_labels_may_have_a_column_for_each_criterion(server):
    rows = (f"c{n},{int(own.truth(n)[0])},{own.truth(n)[1]}\n" for n in range(CASES))
    write("labels.csv", "id,correct,concise\n" + "".join(rows))
    assert kappas(command("run", "--json")) == PERFECT


def test_labels_that_name_no_criterion_are_refused(server):
    write("labels.csv", "id,label\nc0,pass\nc1,fail\n")
    done = command("run")
    assert (done.code, server.calls) == (2, [])
    assert "which labels are for 'correct'" in done.err


@pytest.mark.heavy
def test_models_are_compared_on_each_criterion(server):
    done = command("compare", "--model", "openai:terse", "--json")
    assert done.code == 0, done.err
    assert len(server.calls) == 4 * CASES


def test_python_calibrates_and_evaluates_each_criterion(server):
    edit("calibrate.toml", 'scale = "1-5"', 'scale = "1-5", threshold = 0.8')
    release()
    judge = load_judge("support")
    results = calibrate_judge(judge, "cases.jsonl", "labels.csv", repeats=2)
    assert [(one.criterion, one.kappa.value) for one in results] == [("correct", 1), ("concise", 1)]
    case = Case(input="Why?", actual_output="Answer [13]", metadata={"plan": "pro"})
    (scored,) = evaluate([case], [judge], require_calibrated=True).cases
    assert [(one.name, one.score, one.outcome) for one in scored.metrics] == [
        ("support.correct", 1, "passed"),
        ("support.concise", 0.75, "failed"),
    ]
    assert len(server.calls) == 2 * CASES + 1


BOTH = ', concise = { path = "scores.concise", scale = "1-5" }'


@pytest.mark.heavy
def test_a_judge_that_comes_to_give_several_criteria_keeps_the_baseline_of_its_one(server):
    table = Path("calibrate.toml").read_text()
    rubric = 'criterion = "correct"\ntemplate = "{{ actual_output }}"\nverdict = "correct"\n'
    kept = [line for line in table.splitlines(True) if not line.startswith(("me", "v", "rea"))]
    write("calibrate.toml", "".join(kept) + rubric)
    release()
    write("calibrate.toml", table + "min_kappa = -1\n")
    write("prompts/judge.json", json.dumps([{"role": "system", "content": "lenient"}, *MESSAGES]))
    done = command("gate", "support", "--against", "main", "--json")
    assert verdicts(done) == {"correct": "fail", "concise": "pass"}


@pytest.mark.heavy
def test_a_criterion_may_be_added_but_not_dropped(server):
    edit("calibrate.toml", BOTH, "")
    rows = Path("labels.csv").read_text()
    write("labels.csv", "".join(row for row in rows.splitlines(True) if "concise" not in row))
    release()
    write("labels.csv", rows)
    edit("calibrate.toml", '"correct" }', f'"correct"{BOTH} }}')
    assert [command("accept").code, command("gate", "--against", "main").code] == [0, 0]
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qam", "Add"],
        check=True,
    )
    assert command("gate", "support.correct", "--against", "HEAD").code == 0
    edit("calibrate.toml", BOTH, "")
    assert command("gate", "support", "--against", "HEAD").code == 3


def test_one_criterion_can_be_evaluated_alone(server):
    case = Case(input="Why?", actual_output="Answer [10]", metadata={"plan": "pro"})
    (scored,) = evaluate([case], [load_judge("support.correct")]).cases
    assert [(one.name, one.outcome) for one in scored.metrics] == [("support.correct", "passed")]
    done = command("eval", "--cases", "cases.jsonl", "--metric", "support.concise")
    assert ("support.concise" in done.out, "support.correct" in done.out) == (True, False)
    with pytest.raises(InputError, match="a member gives one verdict"):
        evaluate([case], [Panel(load_judge("support"), samples=3)])


def test_a_column_of_labels_for_each_criterion_is_not_called_unread(server):
    edit("calibrate.toml", BOTH, ', also = "correct"')
    rows = (f"c{n},{own.truth(n)[0]},{own.truth(n)[0]}\n" for n in range(CASES))
    write("labels.csv", "id,correct,also\n" + "".join(rows))
    done = command("run")
    assert (done.code, "Did not read" in done.out) == (0, False)
