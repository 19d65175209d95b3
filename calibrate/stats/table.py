"""Statistics of a confusion table that has the reference in rows and the judge in columns."""

from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats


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
