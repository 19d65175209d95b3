"""The 95% interval: a Bayesian bootstrap with one pseudo-case set against each bound.

The lower bound adds one disagreeing case and the upper bound one agreeing case, as
Clopper-Pearson does for a proportion, so perfect agreement on few cases is not reported as
certainty. `benchmarks/coverage.py` measures its coverage.

A difference between groups of cases is an `Effect`, whose interval comes from least squares.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calibrate.core.column import Floats, Ints, Mask
from calibrate.stats.shares import totals

DRAWS = 4000
TAIL = 0.025
FEW_CLUSTERS = 20
MANY_UNITS = 2000
_MOST_PSEUDO_CELLS = 128
_MOST_STRATA = 20
LEVEL = 0.05


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. All three are None where the statistic is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def __format__(self, spec: str) -> str:
        if self.value is None:
            return "undefined"
        spec = spec or "z.2f"
        bounds = "" if self.low is None else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.value:{spec}}{bounds}"

    def __str__(self) -> str:
        return format(self)


class Design(NamedTuple):
    """How the cases were drawn: each one's cluster, sampling weight and stratum, where any."""

    cluster: Ints | None = None
    weight: Floats | None = None
    stratum: Ints | None = None

    def take(self, cases: Ints | Mask) -> "Design":
        cluster, weight, stratum = self
        return Design(
            None if cluster is None else cluster[cases],
            None if weight is None else weight[cases],
            None if stratum is None else stratum[cases],
        )

    def weights(self, cases: int) -> Floats:
        return np.ones(cases) if self.weight is None else self.weight


@dataclass(frozen=True, eq=False)
class Units:
    """What is resampled: `counts[u]` independent copies of `rows[u]`, whose sums are taken."""

    rows: Floats
    counts: Floats
    tail: float = TAIL
    pseudo_weight: float = 1.0
    strata: Floats | None = None
    """In a weighted sample, each stratum's total weight. A row then has a block for each."""

    @classmethod
    def of(
        cls,
        rows: Floats,
        pattern: Ints,
        cluster: Ints | None,
        weight: Floats | None = None,
        stratum: Ints | None = None,
        tail: float = TAIL,
    ) -> "Units":
        """Case `i` has `rows[pattern[i]]`. Cases of one cluster are resampled together.

        With weights, the first column of `rows` must count the cases.
        """
        if weight is not None:
            return cls._weighted(rows, pattern, Design(cluster, weight, stratum), tail)
        sizes = np.zeros(0, np.intp) if cluster is None else np.bincount(cluster)
        if cluster is None or sizes.max() == 1:
            return cls(rows, np.bincount(pattern, minlength=len(rows)).astype(np.float64), tail)
        sums = np.column_stack([totals(cluster, column[pattern], len(sizes)) for column in rows.T])
        sums, sizes = sums[sizes > 0], sizes[sizes > 0]
        # Sorted by content, so that the order of the cases cannot change the draws.
        _, first, counts = np.unique(sums.round(9), axis=0, return_index=True, return_counts=True)
        pseudo = math.sqrt(sizes.mean()) if len(sizes) < FEW_CLUSTERS else 1.0
        return cls(sums[first], counts.astype(np.float64), cluster_tail(sizes, tail), pseudo)

    @classmethod
    def _weighted(cls, rows: Floats, pattern: Ints, design: Design, tail: float) -> "Units":
        cluster, weight, stratum = design.cluster, design.weights(len(pattern)), design.stratum
        whole = np.zeros_like(pattern)
        block = whole if stratum is None else np.unique(stratum, return_inverse=True)[1]
        block = block if block.max() < _MOST_STRATA else whole
        strata = np.bincount(block, weight)
        # Scaled so that a pseudo-case weighs as much as a typical case of its stratum.
        relative = weight * (strata / np.bincount(block, weight**2))[block]
        kinds = np.column_stack([pattern, block, relative.round(9)])
        _, first, kind = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
        wide = np.zeros((len(first), len(strata), rows.shape[1]))
        wide[np.arange(len(first)), block[first]] = rows[pattern[first]] * relative[first, None]
        units = cls.of(wide.reshape(len(first), -1), kind.ravel(), cluster, tail=tail)
        if len(units.rows) > MANY_UNITS and len(strata) > 1:  # a small stratum's sum is not normal
            return cls._weighted(rows, pattern, Design(cluster, weight), tail)
        return replace(units, strata=totals(block, weight * rows[pattern, 0], len(strata)))

    def pooled(self, sums: Floats) -> Floats:
        """Sums over all the strata, each being held to its own weight."""
        if self.strata is None:
            return sums
        blocks = sums.reshape(*sums.shape[:-1], len(self.strata), -1)
        pooled: Floats = self.strata @ (blocks / blocks[..., :1])
        return pooled

    def draw(self, rng: np.random.Generator) -> Floats:
        """Sums of the rows under Gamma weights, a draw in each row."""
        if len(self.rows) <= MANY_UNITS:
            return rng.standard_gamma(self.counts, (DRAWS, len(self.counts))) @ self.rows
        # So many independent terms sum to a normal with the same mean and covariance.
        spread, axes = np.linalg.eigh((self.rows.T * self.counts) @ self.rows)
        root = (axes * np.sqrt(spread.clip(0))) @ axes.T
        sums: Floats = self.counts @ self.rows + rng.standard_normal((DRAWS, len(root))) @ root
        return sums


