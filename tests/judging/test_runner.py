"""Every way of running a judge measures the same judge."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from calibrate import (
    Case,
    DisplayConfig,
    History,
    InputError,
    accept,
    agree,
    assert_test,
    calibrate_judge,
    evaluate,
    gate,
    load_judge,
    metric,
    probe,
)
from calibrate.metrics import ExactMatch
from tests.support.evaluations import sql

QUIET = DisplayConfig(print_results=False)


@pytest.fixture
def clone(team):
    """A new clone with an accepted G-Eval judge, whose model never writes the same steps twice."""
    versions = count(1)

    def reply(call):
        if "items" in call.schema["properties"]:
            return {"items": [f"Steps, version {next(versions)}."]}
        right = int(call.prompt.partition("[")[2].partition("]")[0]) % 4
        return {"reason": "Simulated.", "verdict": 10 if right else 0}

    team.server.reply = reply
    team.texts = dict(list(team.texts.items())[:24])
    team.set(metric="g_eval", weighted=False)
    assert team.run("accept").code == 0
    shutil.rmtree(".calibrate")
    team.texts["c99"], team.labels["c99"] = "Answer [99]", ""
    team.save()
    team.server.calls.clear()
    return team


def calibrated():
    return calibrate_judge(load_judge("right"), "cases.jsonl", "labels.csv", repeats=2)


@pytest.mark.parametrize(
    "use",
    [
        lambda team: team.run("run"),
        lambda team: team.run("gate", "--fresh", "--full"),
        lambda team: team.run("compare", "--model", "openai:other", "--repeats", "3"),
        lambda team: team.run("probe", "--live"),
        lambda team: team.run("sample"),
        lambda team: team.run("estimate", "--design", "random"),
        lambda team: team.run("eval", "--cases", "cases.jsonl", "right"),
        lambda _: probe(calibrated(), load_judge("right")),
        lambda _: assert_test(Case(actual_output="Answer [1]"), load_judge("right")),
        lambda team: team.set(threshold=0.7) or team.run("eval", "--cases", "cases.jsonl", "right"),
    ],
)
def test_an_accepted_judge_runs_with_the_steps_in_the_lock(clone, use):
    use(clone)
    own = [call for call in clone.server.calls if call.body["model"] == "simulated"]
    assert own
    assert all("Steps, version 1." in call.system for call in own)


def test_a_run_in_a_new_clone_leaves_the_gate_nothing_to_call(clone):
    assert "Steps, version 1." in clone.run("run", "--show-prompt").out
    assert clone.run("run", "--dry-run", "--json").json["judges"][0]["requests"] == 48
    assert clone.run("run").calls == 48
    done = clone.run("gate")
    assert (done.code, done.calls) == (0, 0)


def test_accept_in_python_sets_the_baseline_and_refuses_a_worse_judge(team):
    accepted = accept("right")
    assert (bool(accepted), accepted.written, bool(gate("right"))) == (True, True, True)
    before = Path("calibrate.lock").read_text()
    team.set(criteria="Be careless.")
    with pytest.raises(AssertionError, match="Not accepted"):
        accept().check()
    assert Path("calibrate.lock").read_text() == before
    with pytest.raises(InputError, match="reason"):
        accept(force=True)
    assert accept(force=True, reason="It is cheaper.").written


def test_every_run_keeps_its_verdicts_and_pruning_removes_them(team):
    team.run("run")
    team.set(criteria="Be careless.")
    team.run("run")
    passes = "SELECT test_run_id, sum(label = 'pass'), count(*) FROM verdicts GROUP BY 1"
    assert sql(passes) == [(1, 146, 200), (2, 200, 200)]
    assert sql("SELECT count(*) FROM gold_cases") == [(100,)]
    assert History().calibration(1).disagreement_ids == ["c1", "c2"]
    History().prune(keep=0)
    assert sql("SELECT * FROM verdicts") == sql("SELECT * FROM gold_labels") == []


STYLE = [Case(id=f"c{n}", actual_output=str(n)) for n in range(8)]


@metric(version="1")
def style(case):
    n = int(case.actual_output)
    return {"even": (n % 2 == 0, f"It is {n}."), "small": n < 4 if n else "unsure"}


def test_one_measurement_serves_each_of_its_criteria():
    labels = [n % 2 == 0 for n in range(8)]
    even, small, other, none = (
        calibrate_judge(style, STYLE, labels, criterion=name, repeats=1)
        for name in ("Even", "small", "long", None)
    )
    assert (even.kappa.value, even.findings(["c3"])[0].calls[0].reason) == (1, "It is 3.")
    assert (small.error_kinds, small.agreement.value) == ({"off_scale": 1}, pytest.approx(3 / 7))
    assert other.error_kinds == none.error_kinds == {"missing_criterion": 8}
    assert "Set `criterion`" in repr(none)


def test_an_evaluation_reports_each_criterion():
    result = evaluate(STYLE[1:], style, display_config=QUIET)
    rates = {name: one.pass_rate.value for name, one in result.metrics.items()}
    assert rates == pytest.approx({"style.even": 3 / 7, "style.small": 3 / 7})
    assert [one.name for one in result.cases if one.passed] == ["c2"]


def test_the_lock_keeps_every_criterion_so_that_picking_another_is_seen(team):
    Path("mine.py").write_text(
        "from calibrate import metric\n"
        "@metric(version='1')\n"
        "def judge(case):\n"
        "    return {'good': bool(int(case.id[1:]) % 4), 'poor': True}\n"
    )
    table = '[judges.j]\nmetric = "mine:judge"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
    Path("calibrate.toml").write_text(table + 'criterion = "good"')
    assert [team.run(name).code for name in ("accept", "gate")] == [0, 0]
    Path("calibrate.toml").write_text(table + 'criterion = "poor"')
    assert team.run("gate").code == 1


def test_an_evaluation_becomes_ratings_that_agree_takes():
    cases = [
        Case(id=f"c{n}", actual_output="a", expected_output="a" if n < 6 else "b") for n in range(8)
    ]
    labels = {f"c{n}": "pass" if n < 4 else "fail" for n in range(8)}
    evaluate(cases, [ExactMatch(), lambda case: 0.7], repeats=2, display_config=QUIET)
    stored = History().load()
    result = agree(labels, stored.ratings("exact_match"))
    assert (result.kappa.value, result.repeats, result.tnr.value) == (0.5, 2, 0.5)
    assert json.loads(json.dumps(result.to_dict()))["name"] == "exact_match"
    with pytest.raises(InputError, match="name one"):
        stored.ratings()
