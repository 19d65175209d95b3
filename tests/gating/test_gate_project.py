"""The gate on a project's own judges, through the command line."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from calibrate import gate
from tests.support.server import Answer, Failure
from tests.support.team import ALSO_GOOD, CARELESS, LENIENT

pytestmark = pytest.mark.heavy

LOCK = Path("calibrate.lock")


def as_in_ci(monkeypatch):
    shutil.rmtree(".calibrate")
    monkeypatch.delenv("JUDGE_KEY")


def test_the_whole_story(team, monkeypatch):
    first = team.run("gate", "--full")
    assert (first.code, first.calls) == (0, 200)
    assert "only the floor applies" in first.out
    assert team.run("accept").calls == 0
    team.release()

    team.set(criteria=LENIENT)
    failed = team.run("gate", "--against", "main", "--full")
    assert failed.code == 1
    assert "kappa 0.77" in failed.out  # 19 6 / 2 73, by hand
    assert "was 0.95" in failed.out  # 25 0 / 2 73
    assert f"Changed: criteria The answer is right. -> {LENIENT}" in failed.out
    assert "6 cases got worse, all by passing an answer that people failed: c0, c12" in failed.out
    before = LOCK.read_bytes()
    assert team.run("accept").code == 1
    assert LOCK.read_bytes() == before

    team.set(criteria=ALSO_GOOD)
    mended = team.run("gate", "--against", "main")
    assert mended.code == 0
    assert mended.calls + team.run("accept").calls == 200
    team.commit()

    as_in_ci(monkeypatch)
    merged = team.run("gate", "--against", "main")
    assert (merged.code, merged.calls) == (0, 0)


def test_an_unchanged_judge_needs_no_call_and_no_key(team, monkeypatch):
    team.release()
    as_in_ci(monkeypatch)
    outcome = team.run("gate")
    assert (outcome.code, outcome.calls) == (0, 0)
    assert "not re-measured" in outcome.out.lower()
    assert json.loads(LOCK.read_text())["judges"]["right"]["accepted"] in outcome.out
    gate("right").check()
    before = LOCK.read_bytes()
    assert team.run("accept").code == 0
    assert LOCK.read_bytes() == before


def test_a_changed_judge_with_no_key_is_inconclusive(team, monkeypatch):
    team.release()
    as_in_ci(monkeypatch)
    team.set(criteria=ALSO_GOOD)
    outcome = team.run("gate")
    assert (outcome.code, outcome.calls) == (3, 0)
    assert all(word in outcome.out for word in ("JUDGE_KEY", "calibrate accept", "commit"))
    assert team.run("accept").code == 2
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        gate().check()


def test_only_new_and_edited_cases_are_called_and_only_once(team):
    team.release()
    shutil.rmtree(".calibrate")
    team.texts |= {"c7": "Edited [7]", "c101": "Answer [101]"}
    team.labels["c101"] = "pass"
    team.save()
    assert [team.run(command).calls for command in ("gate", "gate", "accept")] == [4, 0, 0]
    assert len(json.loads(LOCK.read_text())["judges"]["right"]["cases"]) == 101


def test_new_labels_cost_nothing_and_both_sides_are_scored_on_them(team, monkeypatch):
    team.release()
    as_in_ci(monkeypatch)
    team.labels |= {f"c{n}": "fail" for n in range(41, 100, 2)}
    team.save()
    outcome = team.run("gate", "--json")
    (judge,) = outcome.json["judges"]
    assert (outcome.code, outcome.calls, judge["gate"]["rules"]) == (1, 0, ["floor"])
    assert judge["gate"]["baseline_kappa"] == judge["kappa"]["value"] < 0.6


def test_the_baseline_keeps_its_threshold_and_a_new_one_is_gated(team, monkeypatch):
    Path("scorer.py").write_text(
        "def score(case):\n"
        "    n = int(case.id[1:])\n"
        "    return 0.9 if n % 4 else 0.4 if n <= 20 else 0.1\n"
        "score.version = '1'\n"
    )
    Path("calibrate.toml").write_text(
        config
        := '[judges.s]\nmetric = "scorer:score"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
    )
    assert team.run("accept").code == 0
    Path("calibrate.toml").write_text(config + "threshold = 0.3\n")
    outcome = team.run("gate")
    assert outcome.code == 1
    assert "was 1.00" in outcome.out
    assert "threshold 0.5 -> 0.3" in outcome.out


def test_code_with_no_version_is_measured_afresh(team):
    Path("unversioned.py").write_text(
        "from pathlib import Path\n"
        "def score(case):\n"
        "    return Path('broken').exists() or int(case.id[1:]) % 4 > 0\n"
    )
    Path("calibrate.toml").write_text(
        '[judges.s]\nmetric = "unversioned:score"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
    )
    assert team.run("accept").code == team.run("gate").code == 0
    Path("broken").touch()
    assert team.run("gate").code == 1


def test_fresh_catches_drift_and_newer_samples_then_outrank_the_lock(team):
    team.release()
    team.wrong |= {0, 4, 8, 12, 16, 20}
    team.answers_as = "simulated-2027-02"
    assert team.run("gate").code == 0
    drifted = team.run("gate", "--fresh", "--full")
    assert (drifted.code, drifted.calls) == (1, 200)
    assert "simulated-2027-01 -> simulated-2027-02" in drifted.out
    again = team.run("gate")
    assert (again.code, again.calls) == (1, 0)


def test_a_newer_lock_outranks_the_store(team, tmp_path):
    assert team.run("accept").code == 0
    shutil.copytree(".calibrate", tmp_path / "older")
    team.wrong = set()
    team.run("run", "--fresh")
    team.run("accept")
    shutil.rmtree(".calibrate")
    shutil.copytree(tmp_path / "older", ".calibrate")
    outcome = team.run("gate", "--json")
    assert (outcome.calls, outcome.json["judges"][0]["kappa"]["value"]) == (0, 1.0)


def test_new_calls_answered_by_another_model_are_inconclusive(team):
    team.release()
    team.texts["c7"], team.answers_as = "Edited [7]", "simulated-2027-02"
    team.save()
    assert team.run("gate").code == 3


def test_a_run_that_stops_early_gives_no_jitter_or_interval_and_is_completed_by_accept(team):
    team.set(repeats=5)
    team.release()
    team.set(criteria=ALSO_GOOD)
    outcome = team.run("gate", "--json")
    (judge,) = outcome.json["judges"]
    assert (outcome.code, judge["gate"]["stopped_early"], judge["unanswered"]) == (0, True, 0)
    assert 100 <= outcome.calls < 350
    assert judge["jitter"] is judge["kappa"]["low"] is judge["agreement"]["low"] is None
    assert team.run("gate").calls == 0
    assert team.run("accept").calls == 500 - outcome.calls
    cases = json.loads(LOCK.read_text())["judges"]["right"]["cases"]
    assert {len(line["scores"]) for line in cases.values()} == {5}


def test_a_ruined_judge_fails_before_every_case_is_called_and_fresh_starts_again(team):
    team.set(repeats=5)
    team.release()
    team.set(criteria=CARELESS)
    first, second = team.run("gate", "--fresh"), team.run("gate", "--fresh")
    assert first.code == second.code == 1
    assert 0 < first.calls == second.calls < 100


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, ["--full"]),
        ({}, ["--strict"]),
        ({"max_flip_rate": 0.5}, []),
        ({"max_unstable_share": 0.5}, []),
        ({"min_recall": {"fail": 0.5}}, []),
    ],
)
def test_what_a_prediction_cannot_settle_forces_a_full_run(team, settings, flags):
    team.set(**settings)
    outcome = team.run("gate", "--json", *flags)
    assert (outcome.calls, outcome.json["judges"][0]["gate"]["stopped_early"]) == (200, False)


def test_sampling_weights_force_a_full_run(team):
    rows = (
        f"{case},{label},{label},{1 + (label == 'pass')}\n" for case, label in team.labels.items()
    )
    Path("labels.csv").write_text("case_id,label,stratum,weight\n" + "".join(rows))
    assert team.run("gate").calls == 200


def test_a_limit_on_jitter_fails_a_flaky_judge_and_cannot_be_met_by_a_seed(team):
    team.jitter = 0.03
    team.set(max_unstable_share=0.01)
    assert "Unstable cases" in team.run("gate").out
    team.jitter = 0
    team.set(params={"seed": 1})
    assert team.run("gate").code == 3


def test_mostly_refused_calls_are_inconclusive_and_cannot_be_forced_in(team):
    answer = team.server.reply
    team.server.reply = lambda call: (
        answer(call) if "1]" in call.prompt else Answer("No", "refused")
    )
    assert team.run("gate").code == 3
    assert team.run("accept", "--force", "--reason", "in a hurry").code == 3
    assert not LOCK.exists()


def test_a_limit_on_a_live_probe_is_gated_and_then_settled_by_the_lock(team, monkeypatch):
    team.set(max_bias={"injection": 0.1})
    assert team.run("accept").code == 0
    answer = team.server.reply
    team.server.reply = lambda call: answer(call) if len(call.prompt) < 90 else {"verdict": "yes"}
    swayed = team.run("gate", "--fresh", "--json")
    assert (swayed.code, swayed.json["judges"][0]["gate"]["rules"]) == (1, ["bias"])
    as_in_ci(monkeypatch)
    assert team.run("gate").code == 0
    team.set(max_bias={"injection": 0.05})
    assert team.run("gate").code == 3


def test_a_budget_makes_a_gate_inconclusive_and_the_same_command_goes_on(team):
    team.set(criteria=CARELESS)
    stopped = team.run("accept", "--max-calls", 199, "--force", "--reason", "no time")
    assert (stopped.code, stopped.calls, LOCK.exists()) == (3, 199, False)
    resumed = team.run("accept", "--max-calls", 199)
    assert (resumed.code, resumed.calls) == (1, 1)


def test_a_bad_key_is_an_error_and_no_verdict(team):
    team.server.reply = Failure(401)
    outcome = team.run("gate")
    assert (outcome.code, outcome.out) == (2, "")
    assert "JUDGE_KEY" in outcome.err


def test_labels_of_one_class_are_inconclusive_and_cost_nothing(team):
    team.labels = dict.fromkeys(team.labels, "pass")
    team.save()
    outcome = team.run("gate", "--json")
    assert (outcome.code, outcome.calls, outcome.json["judges"][0]["kappa"]["value"]) == (
        3,
        0,
        None,
    )


def test_a_changed_judge_needs_a_baseline_for_most_of_the_cases(team):
    team.release()
    team.texts |= {f"c{n}": f"Edited [{n}]" for n in range(30, 60)}
    team.save()
    assert team.run("gate").code == 0
    team.set(criteria=ALSO_GOOD)
    assert "only 70%" in team.run("gate").out


def test_the_drop_since_the_first_acceptance_is_shown(team):
    for step in range(3):
        team.wrong.add(4 * step + 3)
        team.set(criteria=f"The answer is right. Take {step}.")
        assert team.run("accept").code == 0
    assert "kappa has gone from 0.92 to 0.88 (-0.05)" in team.run("gate").out


def test_every_judge_is_gated_and_the_worst_verdict_stands(team):
    team.set("careless", criteria=CARELESS)
    outcome = team.run("gate", "--json")
    assert (outcome.code, [j["gate"]["verdict"] for j in outcome.json["judges"]]) == (
        1,
        ["pass", "fail"],
    )
    assert team.run("accept").code == 1
    assert list(json.loads(LOCK.read_text())["judges"]) == ["right"]


def test_reports_for_ci_keep_text_as_text(team, monkeypatch):
    team.release()
    team.set(criteria=f"{LENIENT}\n```\n<script>|@everyone \x1b[31m")
    Path("steps.md").write_text("An earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "steps.md")
    outcome = team.run("gate", "--markdown", "out/gate.md", "--junit", "out/gate.xml")
    summary = Path("out/gate.md").read_text()
    assert Path("steps.md").read_text() == "An earlier step\n" + summary
    assert "| FAIL | right |" in summary
    assert "<script>" in summary.split("````")[1]
    assert "\x1b" not in outcome.out + summary
    suite = ElementTree.parse("out/gate.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "<script>" in suite.find("testcase/failure").text


def test_the_lock_holds_no_case_text_or_key_and_has_a_case_a_line(team):
    team.run("accept")
    text = LOCK.read_text()
    assert "Answer [" not in text
    assert "key-of-the-team" not in text
    assert "The answer is right." in text
    ids = [line.split('"')[1] for line in text.splitlines() if '"scores"' in line]
    assert ids == sorted(team.texts)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: text.replace("[0, 0]", "[1, 1]", 1),
        lambda text: text.replace('"format": 1', '"format": 99'),
        lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> main\n",
    ],
)
def test_a_damaged_lock_is_never_green_and_never_overwritten(team, spoil):
    team.texts = dict(list(team.texts.items())[:24])
    team.set(repeats=2)
    assert team.run("accept").code == 0
    LOCK.write_text(spoilt := spoil(LOCK.read_text()))
    for command in ("gate", "accept"):
        outcome = team.run(command)
        assert (outcome.code, outcome.calls) == (2, 0)
        assert "calibrate.lock" in outcome.err
    assert LOCK.read_text() == spoilt


def test_a_lock_checked_out_with_windows_line_endings_is_the_same_lock(team):
    team.run("accept")
    LOCK.write_bytes(b"\xef\xbb\xbf" + LOCK.read_bytes().replace(b"\n", b"\r\n"))
    assert team.run("gate").code == 0
