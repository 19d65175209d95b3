"""The headline kappa: one random call against one random annotator, every case weighing the same.

With one call and one annotator it is Cohen's kappa (1960), or his weighted kappa (1968).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats, Ints, Mask
from calibrate.stats.interval import Design, Estimate, Units, estimate
from calibrate.stats.shares import Paired, Shares, nearest_level, neighbours, same_level


@dataclass(frozen=True, eq=False)
class Distance:
    """A disagreement `between(a, b)`, from 0 to 1, on the declared `levels`.

    It also comes in factors, `between(a, b) == left(a) @ right(b)`. Chance disagreement is then
    the product of two means, whatever the number of distinct values.
    """

    levels: Floats
    between: Callable[[Floats, Floats], Floats]
    left: Callable[[Floats], Floats]
    right: Callable[[Floats], Floats]

    @classmethod
    def unweighted(cls, levels: Floats) -> "Distance":
        """1 for any two different levels. A value between levels is rounded first."""

        def between(a: Floats, b: Floats) -> Floats:
            return np.not_equal(nearest_level(a), nearest_level(b)).astype(np.float64)

        def right(b: Floats) -> Floats:
            return between(b[:, None], levels)

        return cls(levels, between, lambda a: 1 - right(a), right)

    @classmethod
    def unweighted_with_halves(cls, levels: Floats) -> "Distance":
        """The same for ratings, of which a half counts half for the level on each side."""
        whole = cls.unweighted(levels)
        return cls(
            levels,
            lambda a, b: 1 - same_level(a, b),
            lambda a: np.hstack(list(map(whole.left, neighbours(a)))) / 2,
            lambda b: np.hstack(list(map(whole.right, neighbours(b)))),
        )

    @classmethod
    def linear(cls, levels: Floats, knots: Floats) -> "Distance":
        """The gap as a share of the scale. `knots` are the values that the first rater uses."""

        def between(a: Floats, b: Floats) -> Floats:
            return np.abs(a - b) / float(np.ptp(levels))

        knots = np.union1d(levels, knots)
        return cls(
            levels,
            between,
            lambda a: np.equal(a[:, None], knots).astype(np.float64),
            lambda b: between(b[:, None], knots),
        )

    @classmethod
    def quadratic(cls, levels: Floats) -> "Distance":
        """The square of the gap as a share of the scale."""
        low, span = float(levels[0]), float(np.ptp(levels))

        def powers(values: Floats) -> Floats:
            share = (values - low) / span
            return np.column_stack([np.ones_like(share), share, share**2])

        return cls(
            levels,
            lambda a, b: ((a - b) / span) ** 2,
            powers,
            lambda b: powers(b)[:, ::-1] * np.array([1.0, -2.0, 1.0]),
        )

    def matrix(self) -> Floats:
        """The disagreement between every two levels."""
        return self.between(self.levels[:, None], self.levels)


def kappa(
    paired: Paired, distance: Distance, cluster: Ints | None = None, stratum: Ints | None = None
) -> Estimate:
    """Kappa of the second rater against the first, with its interval.

    It is undefined where the first rater, the reference, used one class only: that is missing
    evidence. A second rater who never varies scores 0, which is a real failure.
    """
    if not varies(paired.first, distance):
        return Estimate()
    units = Units.of(kappa_rows(paired, distance), paired.pattern, cluster, paired.weight, stratum)
    return kappa_of_units(units, distance)


def kappa_of_units(units: Units, distance: Distance) -> Estimate:
    """Kappa with its interval, from units of `kappa_rows`."""

    def possible(cells: Floats, sums: Floats) -> Mask:
        """Where a stratum holds one verdict alone, no case of it can have another."""
        verdict = slice(len(sums) // 2 + 1, None)
        same: Mask = np.isclose(cells[:, verdict], sums[verdict] / sums[0]).all(axis=1)
        return same | ~same.any()

    return estimate(units, kappa_of_sums, *pseudo_cases(distance), possible)


def kappa_gap(units: Units, distance: Distance) -> Estimate:
    """One kappa less another, from units that hold the `kappa_rows` of both side by side.

    Against each bound stands a pseudo-case that only one of the two raters gets right.
    """

    def gap(sums: Floats) -> Floats:
        one, other = np.split(sums, 2, axis=-1)
        return kappa_of_sums(one) - kappa_of_sums(other)

    label, wrong = (distance.levels[side] for side in np.nonzero(distance.matrix()))
    hit, miss = (factor_rows(distance.left(label), distance.right(v)) for v in (label, wrong))
    return estimate(units, gap, np.hstack([miss, hit]), np.hstack([hit, miss]))


def kappa_value(paired: Paired, distance: Distance) -> float | None:
    """`kappa` without its interval."""
    if not varies(paired.first, distance):
        return None
    return float(kappa_of_sums(paired.counts @ kappa_rows(paired, distance)))


def kappa_within(
    ratings: Shares, distance: Distance, cluster: Ints | None = None, weight: Floats | None = None
) -> Estimate:
    """Kappa between one random rating and another of the same case, where there is another.

    With equal numbers of raters and no weights, this is Fleiss' kappa (1971). Every rating
    weighs the same, as in Krippendorff's alpha. Weighing cases instead would flatter a team
    that calls in a third annotator only when two disagree.
    """
    shared = np.flatnonzero(ratings.counts > 1)
    ratings = ratings.take(shared)
    if not varies(ratings, distance):
        return Estimate()
    paired = Paired.of(ratings, ratings)
    rows = kappa_rows(paired, distance)
    raters = paired.first.counts
    rows[:, 1] *= raters / (raters - 1)  # leaves out each rating's agreement with itself
    rows *= (raters / ratings.counts.mean())[:, None]
    units = Units.of(rows, paired.pattern, *Design(cluster, weight).take(shared))
    return kappa_of_units(units, distance)


def extreme_fill(
    reference: Shares, judge: Shares, distance: Distance, best: bool, weight: Floats | None = None
) -> Shares:
    """`judge`, with the cases that it did not answer filled in to give the best or worst kappa."""
    missing = np.flatnonzero(judge.counts == 0)
    if not len(missing):
        return judge
    left = reference.expect(distance.left)
    options = distance.right(distance.levels)
    weight = np.ones(judge.size) if weight is None else weight
    typical, lost = weight @ left / weight.sum(), weight[missing]
    observed, chance = left[missing] @ options.T, options @ typical
    right = judge.expect(distance.right) * weight[:, None]
    observed_rest, chance_rest = (left * right).sum(), right.sum(axis=0) @ typical
    # 1 - kappa is a ratio of sums, so choosing at the last ratio converges (Dinkelbach 1967).
    ratio = 1.0
    for _ in range(50):
        gain = ratio * chance - observed
        choice = gain.argmax(axis=1) if best else gain.argmin(axis=1)
        chosen = lost @ observed[np.arange(len(missing)), choice]
        previous, ratio = ratio, (observed_rest + chosen) / (chance_rest + lost @ chance[choice])
        if abs(ratio - previous) < 1e-12:
            break
    return Shares(
        np.concatenate([judge.case, missing]),
        np.concatenate([judge.value, distance.levels[choice]]),
        np.concatenate([judge.share, np.ones(len(missing))]),
        judge.size,
    )


def varies(ratings: Shares, distance: Distance) -> bool:
    """Whether the ratings hold more than one class."""
    return bool(distance.between(ratings.value, ratings.value[:1]).any())


def kappa_rows(paired: Paired, distance: Distance) -> Floats:
    """For each pattern, all that kappa needs: 1, its disagreement, and both raters' factors."""
    return np.column_stack(
        [
            np.ones(len(paired.counts)),
            paired.expect(distance.between),
            paired.first.expect(distance.left),
            paired.second.expect(distance.right),
        ]
    )


