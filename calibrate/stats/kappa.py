"""The headline kappa: one random call against one random annotator, every case weighing the same.

With one call and one annotator it is Cohen's kappa (1960), or his weighted kappa (1968).
"""

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.distance import Distance
from calibrate.stats.interval import Estimate, Units, estimate
from calibrate.stats.shares import Paired, Shares


def kappa(paired: Paired, distance: Distance, cluster: Ints | None = None) -> Estimate:
    """Kappa of the second rater against the first, with its interval.

    It is undefined where the first rater, the reference, used one class only: that is missing
    evidence. A second rater who never varies scores 0, which is a real failure.
    """
    if not varies(paired.first, distance):
        return Estimate()
    return _estimate(kappa_rows(paired, distance), paired, distance, cluster)


def kappa_value(paired: Paired, distance: Distance) -> float | None:
    """`kappa` without its interval."""
    if not varies(paired.first, distance):
        return None
    return float(kappa_of_sums(paired.counts @ kappa_rows(paired, distance)))


def kappa_within(ratings: Shares, distance: Distance, cluster: Ints | None = None) -> Estimate:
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
    return _estimate(rows, paired, distance, None if cluster is None else cluster[shared])


def extreme_fill(reference: Shares, judge: Shares, distance: Distance, best: bool) -> Shares:
    """`judge`, with the cases that it did not answer filled in to give the best or worst kappa."""
    missing = np.flatnonzero(judge.counts == 0)
    if not len(missing):
        return judge
    left = reference.expect(distance.left)
    options = distance.right(distance.levels)
    observed, chance = left[missing] @ options.T, options @ left.mean(axis=0)
    right = judge.expect(distance.right)
    observed_rest, chance_rest = (left * right).sum(), right.sum(axis=0) @ left.mean(axis=0)
    # 1 - kappa is a ratio of sums, so choosing at the last ratio converges (Dinkelbach 1967).
    ratio = 1.0
    for _ in range(50):
        gain = ratio * chance - observed
        choice = gain.argmax(axis=1) if best else gain.argmin(axis=1)
        chosen = observed[np.arange(len(missing)), choice].sum()
        previous, ratio = ratio, (observed_rest + chosen) / (chance_rest + chance[choice].sum())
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


def _estimate(rows: Floats, paired: Paired, distance: Distance, cluster: Ints | None) -> Estimate:
    return estimate(Units.of(rows, paired.pattern, cluster), kappa_of_sums, *pseudo_cases(distance))
