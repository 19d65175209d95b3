"""Statistics of a confusion table that has the reference in rows and the judge in columns.

`recall` is TPR for the passes, and TNR for the fails.
"""

from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats, Mask
from calibrate.stats.interval import Design, Estimate, Units, estimate
from calibrate.stats.shares import Paired, at_level


@dataclass(frozen=True)
class ClassScores:
    """How well the judge finds one class. `support` is the class's number of cases."""

    support: float
    precision: float | None
    recall: float | None
    f1: float | None


def class_scores(table: Floats) -> list[ClassScores]:
    """Precision, recall and F1 for each level of the table."""

    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    columns = (table.diagonal().tolist(), table.sum(axis=1).tolist(), table.sum(axis=0).tolist())
    return [
        ClassScores(real, ratio(hit, said), ratio(hit, real), ratio(2 * hit, real + said))
        for hit, real, said in zip(*columns, strict=True)
    ]


def cohen_kappa(table: Floats, disagreement: Floats | None = None) -> tuple[float, float] | None:
    """Kappa under any disagreement weights, and its large-sample standard error.

    The error is that of Fleiss, Cohen and Everitt (1969). It is for comparing with published
    figures: an interval built from it covers as little as 12% on small, lopsided samples.
    """
    cases = table.sum()
    if not cases:
        return None
    d = 1 - np.eye(len(table)) if disagreement is None else disagreement
    p = table / cases
    by_row, by_column = d @ p.sum(axis=0), p.sum(axis=1) @ d
    chance = p.sum(axis=1) @ by_row
    if not chance:
        return None
    ratio = (p * d).sum() / chance
    influence = (ratio * (by_row[:, None] + by_column) - d) / chance
    variance = (p * influence**2).sum() - (p * influence).sum() ** 2
    return float(1 - ratio), float(np.sqrt(max(variance, 0) / cases))


# The columns count cases, those labelled with the class, those found, and those given it.
_MISSED, _FOUND = np.array([[1.0, 1.0, 0.0, 0.0]]), np.ones((1, 4))


def recall(paired: Paired, level: float, design: Design) -> Estimate:
    """The share of the first rater's `level` that the second also gives it.

    With one rating a side and independent cases, the interval is Clopper-Pearson's.
    """
    real = paired.expect(lambda a, _: at_level(a, level))
    said = paired.expect(lambda _, b: at_level(b, level))
    if not real.any():
        return Estimate()
    rows = np.column_stack([np.ones(len(real)), real, real * said, said])
    # Sorted by content, so that the order of the cases cannot change the draws.
    distinct, merged = np.unique(rows.round(12), axis=0, return_inverse=True)
    units = Units.of(distinct, merged.ravel()[paired.pattern], *design)
    return estimate(units, lambda sums: sums[..., 2] / sums[..., 1], _MISSED, _FOUND, _possible)


def _possible(cells: Floats, stratum: Floats) -> Mask:
    """A stratum that was drawn by verdict can hold no case of a verdict that it never shows."""
    given = cells[:, 3] > 0
    possible: Mask = np.where(given, stratum[3] > 1e-9, stratum[3] < stratum[0] - 1e-9)
    return possible