def factor_rows(left: Floats, right: Floats) -> Floats:
    """`kappa_rows`, from each case's mean `distance.left` and `distance.right`."""
    return np.column_stack([np.ones(len(left)), (left * right).sum(axis=1), left, right])


def kappa_of_sums(sums: Floats) -> Floats:
    """Kappa from sums of `kappa_rows`, along the last axis."""
    left, right = np.split(sums[..., 2:], 2, axis=-1)
    chance: Floats = np.einsum("...f,...f->...", left, right)
    # Rounding keeps an exact 0 from showing as -2e-16.
    return np.round(1 - sums[..., 0] * sums[..., 1] / chance, 13) + 0.0


def pseudo_cases(distance: Distance) -> tuple[Floats, Floats]:
    """The `kappa_rows` that a disagreeing case could have, and those of an agreeing one."""
    a, b = (grid.ravel() for grid in np.meshgrid(distance.levels, distance.levels))
    gap = distance.between(a, b)
    rows = np.column_stack([np.ones(len(a)), gap, distance.left(a), distance.right(b)])
    return rows[gap > 0], rows[gap == 0]


def kappa_difference(
    reference: Shares, one: Shares, other: Shares, distance: Distance, design: Design
) -> Estimate:
    """`one`'s kappa less `other`'s, on cases that both answered, resampled together."""
    if not varies(reference, distance):
        return Estimate()
    ours, theirs = Paired.of(reference, one), Paired.of(reference, other)
    both, pattern = np.unique(
        ours.pattern * len(theirs.counts) + theirs.pattern, return_inverse=True
    )
    first, second = np.divmod(both, len(theirs.counts))
    rows = np.hstack([kappa_rows(ours, distance)[first], kappa_rows(theirs, distance)[second]])
    return kappa_gap(Units.of(rows, pattern, *design), distance)
