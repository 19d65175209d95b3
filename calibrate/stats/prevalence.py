"""Estimates the true pass rate from a judge's verdicts, correcting for its errors."""

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.interval import Design, Estimate, Units

LEAN = 0.75


def post_stratified(table: Floats, rate: Floats) -> Floats:
    """People's pass rate among the judge's passes and among its fails, mixed at `rate`.

    The last axis of `table` is: both pass, only people pass, only the judge passes, neither does.
    """
    both, people, judge, neither = np.moveaxis(table, -1, 0)
    mixed: Floats = rate * both / (both + judge) + (1 - rate) * people / (people + neither)
    return mixed


def rogan_gladen(table: Floats, rate: Floats) -> Floats:
    """Rogan and Gladen's (1978) correction. NaN where the judge is no better than chance."""
    both, people, judge, neither = np.moveaxis(table, -1, 0)
    sensitivity, specificity = both / (both + people), neither / (neither + judge)
    skill = sensitivity + specificity - 1
    corrected: Floats = (rate + specificity - 1) / np.where(skill > 1e-12, skill, np.nan)
    return corrected.clip(0, 1)


def cells(people: Floats, judge: Floats) -> Floats:
    """For each case, its share of each cell of the table, from the two shares of passes."""
    return np.column_stack([a * b for a in (people, 1 - people) for b in (judge, 1 - judge)])


def corrected_rate(
    labelled: Floats, design: Design, traffic: Floats, cluster: Ints | None, *, by_label: bool
) -> Estimate:
    """The pass rate of the traffic, from `cells` and each unlabelled case's share of passes.

    Every proportion is drawn with a prior of one case. Jeffreys would split it evenly, which
    covers as little as 88% where a class of 50 shows no mistake, so it leans against each bound.
    """
    rng, formula = np.random.default_rng(0), rogan_gladen if by_label else post_stratified
    weight = design.weights(len(labelled))
    value = float(formula(weight @ labelled, np.array(traffic.mean())))
    # The prior counts as much as a typical case of those that share the judge's verdict.
    by_verdict = labelled[:, :2] + labelled[:, 2:]
    typical = np.tile(weight**2 @ by_verdict / (weight @ by_verdict), 2)
    units = _units(labelled * weight[:, None], design.cluster)
    verdicts = _units(np.column_stack([traffic, 1 - traffic]), cluster).draw(rng).clip(0)
    verdicts += rng.standard_gamma(0.5, verdicts.shape)
    tables, rates = units.draw(rng).clip(0), verdicts[:, 0] / verdicts.sum(axis=1)
    lowering = np.array([1, 0, 1, 0] if by_label else [0, 0, 1, 1])

    def bound(against: Ints, quantile: float) -> float:
        prior = rng.standard_gamma(np.where(against, LEAN, 1 - LEAN), tables.shape)
        drawn = formula(tables + prior * typical * units.pseudo_weight, rates)
        return float(np.nanquantile(drawn, quantile))

    low, high = bound(lowering, units.tail), bound(1 - lowering, 1 - units.tail)
    return Estimate(value, min(value, low), max(value, high))


def _units(rows: Floats, cluster: Ints | None) -> Units:
    key = rows @ np.pi ** np.arange(rows.shape[1])
    _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
    return Units.of(rows[first], pattern, cluster)
