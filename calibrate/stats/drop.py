"""How much worse one judge is than another on the same cases, and the verdict on that.

Another judge errs on other cases, so cases are resampled, for both judges together.
`benchmarks/swaps.py` measures the error rates on recorded verdicts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.core.verdict import RULE_OUT, Verdict
from calibrate.stats.interval import DRAWS, Design, Units, cluster_tail, estimate
from calibrate.stats.kappa import (
    Distance,
    extreme_fill,
    factor_rows,
    kappa_of_sums,
    varies,
)
from calibrate.stats.regression import TOLERANCE
from calibrate.stats.shares import Shares, totals

TAIL = 0.05
SWAP_TAIL = 0.025
"""Swap labels are a second look at one question, so each of their bounds takes half the risk."""
RECALL_LEVEL = 0.01


class Drop(NamedTuple):
    """The old judge's kappa less the new one's, with a bound on each side."""

    value: float
    low: float
    high: float


def default_rule_out(max_drop: float) -> float:
    """It must leave room above `max_drop`, or a drop that is allowed could never pass."""
    return max(RULE_OUT, 2 * max_drop)


def decide(drop: Drop, max_drop: float, rule_out: float) -> Verdict:
    """Fail when a drop is shown, and pass when a large one is ruled out."""
    if drop.value > max_drop + TOLERANCE:
        return Verdict.FAIL if drop.low > TOLERANCE else Verdict.INCONCLUSIVE
    return Verdict.PASS if drop.high < rule_out else Verdict.INCONCLUSIVE


@dataclass(frozen=True, eq=False)
class Sides:
    """The labels and two judges' verdicts, on cases that the old judge answered."""

    labels: Shares
    before: Shares
    after: Shares
    distance: Distance
    design: Design
    by_verdicts: bool = False
    """Whether the strata are pairs of these very verdicts, as in `sample --swap`. Each case's
    weight is then the number of the pool's cases that it stands for."""

    def take(self, cases: Ints) -> "Sides":
        return replace(
            self,
            labels=self.labels.take(cases),
            before=self.before.take(cases),
            after=self.after.take(cases),
            design=self.design.take(cases),
        )

    @cached_property
    def answered(self) -> "Sides":
        """Only the cases that the new judge answered too."""
        counts = self.after.counts
        return self if counts.all() else self.take(np.flatnonzero(counts))

    @cached_property
    def extremes(self) -> tuple["Sides", "Sides"]:
        """With the new judge's missing verdicts filled in at their best, and at their worst."""
        if self.after.counts.all() or not varies(self.labels, self.distance):
            return self, self
        known = self.labels, self.after, self.distance
        best, worst = (extreme_fill(*known, side, self.design.weight) for side in (True, False))
        return replace(self, after=best), replace(self, after=worst)

    @cached_property
    def rows(self) -> Floats:
        """For each case, the old judge's `kappa_rows` and then the new one's."""
        left = self.labels.expect(self.distance.left)
        return _both(left, *(s.expect(self.distance.right) for s in (self.before, self.after)))

    @cached_property
    def kappas(self) -> tuple[float, float] | None:
        """The old judge's and the new one's. None where the labels are all of one class."""
        if not varies(self.labels, self.distance):
            return None
        sums = self.design.weights(self.labels.size) @ self.rows
        was, now = kappa_of_sums(sums.reshape(2, -1)).tolist()
        return was, now

    @cached_property
    def drop(self) -> Drop | None:
        """None where the labels are all of one class. Every case must have both verdicts."""
        if not varies(self.labels, self.distance):
            return None
        return _stratified(self) if self.by_verdicts else _resampled(self)

    def recall_losses(self) -> Floats:
        """On a binary scale, each case's part in the fall of the failing label's recall."""
        failed = (1 - self.labels.mean()) * self.design.weights(self.labels.size)
        return failed * (self.after.mean() - self.before.mean()) / float(failed.sum())