def estimate(
    units: Units,
    statistic: Callable[[Floats], Floats],
    worse: Floats,
    better: Floats,
    possible: Callable[[Floats, Floats], Mask] | None = None,
    odds: Floats | None = None,
) -> Estimate:
    """A statistic of the rows' sums, with its interval.

    `worse` and `better` are the rows that a disagreeing and an agreeing case could have. The
    seed is fixed, so the same data always give the same bounds. Each stratum gets a pseudo-case
    of its own, from those cells that are `possible(cells, the stratum's sums)`. It is spread
    over the cells evenly, or by their `odds`.
    """
    rng = np.random.default_rng(0)
    total = units.counts @ units.rows
    value = float(statistic(units.pooled(total)))
    blocks = total.reshape(-1, worse.shape[1])
    sums = units.draw(rng)

    def bound(cells: Floats, quantile: float) -> float:
        spread = np.ones(len(cells)) if odds is None else odds
        if len(cells) > _MOST_PSEUDO_CELLS:
            some = rng.choice(len(cells), _MOST_PSEUDO_CELLS, replace=False)
            cells, spread = cells[some], spread[some]
        shape = np.tile(spread / spread.sum(), (len(blocks), 1))
        if possible is not None and len(blocks) > 1:
            shape *= [possible(cells, block) for block in blocks]
        pseudo = rng.standard_gamma(shape.ravel(), (DRAWS, shape.size)).reshape(-1, len(cells))
        drawn = sums + units.pseudo_weight * (pseudo @ cells).reshape(DRAWS, -1)
        return float(np.quantile(statistic(units.pooled(drawn)), quantile))

    low, high = bound(worse, units.tail), bound(better, 1 - units.tail)
    return Estimate(value, min(value, low), max(value, high))


def proportion(
    shares: Floats,
    pattern: Ints,
    cluster: Ints | None = None,
    weight: Floats | None = None,
    stratum: Ints | None = None,
) -> Estimate:
    """The mean over cases of `shares[pattern]`. For zeros and ones it is Clopper-Pearson's."""
    if not len(pattern):
        return Estimate()
    distinct, merged = np.unique(shares.round(15), return_inverse=True)
    rows = np.column_stack([np.ones_like(distinct), distinct])
    units = Units.of(rows, merged[pattern], cluster, weight, stratum)
    return estimate(
        units, lambda sums: sums[..., 1] / sums[..., 0], np.array([[1.0, 0.0]]), np.ones((1, 2))
    )


def cluster_tail(sizes: Ints, tail: float) -> float:
    """The tail that widens a bootstrap over few clusters to a t interval."""
    from scipy.special import ndtr, stdtrit

    effective = max(2.0, float(sizes.sum()) ** 2 / float(sizes @ sizes))
    inflation = math.sqrt((effective + 1) / (effective - 1))
    return float(ndtr(inflation * stdtrit(effective - 1, tail)))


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
