from itertools import product

import numpy as np
import pytest

from calibrate import Case, InputError, agree


def sheet(people, weights, strata=None):
    strata = [f"s{w}" for w in weights] if strata is None else strata
    return {"id": range(len(people)), "label": people, "weight": weights, "stratum": strata}


def by_id(verdicts):
    return dict(enumerate(verdicts))


@pytest.mark.parametrize("levels", [2, 5])
def test_a_weight_counts_as_that_many_copies(levels):
    rng = np.random.default_rng(levels)
    people = rng.integers(levels, size=80) + (levels > 2)
    judge = np.where(rng.random((80, 3)) < 0.7, people[:, None], rng.permutation(people)[:, None])
    weights = rng.integers(1, 5, 80)
    ours = agree(sheet(people, weights), by_id(judge.tolist()))
    copied = agree(people.repeat(weights), judge.repeat(weights, axis=0).tolist())
    assert ours.kappa.value == pytest.approx(copied.kappa.value)
    assert ours.agreement.value == pytest.approx(copied.agreement.value)
    assert ours.jitter.flip_rate == pytest.approx(copied.jitter.flip_rate)
    assert ours.jitter.vote_kappa == pytest.approx(copied.jitter.vote_kappa)
    assert ours.confusion / 80 == pytest.approx(copied.confusion / weights.sum())
    assert ours.kappa.low < copied.kappa.low


def test_unanswered_cases_are_filled_at_their_weighted_worst_and_best():
    from sklearn.metrics import cohen_kappa_score

    people, weights = [1, 1, 1, 0, 0, 1, 0, 1], [5, 5, 1, 1, 1, 5, 1, 5]
    judge = [1, 1, 0, 0, 1]
    kappas = [
        cohen_kappa_score(people, [*judge, *fill], sample_weight=weights)
        for fill in product((0, 1), repeat=3)
    ]
    found = agree(sheet(people, weights), by_id(judge)).kappa_range
    assert found == pytest.approx((min(kappas), max(kappas)))


def test_the_labelled_cases_of_a_stratum_stand_in_for_its_blank_ones():
    rows = sheet(["pass", "", "", "", "fail", "fail"], [1] * 6, list("aaaabb"))
    result = agree(rows, by_id(["pass"] * 6))
    assert result.agreement.value == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        (["pass", "fail"], [1, 0], "row 2: a sampling weight is a number above 0"),
        (["pass", "fail"], [1, "heavy"], "got 'heavy'"),
        (["pass", ""], [1, 2], "no case of the stratum 's2' has a label"),
    ],
)
def test_weights_that_cannot_be_right_are_refused(labels, weights, message):
    with pytest.raises(InputError, match=message):
        agree(sheet(labels, weights), by_id(["pass", "fail"]))


def test_a_slice_is_the_same_as_its_cases_alone():
    people, judge = [1, 0, 1, 0, 1, 0, 1], [1, 0, 0, 0, 0, 1, 0]
    cases = [Case(id=str(i), metadata={"easy": i < 4, "tags": ["a"]}) for i in range(7)]
    whole = agree(people, judge, cases=cases)
    assert whole.where(easy="true", tags="a").kappa == agree(people[:4], judge[:4]).kappa
    with pytest.raises(InputError, match="Did you mean 'easy'"):
        whole.where(eazy=True)
    with pytest.raises(InputError, match="--cases"):
        agree(people, judge).where(easy=True)
