"""How well a judge's scores track human ratings. SciPy and scikit-learn load only when needed."""

from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats


@dataclass(frozen=True)
class Association:
    """Correlations (Kendall's is tau-b) and errors between two series of numbers."""

    pearson: float | None
    spearman: float | None
    kendall: float | None
    mae: float
    bias: float
    """How far the judge lies above the reference, on average."""


def association(reference: Floats, judge: Floats) -> Association:
    """Compare two non-empty series. A correlation is undefined where either is constant."""
    # Means that are equal must tie, whatever order they were summed in.
    x, y = reference.round(10), judge.round(10)
    errors = float(np.abs(y - x).mean()), float((y - x).mean())
    if not (np.ptp(x) and np.ptp(y)):
        return Association(None, None, None, *errors)
    from scipy import stats

    pearson = float(np.corrcoef(x, y)[0, 1])
    spearman, kendall = stats.spearmanr(x, y).statistic, stats.kendalltau(x, y).statistic
    return Association(pearson, float(spearman), float(kendall), *errors)


def auc(passing: Floats, scores: Floats, weights: Floats) -> float | None:
    """The chance that a score on a passing case exceeds one on a failing case.

    `passing[r]` is the share of people who passed the case that got `scores[r]`.
    """
    good, bad = weights * passing, weights * (1 - passing)
    if good.sum() < 1e-9 or bad.sum() < 1e-9:
        return None
    from sklearn.metrics import roc_auc_score

    truth, weight = np.repeat([1, 0], len(scores)), np.concatenate([good, bad.clip(0)])
    return float(roc_auc_score(truth, np.tile(scores, 2), sample_weight=weight))
