"""The paired drop between two judges, and the verdict on it."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from calibrate import agree
from calibrate.calibration.contrast import Contrast
from calibrate.stats.drop import Drop, decide, sign_test
from calibrate.stats.kappa import Distance
from calibrate.stats.swap_plan import influences, label_shares


@pytest.mark.parametrize(
    ("drop", "verdict"),
    [
        (Drop(0.06, 0.01, 0.11), "fail"),
        (Drop(0.30, -0.01, 0.60), "inconclusive"),
        (Drop(0.05, 0.01, 0.19), "pass"),
        (Drop(0.00, -0.20, 0.20), "inconclusive"),
    ],
)
def test_the_rule(drop, verdict):
    assert decide(drop, max_drop=0.05, rule_out=0.2) == verdict


@pytest.mark.parametrize(("worse", "better"), [(7, 0), (12, 3), (4, 9)])
def test_the_sign_test_is_mcnemars_exact_one(worse, better):
    losses = np.r_[np.full(worse, 0.02), np.full(better, -0.02), np.zeros(30)]
    exact = binomtest(worse, worse + better, alternative="greater").pvalue
    assert sign_test(losses) == pytest.approx(exact)


def test_losses_within_one_group_count_once():
    assert sign_test(np.ones(12), np.arange(12) // 4) == pytest.approx(1 / 8)


@pytest.mark.parametrize(("levels", "weights"), [(2, None), (5, "quadratic")])
def test_the_bounds_are_those_of_a_plain_bootstrap_on_many_cases(levels, weights):
    rng = np.random.default_rng(3)
    labels = rng.integers(levels, size=1500)
    old, new = (
        np.where(rng.random(1500) < wrong, rng.integers(levels, size=1500), labels)
        for wrong in (0.2, 0.3)
    )

    def drop(at):
        was, now = (cohen_kappa_score(labels[at], v[at], weights=weights) for v in (old, new))
        return was - now

    low, high = np.quantile([drop(rng.integers(1500, size=1500)) for _ in range(150)], [0.05, 0.95])
    scale = "binary" if levels == 2 else "0-4"
    found = Contrast.of(*(agree(labels, v, scale=scale)[0] for v in (old, new))).drop
    assert found.value == pytest.approx(drop(slice(None)))
    assert found[1:] == pytest.approx((low, high), abs=0.01)


def test_influences_are_what_a_little_more_weight_on_a_case_does_to_the_drop():
    labels, old, new = np.random.default_rng(5).integers(5, size=(3, 40)).astype(float)
    distance, weight = Distance.quadratic(np.arange(5.0)), np.ones(40)

    def drop(weight):
        was, now = (
            cohen_kappa_score(labels, v, weights="quadratic", sample_weight=weight)
            for v in (old, new)
        )
        return was - now

    found = influences(distance.left(labels), distance.right(old), distance.right(new), weight)
    slopes = [(drop(weight + 1e-5 * np.eye(40)[at]) - drop(weight)) * 40 / 1e-5 for at in range(3)]
    assert found[:3] == pytest.approx(slopes, abs=1e-4)


def test_a_wider_gap_between_two_ratings_gets_more_labels():
    old, new = np.repeat([[2.0, 2.0, 0.0], [2.0, 3.0, 4.0]], 100, axis=1)
    distance = Distance.quadratic(np.arange(5.0))
    same, near, far = label_shares(old, new, np.arange(300) // 100, distance, 0.1)
    assert same + near + far == pytest.approx(1)
    assert far > 2 * near
    assert same >= 0.1 - 1e-9


def test_cases_that_answer_one_input_are_a_group_where_that_leaves_enough_groups():
    def width(inputs):
        cases = [{"id": n, "input": f"q{n // 5 % inputs}", "output": n} for n in range(200)]
        labels = {n: n // 5 % 2 for n in range(200)}
        kappa = agree(labels, {n: labels[n] ^ (n < 30) for n in labels}, cases=cases).kappa
        return kappa.high - kappa.low

    assert width(40) > 1.8 * width(1)
