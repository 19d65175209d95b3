from itertools import combinations_with_replacement

import numpy as np
import pytest

from calibrate.stats.cuts import best_band, best_cuts, by_fold, folds, isotonic, logistic
from calibrate.stats.interval import Design, discoveries, effect
from calibrate.stats.kappa import Distance
from calibrate.stats.sampling import allocate


def bins_of(scores, said):
    return by_fold(scores, np.ones(len(scores)), said, np.zeros(len(scores), np.intp))[-1]


def quadratic_kappa(people, judge):
    return 1 - np.mean((people - judge) ** 2) / np.mean((people[:, None] - judge) ** 2)


@pytest.mark.parametrize("seed", range(8))
def test_cuts_reach_the_kappa_of_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(1, 5, 60).astype(float)
    scores = (people * (seed % 3) / 2 + rng.normal(size=60)).round().clip(0, 6)
    distance = Distance.quadratic(np.arange(1.0, 5))
    cuts = best_cuts(bins_of(scores, distance.left(people)), distance)
    every = combinations_with_replacement(np.arange(8) - 0.5, 3)
    best = max(quadratic_kappa(people, 1 + np.digitize(scores, some)) for some in every)
    assert quadratic_kappa(people, 1 + np.digitize(scores, cuts)) == pytest.approx(best)


def test_chances_match_scikit_learn():
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    scores = rng.random(400).round(2)
    passed = rng.random(400) < scores**2
    bins = bins_of(scores, passed[:, None] * 1.0)
    steps = IsotonicRegression().fit(scores, passed).predict(bins.middle)
    curve = LogisticRegression(C=1e6).fit(scores[:, None], passed)
    assert isotonic(bins) == pytest.approx(steps)
    assert logistic(bins) == pytest.approx(
        curve.predict_proba(bins.middle[:, None])[:, 1], abs=2e-3
    )


def test_the_review_band_holds_the_scores_that_say_least():
    scores = np.repeat([0.1, 0.3, 0.7, 0.9], 10)
    passed = np.concatenate([np.zeros(10), np.arange(10) % 2, np.ones(20)])
    assert best_band(bins_of(scores, passed[:, None]), 0.25) == (0.2, 0.5)


def test_folds_keep_a_group_together_in_any_order():
    groups = [f"g{i % 37}" for i in range(200)]
    assert len(set(zip(groups, folds(groups), strict=True))) == 37
    assert folds(groups[::-1]).tolist() == folds(groups).tolist()[::-1]


def test_discoveries_follow_the_worked_example_of_benjamini_and_hochberg():
    p = np.array([1, 4, 19, 95, 201, 278, 298, 344, 459, 3240, 4262, 5719, 6528, 7590, 10000]) / 1e4
    assert discoveries(p[::-1]).tolist() == [False] * 11 + [True] * 4
    # Dividing the limits by 1 + 1/2 + ... + 1/15 = 3.318 leaves 0.0010, 0.0020, 0.0030, 0.0040.
    assert discoveries(p, dependent=True).sum() == 3


def test_an_effect_is_the_weighted_least_squares_slope():
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=200), rng.uniform(0.5, 2, 200)
    y = 0.1 * x + rng.normal(0, 0.2, 200)
    found = effect(y, Design(weight=weight), x, np.ones(200))
    assert found.value == pytest.approx(np.polyfit(x, y, 1, w=weight**0.5)[0])


def test_copies_within_a_cluster_add_no_evidence():
    y = np.random.default_rng(1).normal(0.05, 0.3, 30).repeat(20)
    assert effect(y, Design()).p < 0.05 < effect(y, Design(np.arange(30).repeat(20))).p


def test_labels_go_by_the_square_root_of_a_share_and_no_further_than_a_stratum_reaches():
    shares = np.array([81, 16, 1]) / 98
    assert allocate(shares, np.array([999, 999, 999]), 140).tolist() == [90, 40, 10]
    assert allocate(shares, np.array([999, 14, 999]), 114).tolist() == [90, 14, 10]
