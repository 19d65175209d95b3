"""Projects with several kinds of judge, as each format version stored them."""

import json
import shutil
from pathlib import Path

import pytest

from calibrate import History
from tests.support.commands import command
from tests.support.places import ROOT
from tests.support.record_fixture import ADDRESS

RECORDED = sorted(path.parent for path in ROOT.glob("tests/fixtures/*/expected.json"))


@pytest.fixture(params=RECORDED, ids=lambda path: path.name)
def expected(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    Path(".calibrate").mkdir()
    Path("calibrate.db").rename(".calibrate/calibrate.db")
    return json.loads(Path("expected.json").read_text())


def figures(judges):
    keys = ("name", "kappa", "agreement", "confusion", "jitter", "disagreements")
    return json.loads(json.dumps([{key: judge[key] for key in keys} for judge in judges]))


def test_the_lock_alone_passes_every_judge_with_no_key(expected):
    shutil.rmtree(".calibrate")
    done = command("gate", "--json")
    assert done.code == 0
    assert [j["kappa"] for j in done.json["judges"]] == [j["kappa"] for j in expected["judges"]]
    assert all(judge["gate"]["waiver"] for judge in done.json["judges"])


@pytest.mark.parametrize("locked", [True, False])
def test_every_reply_is_reused(expected, locked, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", ADDRESS)
    if not locked:
        Path("calibrate.lock").unlink()
    judges = command("run", "--json").json["judges"]
    assert {judge["usage"]["requests"] for judge in judges} == {0}
    assert figures(judges) == figures(expected["judges"])


def test_the_stored_calibrations_open_whole(expected):
    gates = reversed(History().runs("gate"))
    kept = [History().calibration(run.id) for run in gates]
    assert figures(one.to_dict() for one in kept) == figures(expected["judges"])
    assert kept[0].texts["c3"].retrieval_context == ["Order 3 takes 5 days."]


def test_the_stored_evaluation_opens_whole(expected):
    now, then = History().load().to_dict(), expected["evaluation"]
    assert {key: now[key] for key in then} == then


def test_accepting_again_changes_nothing(expected):
    before = Path("calibrate.lock").read_bytes()
    assert command("accept").code == 0
    assert Path("calibrate.lock").read_bytes() == before
