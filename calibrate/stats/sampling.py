"""A labelled sample: how many labels to take, and the true pass rate that they show."""

from dataclasses import replace

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.interval import Design, Estimate, Units
from calibrate.stats.kappa import Distance, kappa_of_units

LEAST = 2
MOST_TIMES = 100
LEAN = 0.75


def allocate(shares: Floats, available: Ints, labels: int) -> Ints:
    """Labels in proportion to the square root of each stratum's share."""
    return apportion(np.sqrt(shares), available, labels)


def apportion(wanted: Floats, available: Ints, labels: int) -> Ints:
    """Labels in proportion to what is `wanted` of each stratum, and at least two each.

    What a small stratum cannot supply goes to the others.
    """
    taken = np.minimum(available, LEAST)
    for _ in range(min(labels, int(available.sum())) - int(taken.sum())):
        taken[np.where(taken < available, wanted / (taken + 0.5), -1).argmax()] += 1
    return taken


def times_to_settle(units: Units, distance: Distance, floor: float) -> float | None:
    """How many times the present cases it takes for kappa's interval to lie on one side of `floor`.

    It supposes that the new cases turn out like these. None beyond `MOST_TIMES`.
    """

    def settled(times: float) -> bool:
        kappa = kappa_of_units(replace(units, counts=units.counts * times), distance)
        return not (kappa.low or 0) < floor <= (kappa.high or 0)

    low, high = 1.0, float(MOST_TIMES)
    if settled(low):
        return low
    if not settled(high):
        return None
    while high > low * 1.02:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if settled(middle) else (middle, high)
    return high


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
    units = units_of(labelled * weight[:, None], design.cluster)
    verdicts = units_of(np.column_stack([traffic, 1 - traffic]), cluster).draw(rng).clip(0)
    verdicts += rng.standard_gamma(0.5, verdicts.shape)
    tables, rates = units.draw(rng).clip(0), verdicts[:, 0] / verdicts.sum(axis=1)
    lowering = np.array([1, 0, 1, 0] if by_label else [0, 0, 1, 1])

    def bound(against: Ints, quantile: float) -> float:
        prior = rng.standard_gamma(np.where(against, LEAN, 1 - LEAN), tables.shape)
        drawn = formula(tables + prior * typical * units.pseudo_weight, rates)
        return float(np.nanquantile(drawn, quantile))

    low, high = bound(lowering, units.tail), bound(1 - lowering, 1 - units.tail)
    return Estimate(value, min(value, low), max(value, high))


def units_of(rows: Floats, cluster: Ints | None) -> Units:
    """A row for each case, of which equal ones are resampled as one."""
    key = rows @ np.pi ** np.arange(rows.shape[1])
    _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
    return Units.of(rows[first], pattern, cluster)
