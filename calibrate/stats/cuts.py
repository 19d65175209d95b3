"""Fits thresholds, pass probabilities and a band for review, and cross-validates the fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.interval import Design, Estimate, Units
from calibrate.stats.kappa import Distance, factor_rows, kappa_gap, kappa_of_units
from calibrate.stats.shares import totals

MOST_BINS = 1000
FOLDS = 10


@dataclass(frozen=True, eq=False)
class Bins:
    """Scores in rising bins. Each distinct score is a bin, up to `MOST_BINS` of them."""

    low: Floats
    high: Floats
    mass: Floats
    sums: Floats
    """In each bin, the weighted sum of whatever people said."""

    @staticmethod
    def assign(scores: Floats) -> tuple[Ints, Floats, Floats]:
        """Each score's bin, and each bin's lowest and highest score."""
        distinct, rank = np.unique(scores.round(9), return_inverse=True)
        step = -(-len(distinct) // MOST_BINS)
        starts = np.arange(0, len(distinct), step)
        return rank // step, distinct[starts], np.maximum.reduceat(distinct, starts)

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    def edge(self, at: int) -> float:
        """A round number that the bins from `at` on reach, and those before do not."""
        if at == 0:
            return float(self.low[0])
        below = float(self.high[at - 1])
        above = float(self.low[at]) if at < len(self.low) else below + 0.02
        middles = (round((below + above) / 2, digits) for digits in range(2, 12))
        return next((m for m in middles if below + 1e-9 < m < above), above)


def by_fold(scores: Floats, weight: Floats, said: Floats, fold: Ints) -> list[Bins]:
    """The bins of the scores outside each fold in turn, and last, those of all the scores."""
    at, low, high = Bins.assign(scores)
    size, count = len(low), int(fold.max()) + 1
    cell, columns = fold * size + at, [weight, *(said.T * weight)]
    sums = np.column_stack([totals(cell, c, count * size) for c in columns])
    found = []
    for left_out in range(count + 1):
        kept = sums.reshape(count, size, -1)[np.arange(count) != left_out].sum(axis=0)
        used = kept[:, 0] > 0
        found.append(Bins(low[used], high[used], kept[used, 0], kept[used, 1:]))
    return found


def best_cuts(bins: Bins, distance: Distance) -> list[float]:
    """The cut points that give the highest kappa, exactly. `bins` sum `distance.left`.

    1 - kappa is a ratio of two sums over the bins. For a trial ratio, the best rising assignment
    of levels is a shortest path; its ratio is the next trial (Dinkelbach 1967).
    """
    observed = bins.sums @ distance.right(distance.levels).T
    chance = np.outer(bins.mass, observed.sum(axis=0) / bins.mass.sum())
    each = np.arange(len(observed))
    ratio, best = 1.0, np.full(len(each), chance[0].argmin())
    while True:
        level = _rising(observed - ratio * chance)
        missed, expected = observed[each, level].sum(), chance[each, level].sum()
        if missed >= (ratio - 1e-9) * expected - 1e-12:
            break
        ratio, best = missed / expected, level
    starts = np.searchsorted(best, np.arange(1, len(distance.levels)))
    return [bins.edge(at) for at in starts.tolist()]


def isotonic(bins: Bins) -> Floats:
    """Each bin's chance of a pass, rising with the score. `bins` sum the passes."""
    from scipy.optimize import isotonic_regression

    return isotonic_regression(bins.sums[:, 0] / bins.mass, weights=bins.mass).x.clip(0, 1)


def logistic(bins: Bins) -> Floats:
    """The same, along an S-curve. A light penalty keeps it finite where the classes separate."""
    from scipy.optimize import minimize
    from scipy.special import expit

    score, passes = bins.middle, bins.sums[:, 0]
    x = np.column_stack([np.ones(len(score)), (score - score.mean()) / (score.std() or 1)])

    def loss(line: Floats) -> tuple[float, Floats]:
        z = x @ line
        value = bins.mass @ np.logaddexp(0, z) - passes @ z + line @ line / 200
        return float(value), x.T @ (bins.mass * expit(z) - passes) + line / 100

    chances: Floats = expit(x @ minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x)
    return chances


def best_band(bins: Bins, reviewed: float) -> tuple[float, float]:
    """The band of at most this share of the scores with the lowest error rate outside it.

    A score below the band fails, and one that reaches its upper end passes.
    """
    mass, passes = (np.append(0, column.cumsum()) for column in (bins.mass, bins.sums[:, 0]))
    fails = mass - passes
    ends = np.searchsorted(mass, mass + (reviewed + 1e-9) * mass[-1], side="right") - 1
    mistakes, decided = passes + fails[-1] - fails[ends], mass + mass[-1] - mass[ends]
    start = int((mistakes / decided).round(9).argmin())
    return bins.edge(start), bins.edge(int(ends[start]))


def _rising(cost: Floats) -> Ints:
    """The cheapest level for each row, given that levels never fall from one row to the next."""
    size, levels = cost.shape
    running = np.vstack([np.zeros(levels), cost.cumsum(axis=0)])
    cheapest, entries = running[:, 0], []  # of the first rows, using the levels so far
    for level in range(1, levels):
        entries.append(cheapest - running[:, level])
        cheapest = running[:, level] + np.minimum.accumulate(entries[-1])
    found, end = np.zeros(size, np.intp), size
    for level in range(levels - 1, 0, -1):
        start = int(entries[level - 1][: end + 1].round(9).argmin())
        found[start:end], end = level, start
    return found


def folds(groups: Sequence[str]) -> Ints:
    """Each case's fold. A group stays together, and the order of the cases does not matter."""
    names, group = np.unique(np.array(groups, object), return_inverse=True)
    fold: Ints = np.random.default_rng(0).permutation(len(names))[group] % FOLDS
    return fold


@dataclass(frozen=True)
class Gain:
    """Kappa before and after a change, on the same cases, and the difference."""

    before: Estimate
    after: Estimate
    difference: Estimate

    @property
    def clear(self) -> bool:
        """Whether the change wins beyond doubt. A rise from below 0 to mere chance is no win."""
        return (self.difference.low or 0) > 0 and (self.after.low or 0) > 0


@dataclass(frozen=True, eq=False)
class KappaScorer:
    """Scores verdicts against people's. A case's verdicts are given as their `distance.right`."""

    left: Floats
    """Each case's mean `distance.left` over its labels."""
    distance: Distance
    design: Design

    def rows(self, right: Floats) -> Floats:
        """Each case's `kappa_rows`."""
        return factor_rows(self.left, right)

    def worst(self) -> Floats:
        """For each case, the verdict that lies furthest from its labels."""
        options = self.distance.right(self.distance.levels)
        furthest: Floats = options[(self.left @ options.T).argmax(axis=1)]
        return furthest

    def kappa(self, right: Floats) -> Estimate:
        return kappa_of_units(self._units(self.rows(right)), self.distance)

    def gain(self, before: Floats, after: Floats) -> Gain:
        """Both kappas, and their difference under a bootstrap that keeps the cases paired."""
        units = self._units(np.hstack([self.rows(after), self.rows(before)]))
        return Gain(self.kappa(before), self.kappa(after), kappa_gap(units, self.distance))

    def _units(self, rows: Floats) -> Units:
        # Sorted by one number a row, which is several times quicker than by the rows themselves.
        key = rows.round(9) @ np.random.default_rng(0).random(rows.shape[1])
        _, first, pattern = np.unique(key.round(11), return_index=True, return_inverse=True)
        return Units.of(rows[first], pattern, *self.design)