def sign_test(losses: Floats, cluster: Ints | None = None) -> float:
    """The one-sided p-value of a net loss. With equal losses and gains it is McNemar's exact test.

    Where they differ in size, a case counts by its size over that of a typical one.
    """
    from scipy.special import betainc

    losses = (losses if cluster is None else totals(cluster, losses, 0)).round(12)
    if not (losses > 0).any():
        return 1.0
    counts = losses * np.abs(losses).sum() / (losses @ losses)
    return float(betainc(counts[counts > 0].sum(), 1 - counts[counts < 0].sum(), 0.5))


def gap_of_sums(sums: Floats) -> Floats:
    """The drop, from sums of `Sides.rows` along the last axis."""
    before, after = np.split(sums, 2, axis=-1)
    return kappa_of_sums(before) - kappa_of_sums(after)


def _resampled(sides: Sides) -> Drop:
    """Against the upper bound stands one pseudo-case that got worse, and against the lower, one
    that got better. So a few cases can neither show a drop nor rule one out.

    On an ordered scale it errs by much sooner than by little: rare gross errors are what a small
    sample misses.
    """
    # Sorted by content, so that the order of the cases cannot change the draws.
    key = (sides.rows @ np.sqrt(np.arange(2, sides.rows.shape[1] + 2) * np.pi) ** 3).round(9)
    _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
    units = Units.of(sides.rows[first], pattern, *sides.design, tail=TAIL)
    distance, gaps = sides.distance, sides.distance.matrix()
    label, wrong = (distance.levels[side] for side in np.nonzero(gaps))
    left, hit, miss = distance.left(label), distance.right(label), distance.right(wrong)
    ways = _both(left, miss, hit), _both(left, hit, miss)
    found = estimate(units, gap_of_sums, *ways, odds=gaps[gaps != 0])
    return Drop(found.value or 0.0, found.low or 0.0, found.high or 0.0)


def _stratified(sides: Sides) -> Drop:
    """Within a stratum the verdicts are known, and only its labels and its share are in doubt.

    Its one pseudo-case keeps those verdicts, so judges that agree there cannot be made to differ.
    """
    rng, distance, (cluster, _, stratum) = np.random.default_rng(0), sides.distance, sides.design
    size, labels = sides.labels.size, distance.left(distance.levels)
    weight, cluster = sides.design.weights(size), np.arange(size) if cluster is None else cluster
    _, first, cluster = np.unique(cluster, return_index=True, return_inverse=True)
    cluster = first.argsort().argsort()[cluster]  # numbered as they come
    pulls = rng.standard_exponential((DRAWS, cluster.max() + 1))
    sums = np.zeros((DRAWS, sides.rows.shape[1]))
    for name in np.unique(np.asarray(stratum)):
        inside = np.flatnonzero(stratum == name)
        halves = np.split(sides.rows[inside].mean(axis=0), 2)
        verdicts = (np.tile(half[2 + labels.shape[1] :], (len(labels), 1)) for half in halves)
        prior = rng.standard_gamma(1 / len(labels), (DRAWS, len(labels)))
        drawn = pulls[:, cluster[inside]] @ sides.rows[inside] + prior @ _both(labels, *verdicts)
        sums += drawn / drawn[:, :1] * rng.standard_gamma(weight[inside].sum(), (DRAWS, 1))
    value = float(gap_of_sums(weight @ sides.rows))
    tail = cluster_tail(np.bincount(cluster), SWAP_TAIL)
    low, middle, high = np.quantile(gap_of_sums(sums), [tail, 0.5, 1 - tail]).tolist()
    # The pseudo-cases pull the draws aside, most in strata of few labels. That narrows no side.
    return Drop(value, low - max(middle - value, 0), high + max(value - middle, 0))


def _both(left: Floats, before: Floats, after: Floats) -> Floats:
    return np.hstack([factor_rows(left, before), factor_rows(left, after)])
