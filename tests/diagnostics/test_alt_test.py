import numpy as np
import pytest

from calibrate import InputError, agree
from calibrate.diagnostics.alt_test import alt_test
from tests.support.commands import command


def as_published(people, judge, epsilon, numeric):
    """The procedure of the paper, a case at a time, with SciPy's tests."""
    from scipy import stats

    def score(value, others):
        others = np.array(others)
        return -np.sqrt(np.mean((value - others) ** 2)) if numeric else np.mean(value == others)

    p, advantages = [], []
    for who in range(len(people[0])):
        pairs = []
        for labels, verdict in zip(people, judge, strict=True):
            others = [x for at, x in enumerate(labels) if at != who and x is not None]
            if labels[who] is not None and others and verdict is not None:
                pairs.append((score(verdict, others), score(labels[who], others)))
        if len(pairs) >= 30:
            ours, theirs = np.array(pairs).T
            lead = (theirs >= ours) * 1.0 - (ours >= theirs)
            p.append(stats.ttest_1samp(lead, epsilon, alternative="less").pvalue)
            advantages.append(np.mean(ours >= theirs))
    return p, np.mean(stats.false_discovery_control(p, method="by") <= 0.05), np.mean(advantages)


@pytest.mark.parametrize(("scale", "error"), [("1-4", 0.2), ("1-4", 0.45), ("1,2,3,4", 0.35)])
def test_it_is_the_published_procedure(scale, error):
    rng = np.random.default_rng(3)
    truth = rng.integers(1, 5, 150)

    def rater(error, absent):
        said = np.where(rng.random(150) < error, rng.integers(1, 5, 150), truth)
        return [None if rng.random() < absent else int(x) for x in said]

    raters = rater(0.1, 0.2), rater(0.3, 0.2), rater(0.6, 0.2), rater(0.3, 0.9)
    people, judge = list(zip(*raters, strict=True)), rater(error, 0.02)
    p, winning_rate, advantage = as_published(people, judge, 0.1, scale == "1-4")
    found = alt_test(agree(people, judge, scale=scale), 0.1)
    assert [contest.p for contest in found.annotators] == pytest.approx(p)
    assert (found.winning_rate, found.advantage) == pytest.approx((winning_rate, advantage))
    assert found.passed == (winning_rate >= 0.5)
    assert found.notes == ["Not tested, with under 30 cases: a4."]


def test_a_tie_is_a_win_for_both(tmp_path):
    rows = "".join(f"{i},{i % 2},{i % 2},{i % 2},{i % 2}\n" for i in range(30))
    (tmp_path / "all.csv").write_text(f"id,rater1,rater2,rater3,judge\n{rows}")
    found = command("agree", "all.csv", "--alt-test", 0.1, "--json").json["judges"][0]["alt_test"]
    assert (found["winning_rate"], found["advantage"]) == pytest.approx((1, 1))
    assert "can stand in" in command("agree", "all.csv", "--alt-test", 0.1).out
    assert "not shown" in command("agree", "all.csv", "--alt-test", 0).out
    assert command("agree", "all.csv", "--alt-test", 2).code == 2


def test_an_adjudicator_is_not_a_third_annotator():
    labels = [
        {"id": i, "annotator": who, "label": i % 2} for i in range(40) for who in ("a", "b", "gold")
    ]
    with pytest.raises(InputError, match="needs 3 annotators"):
        alt_test(agree(labels, {i: i % 2 for i in range(40)}))
