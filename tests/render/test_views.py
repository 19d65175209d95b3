"""One view gives every output, so they cannot disagree."""

import copy
import pickle
import re
from pathlib import Path

import pytest
from scipy.stats import binomtest

from calibrate import Note, Reliability, Verdict, agree, compare, gate
from calibrate.calibration import view
from calibrate.render.view import view_of
from tests.support.reports import known, words


def test_tpr_and_tnr_have_the_exact_binomial_interval():
    result = known()
    for rate, found in ((result.tpr, 45), (result.tnr, 35)):
        exact = binomtest(found, 50).proportion_ci()
        assert (rate.value, rate.low, rate.high) == pytest.approx((found / 50, *exact), abs=0.01)


def test_tpr_and_tnr_follow_the_good_label_and_need_a_binary_scale():
    toxic = agree(["no"] * 4 + ["yes"] * 2, ["no"] * 5 + ["yes"], pass_label="no")
    assert (toxic.tpr.value, toxic.tnr.value) == (1, 0.5)
    assert agree([1, 2, 3], [1, 2, 3], scale="1-3").to_dict()["tpr"] is None
    assert agree(["pass"] * 3, ["pass"] * 3).tnr.value is None


@pytest.mark.parametrize("make", [lambda r: r, gate, lambda r: compare(r, r)])
def test_a_key_figure_reaches_every_output(make):
    result = make(known())
    result.to_html("report.html")
    for text in (repr(result), result.to_markdown(), words()):
        assert re.search(r"TNR.*70%", text, re.S)
    assert view_of(result).data()["judges"][0]["tnr"]["value"] == 0.7


def test_rewording_a_sentence_changes_no_verdict(monkeypatch):
    monkeypatch.setitem(view._WORDING, Reliability.UNRELIABLE, ("fail", "Avoid.", "Avoid."))
    result = agree(["pass", "fail"] * 50, ["pass"] * 100)
    assert (view_of(result).badge, result.reliability) == ("Unreliable", "unreliable")
    assert gate(result).verdict is Verdict.FAIL


def test_a_note_is_text_with_a_code():
    entry = agree(["pass", "fail", "pass"], ["pass", "fail", None]).to_dict()
    assert dict(zip(entry["note_codes"], entry["notes"], strict=True))["unanswered"].startswith(
        "Kappa leaves out 1"
    )
    for again in (
        copy.deepcopy(Note("a", "Text.")),
        pickle.loads(pickle.dumps(Note("a", "Text."))),
    ):
        assert (again, again.code) == ("Text.", "a")


def test_compare_holds_each_judge_to_its_own_floor(team):
    team.wrong = set(range(1, 21))
    team.set(min_kappa=0.3)
    team.set("other", criteria="The answer is correct.", min_kappa=0.3)
    assert team.run("gate").code == 0
    assert "None is good enough" not in team.run("compare").out
    assert "Below the floor of 0.90" in team.run("compare", "--min-kappa", "0.9").out
    team.run("compare", "--html", "report.html")
    assert "floor 0.30" in Path("report.html").read_text()


def test_compare_does_not_recommend_a_judge_that_is_below_its_floor():
    labels = ["pass", "fail"] * 20
    flipped = ["fail", "pass"] * 20
    table = {
        "human": labels,
        "judge_a": flipped[:7] + labels[7:],
        "judge_b": labels[:31] + flipped[31:],
    }
    table = {name: column * 4 for name, column in table.items()}
    found = compare(agree(table), costs={"judge_a": 2, "judge_b": 1})
    assert ([one.name for one in found.not_worse], found.cheapest.name) == (
        ["judge_a", "judge_b"],
        "judge_a",
    )


def test_several_results_have_only_real_attributes():
    results = agree({"human": [1, 0], "judge_a": [1, 0], "judge_b": [0, 1]})
    assert ("kappa" in dir(results), hasattr(results, "shape")) == (True, False)
