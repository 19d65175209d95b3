"""What each release stored opens whole. A folder in fixtures/ is never edited: add another."""

import shutil
from pathlib import Path

import pytest

from calibrate import History
from calibrate.calibration.history import latest_calibrations
from tests.support.commands import command
from tests.support.evaluations import sql
from tests.support.places import ROOT

KAPPA = 5 / 6  # 11 of 12 agree, and half would by chance


@pytest.fixture(autouse=True, params=[ROOT / "tests/fixtures/0.1.0"], ids=lambda p: p.name)
def _released(request, _apart):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    Path(".calibrate").mkdir()
    Path("calibrate.db").rename(".calibrate/calibrate.db")


def test_the_lock_alone_gates_its_judge_with_no_key():
    shutil.rmtree(".calibrate")
    done = command("gate", "--json")
    assert (done.code, done.json["judges"][0]["kappa"]["value"]) == (0, pytest.approx(KAPPA))


def test_every_reply_is_reused():
    Path("calibrate.lock").unlink()
    (judge,) = command("run", "--json").json["judges"]
    assert (judge["usage"]["from_store"], judge["kappa"]["value"]) == (24, pytest.approx(KAPPA))


def test_the_history_holds_its_runs_scores_and_spans():
    run = History().load("first")
    assert [(one.name, one.outcome) for one in run.cases] == [("c1", "passed"), ("c2", "failed")]
    assert run.cases[0].spans[1].output == "Answer [1]"
    assert sql("SELECT name, avg(score) FROM metric_data GROUP BY name") == [("right", 0.5)]
    assert command("history", "kappa").out.count("0.83 [") == 2
    (kept,) = latest_calibrations(Path()).values()
    assert kept.disagreements[0].calls[0].reason == "Simulated for 0."


def test_the_labels_are_not_stale():
    rules = {one["rule"] for one in command("dataset", "lint", "--json").json["findings"]}
    assert rules - {"near_duplicate"} == {"rare_class"}
