"""A change cannot talk the gate round by rewriting what it is measured against."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.team import ALSO_GOOD, CARELESS, GOOD, LENIENT

pytestmark = pytest.mark.heavy

LOCK = Path("calibrate.lock")
MISSED = [f"c{n}" for n in range(0, 21, 4)]


@pytest.fixture
def branch(team):
    team.release()
    return team


def against_main(team):
    return team.run("gate", "--against", "main")


def test_a_rewritten_lock_does_not_become_the_baseline(branch):
    branch.set(criteria=LENIENT)
    LOCK.unlink()
    assert branch.run("accept").code == branch.run("gate").code == 0
    assert against_main(branch).code == 1


@pytest.mark.parametrize("looser", [{"max_drop": 1.0}, {"repeats": 1}])
def test_a_limit_loosened_on_the_branch_does_not_count(branch, looser):
    branch.set(criteria=LENIENT, **looser)
    outcome = against_main(branch)
    assert outcome.code == 1
    assert "stricter limits of main" in outcome.out


def test_a_limit_tightened_on_the_branch_counts(branch):
    branch.set(min_kappa=0.99)
    assert against_main(branch).code == 1


def test_a_limit_deleted_on_the_branch_still_counts(team):
    team.set(min_recall={"fail": 0.9}, max_drop=1.0)
    team.release()
    team.judges["right"] = {"criteria": LENIENT, "max_drop": 1.0}
    team.save()
    assert team.run("gate").code == 0
    assert "Recall of 'fail': 76.0%" in against_main(team).out


def test_a_vanished_judge_is_inconclusive_until_it_is_retired_with_a_reason(branch):
    branch.judges = {"renamed": {"criteria": LENIENT}}
    branch.save()
    outcome = branch.run("gate", "--against", "main", "--json")
    verdicts = {judge["name"]: judge["gate"]["verdict"] for judge in outcome.json["judges"]}
    assert (outcome.code, verdicts) == (3, {"renamed": "pass", "right": "inconclusive"})
    assert branch.run("accept", "right", "--force", "--reason", "no longer used").code == 0
    outcome = against_main(branch)
    assert outcome.code == 0
    assert "no longer used" in outcome.out


@pytest.mark.parametrize("how", ["removed", "relabelled", "edited"])
@pytest.mark.parametrize("key", [True, False])
def test_changing_the_cases_that_a_judge_gets_wrong_is_listed_and_inconclusive(
    branch, monkeypatch, how, key
):
    for case in MISSED:
        if how == "removed":
            del branch.texts[case]
        elif how == "edited":
            branch.texts[case] = "Answer [96]"
        else:
            branch.labels[case] = "pass"
    branch.set(criteria=LENIENT)
    assert branch.run("accept").code == 0
    if not key:
        shutil.rmtree(".calibrate")
        monkeypatch.delenv("JUDGE_KEY")
    outcome = against_main(branch)
    assert outcome.code == 3
    assert f"6 cases {how}: 'c0', 'c4'" in outcome.out


def test_harmless_changes_to_the_gold_set_pass_and_are_listed(branch):
    del branch.texts["c99"]
    branch.labels["c1"] = "fail"
    branch.save()
    outcome = against_main(branch)
    assert (outcome.code, outcome.calls) == (0, 0)
    assert "1 case removed: 'c99'; 1 case relabelled: 'c1'" in outcome.out


def test_pointing_the_judge_at_other_labels_is_seen(branch):
    flattering = branch.labels | dict.fromkeys(MISSED, "pass")
    Path("other.csv").write_text(
        "id,label\n" + "".join(f"{c},{v}\n" for c, v in flattering.items())
    )
    branch.set(criteria=LENIENT, labels="other.csv")
    assert against_main(branch).code == 3


def test_a_ref_with_no_lock_means_the_floor_alone(team):
    team.commit()
    outcome = against_main(team)
    assert outcome.code == 0
    assert "only the floor applies" in outcome.out
    team.set(criteria=CARELESS)
    assert against_main(team).code == 1


@pytest.mark.parametrize("ref", ["origin/nowhere", "--output=x", ""])
def test_an_unknown_ref_is_an_error_before_any_call(team, ref):
    team.commit()
    outcome = team.run("gate", f"--against={ref}")
    assert (outcome.code, outcome.calls) == (2, 0)


def test_a_project_in_a_subfolder_finds_its_own_lock_at_the_ref(team, monkeypatch):
    Path("évals [1]").mkdir()
    monkeypatch.chdir("évals [1]")
    team.save()
    team.release()
    team.set(criteria=LENIENT)
    LOCK.unlink()
    monkeypatch.chdir("..")
    assert team.run("gate", "--against", "main", "--config", "évals [1]/calibrate.toml").code == 1


def test_a_real_merge_conflict_in_the_lock_is_named(branch):
    branch.set(criteria=ALSO_GOOD)
    branch.run("accept")
    branch.commit()
    branch.git("checkout", "-q", "main")
    branch.set(criteria=GOOD, repeats=3)
    branch.run("accept")
    branch.commit()
    branch.git("merge", "change", check=False)
    branch.save()
    outcome = branch.run("gate")
    assert outcome.code == 2
    assert "merge conflict" in outcome.err


def test_force_needs_a_reason(branch):
    assert branch.run("accept", "--force").code == 2
    assert branch.run("accept", "--force", "--reason", " ").code == 2


def test_a_waiver_is_honoured_and_printed_for_that_exact_change(branch, monkeypatch):
    branch.set(criteria=LENIENT)
    assert branch.run("accept", "--force", "--reason", "the old model retires").code == 0
    assert branch.run("accept").code == 0
    assert "the old model retires" in LOCK.read_text()
    outcome = against_main(branch)
    assert (outcome.code, outcome.calls) == (0, 0)
    assert "the old model retires" in outcome.out
    assert "Waived: Dropped 0.17" in outcome.out

    branch.set(criteria=LENIENT + " Really.")
    assert branch.run("accept").code == 0
    assert json.loads(LOCK.read_text())["judges"]["right"]["waiver"] is None
    assert against_main(branch).code == 1


def test_a_waiver_of_the_floor_holds_at_night_but_does_not_excuse_drift(team):
    team.set(criteria=LENIENT, min_kappa=0.9)
    assert team.run("accept", "--force", "--reason", "the best there is").code == 0
    assert team.run("gate", "--fresh").code == 0
    assert team.run("gate", "--min-kappa", "0.95").code == 1
    team.wrong |= {24, 28, 32, 36, 40, 44}
    assert team.run("gate", "--fresh").code == 1


def test_a_waiver_lapses_when_the_ref_has_moved_on(branch):
    branch.set(criteria=LENIENT)
    branch.run("accept", "--force", "--reason", "cheaper")
    branch.commit()
    branch.git("checkout", "-q", "main")
    branch.set(criteria=ALSO_GOOD)
    branch.run("accept")
    branch.commit()
    branch.git("checkout", "-q", "change")
    assert against_main(branch).code == 1


def test_calling_the_missed_cases_examples_does_not_remove_them(branch):
    branch.set(criteria=LENIENT, example_cases=MISSED)
    assert "Left out 6 cases" in branch.run("gate").out
    outcome = against_main(branch)
    assert (outcome.code, "6 cases removed" in outcome.out) == (3, True)


@pytest.mark.parametrize(("criteria", "code"), [(LENIENT, 1), (ALSO_GOOD, 0)])
def test_a_moved_project_keeps_its_baseline_and_its_limits(branch, monkeypatch, criteria, code):
    branch.set(criteria=criteria, max_drop=1.0)
    Path("judges").mkdir()
    branch.git("mv", "calibrate.toml", "calibrate.lock", "cases.jsonl", "labels.csv", "judges")
    monkeypatch.chdir("judges")
    outcome = against_main(branch)
    assert (outcome.code, "was 0.95" in outcome.out) == (code, True)


def test_a_moved_project_that_leaves_its_lock_behind_is_still_held_to_it(branch, monkeypatch):
    branch.set(criteria=LENIENT)
    Path("judges").mkdir()
    branch.git("mv", "calibrate.toml", "cases.jsonl", "labels.csv", "judges")
    monkeypatch.chdir("judges")
    outcome = against_main(branch)
    assert (outcome.code, "was 0.95" in outcome.out) == (1, True)


def test_labels_that_match_no_case_are_named(team):
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("c4,", "C4,"))
    assert "No case matches 1 labelled id: 'C4'" in team.run("gate").out
