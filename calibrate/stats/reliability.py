"""Coefficients of agreement and association. SciPy and scikit-learn load only when needed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from calibrate.core.column import Floats
from calibrate.stats.kappa import Distance, kappa_within
from calibrate.stats.shares import Paired, Shares, totals

Measurement = Literal["nominal", "ordinal", "interval", "ratio"]


def fleiss_kappa(ratings: Shares, levels: Floats) -> float | None:
    """Fleiss' kappa (1971). Cases may have different numbers of raters."""
    return kappa_within(ratings, Distance.unweighted(levels)).value


def krippendorff_alpha(ratings: Shares, measurement: Measurement) -> float | None:
    """Krippendorff's alpha (2011), over the cases that have two or more ratings."""
    ratings = ratings.take(np.flatnonzero(ratings.counts > 1))
    values, code, counts = np.unique(ratings.value, return_inverse=True, return_counts=True)
    if len(values) < 2:
        return None
    m, n = ratings.counts, len(code)
    # `within` and `across` are mean distances between two ratings drawn with replacement.
    if measurement == "nominal":
        merged = ratings.merged()
        within = 1 - totals(merged.case, merged.share**2, ratings.size)
        across = 1 - ((counts / n) ** 2).sum()
    elif measurement == "ratio":
        paired = Paired.of(ratings, ratings)
        within = paired.expect(_ratio_distance)[paired.pattern]
        across = counts @ _ratio_distance(values[:, None], values) @ counts / n**2
    else:
        # The ordinal metric is the interval metric on mid-ranks.
        x = ratings.value if measurement == "interval" else (np.cumsum(counts) - counts / 2)[code]
        centre = totals(ratings.case, x * ratings.share, ratings.size)
        within = 2 * totals(ratings.case, (x - centre[ratings.case]) ** 2, ratings.size) / m
        across = 2 * x.var()
    return float(1 - (within * m**2 / (m - 1)).sum() / n / (across * n / (n - 1)))


def gwet_ac(ratings: Shares, distance: Distance) -> tuple[float, float] | None:
    """Gwet's AC1 (2008), or AC2 under weights, among a case's raters, and its standard error.

    AC1 gives 0.95 to a judge that passes everything when 95% of cases pass. Never gate on it.
    """
    ratings = ratings.take(np.flatnonzero(ratings.counts)).rounded()
    m, n = ratings.counts, ratings.size
    shared = m > 1
    if n < 2 or not shared.any():
        return None
    paired = Paired.of(ratings, ratings)
    agreement = 1 - paired.expect(distance.between)[paired.pattern] * m / np.maximum(m - 1, 1)
    level = (ratings.value - distance.levels[0]).astype(np.intp)
    prevalence = totals(level, ratings.share, len(distance.levels)) / n
    rarity = totals(ratings.case, ratings.share * (1 - prevalence[level]), n)
    by_case = _chance_factor(distance) * rarity
    chance = by_case.mean()
    terms = shared * (agreement - chance) / (1 - chance) * n / shared.sum()
    value = terms.mean()
    linearised = terms - 2 * (1 - value) * (by_case - chance) / (1 - chance)
    return float(value), float(np.sqrt(linearised.var(ddof=1) / n))


def gwet_ac1(table: Floats) -> float | None:
    """Gwet's AC1 between two raters, from their confusion table."""
    if not table.sum() or len(table) < 2:
        return None
    p = table / table.sum()
    prevalence = (p.sum(axis=0) + p.sum(axis=1)) / 2
    chance = prevalence @ (1 - prevalence) / (len(table) - 1)
    return float((p.trace() - chance) / (1 - chance))


def icc(matrix: Floats) -> float | None:
    """Shrout and Fleiss' (1979) ICC(2,1) of a complete matrix: cases in rows, raters in columns.

    It measures absolute agreement, so it does not forgive a judge that is always a point high.
    """
    n, k = matrix.shape
    if n < 2 or k < 2 or not np.ptp(matrix):
        return None
    centred = matrix - matrix.mean()
    by_case, by_rater = centred.mean(axis=1), centred.mean(axis=0)
    cases = k * (by_case @ by_case) / (n - 1)
    raters = n * (by_rater @ by_rater) / (k - 1)
    error = ((centred - by_case[:, None] - by_rater) ** 2).sum() / ((n - 1) * (k - 1))
    total = cases + (k - 1) * error + k * (raters - error) / n
    return float((cases - error) / total) if total > 1e-12 else None


def _chance_factor(distance: Distance) -> float:
    levels = len(distance.levels)
    return float((1 - distance.matrix()).sum() / (levels * (levels - 1)))


def _ratio_distance(a: Floats, b: Floats) -> Floats:
    return ((a - b) / np.where(a + b == 0, 1, a + b)) ** 2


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
