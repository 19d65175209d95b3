"""The report of a project's judges: its baseline, its gate and its past."""

import shutil
from pathlib import Path

import pytest

from tests.support.reports import listed, words
from tests.support.team import ALSO_GOOD, CARELESS, LENIENT

pytestmark = pytest.mark.heavy

PAGE = "calibrate-report.html"


def worse(entries):
    return sorted(int(one["id"][1:]) for one in entries if "Got worse" in one["facets"]["Kind"])


def test_after_a_regression_above_the_floor_both_pages_fail_and_list_its_cases(team):
    team.run("accept")
    team.set(criteria=LENIENT)
    assert team.run("gate", "--full", "--html", "report.html").code == 1
    assert "This judge has got worse." in words()
    assert f"-> {LENIENT}" in words()
    assert team.run("run").calls == 0
    assert team.run("report").calls == 0
    assert "would not pass its gate" in words(PAGE)
    assert "The last 2 measurements" in words(PAGE)
    assert worse(listed()[0]) == worse(listed(PAGE)[0]) == [0, 4, 8, 12, 16, 20]
    assert listed(PAGE)[0][0]["details"]["Judge"][0][2].startswith("Checked")
    assert listed(PAGE)[0][0]["details"]["Baseline"][0][2].startswith("Checked")


def test_a_gate_that_stopped_early_shows_only_a_prediction(team):
    team.set(criteria=CARELESS, repeats=5)
    gated = team.run("gate", "--html", "report.html")
    assert gated.calls < 500
    assert "predicted" in words()
    assert "Where they differ" not in words()
    team.run("report")
    assert f"after {gated.calls} of 500 calls" in words(PAGE)


def test_a_fresh_clone_reports_from_the_lock_against_the_judges_own_floor(team):
    team.run("accept")
    shutil.rmtree(".calibrate")
    team.set(min_kappa=0.99)
    assert (team.run("report").calls, "It needs to reach 0.99." in words(PAGE)) == (0, True)


def test_a_judge_that_has_changed_is_shown_as_it_was_and_one_never_run_is_named(team):
    assert "calibrate run" in team.run("report").err
    assert team.run("run", "--html", "report.html").code == 0
    assert "agrees well" in words()
    team.set(criteria=ALSO_GOOD)
    team.set("other", criteria=CARELESS)
    assert "other has no stored verdicts" in team.run("report").err
    assert "right as of run 1" in words(PAGE)


def test_a_bad_path_is_refused_before_any_call(team):
    done = team.run("run", "--html", "labels.csv")
    assert (done.code, done.calls) == (2, 0)


def test_a_pass_of_another_model_is_not_reported_as_the_projects_own(team):
    team.set(repeats=5)
    team.run("accept")
    assert team.run("gate", "--model", "openai:other").code == 0
    team.run("report")
    assert "This is the gate of run" not in words(PAGE)
    team.wrong = set(range(40))
    assert team.run("gate", "--model", "openai:third").code == 1
    team.run("report")
    assert "This judge has got worse." in words(PAGE)


def test_the_held_out_kappa_is_charted_and_no_held_out_case_is_in_the_page(team):
    team.set(holdout=0.5)
    team.run("accept")
    team.run("report")
    assert "On held-out cases" in words(PAGE)
    team.set(criteria=CARELESS)
    assert team.run("gate", "--full").code == 1
    team.run("report")
    assert "On held-out cases" in words(PAGE)
    assert "that got worse are held out" in words(PAGE)
    page = Path(PAGE).read_text("utf-8")
    assert 30 < sum(text in page for text in team.texts.values()) < 70
