"""Jitter's figures come with intervals."""

import numpy as np
import pytest
from scipy.stats import binomtest

from calibrate import agree


def test_the_unstable_share_has_the_exact_binomial_interval():
    labels = [n % 2 for n in range(100)]
    result = agree(labels, [[label, label ^ (n < 14), label] for n, label in enumerate(labels)])
    found = result[0].to_dict()["jitter_intervals"]["unstable_share"]
    exact = binomtest(14, 100).proportion_ci()
    assert list(found.values()) == pytest.approx([0.14, exact.low, exact.high], abs=0.006)
    assert "14% [8%, 22%] of cases flip" in repr(result)


def test_the_intervals_hold_the_figures_of_the_whole_population():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=5000)
    calls = (labels + rng.normal(0, 0.3, 5000))[:, None] + rng.normal(0, 0.2, (5000, 3)) > 0.5
    whole = agree(labels, calls * 1).jitter.intervals
    samples = [agree(labels[at], calls[at] * 1) for at in rng.integers(5000, size=(25, 150))]
    assert set(whole) == {"unstable_share", "flip_rate", "score_sd", "alpha", "vote_kappa_3"}
    for name, truth in whole.items():
        found = [one.jitter.intervals[name] for one in samples]
        assert sum(one.low <= truth.value <= one.high for one in found) >= 22
        assert all(one.high - one.low < 0.3 for one in found)
