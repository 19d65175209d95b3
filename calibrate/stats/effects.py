"""Is a difference more than noise? Least squares with errors that allow for clusters."""

import math
from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats, Mask
from calibrate.stats.interval import TAIL, Design, Estimate
from calibrate.stats.shares import totals

LEVEL = 0.05


@dataclass(frozen=True)
class Effect:
    """A difference with its 95% interval, and the two-sided p-value of its being 0."""

    size: Estimate
    p: float

    @property
    def value(self) -> float:
        return self.size.value or 0.0


def effect(outcome: Floats, design: Design, *columns: Floats) -> Effect:
    """The coefficient of the first of `columns` in a regression, or with none, the mean.

    `outcome` is a difference of two scores in [0, 1]. Half the pull of one case is allowed on top
    of the error, as a continuity correction, so a few cases that all agree prove nothing.
    """
    from scipy.special import stdtr, stdtrit

    n = len(outcome)
    x = np.column_stack(columns or [np.ones(n)])
    weighted = x.T * design.weights(n)
    pulls = np.linalg.pinv(weighted @ x) @ weighted
    fitted, pull = pulls @ outcome, pulls[0]
    cluster = np.arange(n) if design.cluster is None else design.cluster
    errors = totals(cluster, pull * (outcome - x @ fitted), 0)
    shares = totals(cluster, pull**2, 0)
    # Satterthwaite's count of the clusters that carry the estimate.
    freedom = max(1.0, float(shares.sum() ** 2 / (shares @ shares)) - 1)
    error = max(1e-12, math.sqrt(errors @ errors * (freedom + 1) / freedom))
    value, allowance = round(float(fitted[0]), 13) + 0.0, float(np.abs(pull).max()) / 2
    margin = allowance - float(stdtrit(freedom, TAIL)) * error
    p = 2 * float(stdtr(freedom, min(0.0, allowance - abs(value)) / error))
    return Effect(Estimate(value, value - margin, value + margin), p)


def confirmed(plain: Effect, controlled: Effect) -> Effect:
    """`plain`, significant only as far as both are, and in one direction (Berger 1982)."""
    return Effect(
        plain.size, max(plain.p, controlled.p) if plain.value * controlled.value > 0 else 1
    )


def discoveries(p: Floats, *, dependent: bool = False) -> Mask:
    """Which tests to believe, with false discoveries held to 5% (Benjamini and Hochberg 1995).

    With `dependent`, that holds however the tests depend on each other (with Yekutieli, 2001).
    """
    ranks, ordered = np.arange(1, len(p) + 1), np.sort(p)
    limits = LEVEL * ranks / (len(p) * ((1 / ranks).sum() if dependent else 1))
    found: Mask = p <= ordered[ordered <= limits].max(initial=-1)
    return found
