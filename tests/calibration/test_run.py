"""`calibrate run` and `calibrate_judge`, from a project's files to the figures."""

import asyncio
import csv
from pathlib import Path

import pytest

from calibrate import Case, InputError, Rubric, calibrate_judge, load_judge
from tests.support.commands import command
from tests.support.server import Answer


def test_the_figures_are_those_of_the_verdicts_that_the_judge_gave(team):
    outcome = team.run("run", "--json")
    (judge,) = outcome.json["judges"]
    assert (outcome.code, outcome.json["schema_version"], judge["name"]) == (0, 1, "right")
    # People fail 25 cases. The judge fails those and 2 more.
    assert judge["kappa"]["value"] == pytest.approx(1 - 0.02 / (0.25 * 0.73 + 0.75 * 0.27))
    assert judge["agreement"]["value"] == pytest.approx(0.98)
    assert [judge[key] for key in ("cases", "repeats", "errors", "unanswered")] == [100, 2, 0, 0]
    assert judge["usage"]["requests"] == outcome.calls == 200
    assert judge["human_kappa"] is judge["gate"] is judge["usage"]["cost_usd"] is None
    assert [case["id"] for case in judge["disagreements"]] == ["c1", "c2"]


def test_a_second_run_makes_no_call_and_reports_the_same_jitter(team):
    team.jitter = 0.1
    first, second = (team.run("run", "--json") for _ in range(2))
    ours, again = (outcome.json["judges"][0] for outcome in (first, second))
    assert (second.calls, again["usage"]["from_store"]) == (0, 200)
    assert again["jitter"] == ours["jitter"]
    assert 0.08 < ours["jitter"]["flip_rate"] < 0.3  # 2 x 0.1 x 0.9 is expected


def test_the_answer_comes_first_then_the_worst_cases_with_their_reasons(team):
    lines = team.run("run", "--repeats", 1).out.splitlines()
    assert lines[0].startswith("right  kappa 0.95 [")
    assert "agrees well" in lines[1]
    worst = lines.index("  Worst of 2 disagreements:")
    assert lines[worst + 1].split() == ["c1", "labels:", "pass", "judge:", "fail"]
    assert lines[worst + 3].strip().startswith("reason: Checked")


def test_saved_verdicts_give_agree_the_same_figures(team):
    team.jitter = 0.1
    live = team.run("run", "--json", "--out", "verdicts.csv").json["judges"][0]
    recorded = command("agree", "labels.csv", "verdicts.csv", "--json").json["judges"][0]
    assert recorded["kappa"] == pytest.approx(live["kappa"])
    assert recorded["jitter"]["flip_rate"] == pytest.approx(live["jitter"]["flip_rate"])
    assert recorded["usage"] is None
    assert (
        len(list(csv.DictReader(Path("verdicts.csv").read_text("utf-8-sig").splitlines()))) == 200
    )


def test_show_prompt_calls_nothing_and_limit_calls_little(team):
    shown = team.run("run", "--show-prompt")
    assert shown.calls == 0
    assert "Answer [0]" in shown.out
    assert [team.run("run", "--limit", n).calls for n in (10, 15)] == [20, 10]


def test_a_low_kappa_exits_0_and_many_errors_exit_3(team):
    team.server.reply = {"verdict": "yes"}
    assert team.run("run", "--repeats", 1).code == 0
    team.server.reply = Answer("I will not", "refused")
    assert team.run("run", "--repeats", 1, "--fresh").code == 3


def append(name, text):
    Path(name).write_text(Path(name).read_text() + text)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda team: Path("labels.csv").unlink(), "labels.csv: no such file"),
        (lambda team: Path("calibrate.toml").unlink(), "calibrate init"),
        (lambda team: append("calibrate.toml", "[oops"), "not valid TOML"),
        (lambda team: team.set(api_key_env="NO_SUCH_KEY"), "NO_SUCH_KEY"),
        (lambda team: team.set("second", criteria="x", api_key_env="NO_SUCH_KEY"), "NO_SUCH_KEY"),
        (lambda team: team.set(repeets=3), "Did you mean 'repeats'"),
        (lambda team: team.set(repeats="many"), "repeats"),
        (lambda team: team.set(model="gpt-6-luna"), "openai:NAME"),
        (lambda team: append("labels.csv", "c200,maybe\n"), "row 102"),
        (lambda team: append("cases.jsonl", '{"id": "c3", "output": "x"}'), "duplicate id 'c3'"),
        (lambda team: append("cases.jsonl", "{broken"), "cases.jsonl"),
        (lambda team: Path("labels.csv").write_text("id,label\nx,pass\n"), "share no id"),
        (lambda team: team.set(fields=["context"]), "needs `context`"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2_before_any_call(team, spoil, said):
    spoil(team)
    outcome = team.run("run")
    assert (outcome.code, outcome.calls, outcome.out) == (2, 0, "")
    assert said in outcome.err
    assert outcome.err.count("Error:") == 1


def test_load_judge_gives_the_judge_whose_replies_are_stored(team):
    team.run("run")
    result = calibrate_judge(load_judge("right"), "cases.jsonl", "labels.csv", repeats=2)
    assert (result.usage.requests, result.usage.from_store) == (0, 200)


@pytest.mark.parametrize(
    ("scale", "labels"),
    [("1-5", "12345"), ("low<mid<high", ["low", "mid", "high"]), ("x,y,z", "xyz")],
)
def test_a_rubric_is_calibrated_on_every_scale(scale, labels):
    cases = [Case(id=str(label), actual_output=f"is:{label}:") for label in labels]
    judge = Rubric("Say what it is.", scale=scale, model=lambda p: p.split("is:")[-1].split(":")[0])
    result = calibrate_judge(judge, cases, list(labels), repeats=2)
    assert (result.kappa.value, result.errors, str(result.scale)) == (1, 0, scale)


def test_scores_on_both_sides_of_the_threshold_are_reported():
    scores = {"near": iter([0.48, 0.53, 0.51]), "far": iter([0.1, 0.3, 0.2])}
    cases = [Case(id=case, input=case) for case in scores]
    result = calibrate_judge(lambda case: next(scores[case.id]), cases, ["pass", "fail"], repeats=3)
    assert [found.id for found in result.jitter.straddling] == ["near"]
    assert (result.jitter.unstable_share, result.auc) == (0.5, 1)


def test_it_works_inside_a_running_loop():
    async def notebook_cell():
        cases = [Case(id=str(n), input="x" * n) for n in range(4)]
        return calibrate_judge(lambda case: len(case.input) > 1, cases, [0, 0, 1, 1])

    assert asyncio.run(notebook_cell()).kappa.value == 1


def test_there_is_no_default_model():
    with pytest.raises(InputError, match="no default model"):
        Rubric("The answer is right.")
