"""Where labels tell most about the drop between two judges, and how many it will take."""

import math
from typing import NamedTuple

import numpy as np

from calibrate.core.column import Floats, Ints, Mask
from calibrate.stats.drop import Sides
from calibrate.stats.kappa import Distance
from calibrate.stats.regression import Influence
from calibrate.stats.shares import expand, totals

CONCORDANT_SHARE = 0.1
"""The least share of a swap's labels for cases on which the judges agree. They show how common
each label is."""
FEWEST_LABELS = 30
_FINEST_MARGIN = 0.025
_STRAY_A_LEVEL = 0.1
_ENOUGH_CASES = 5000
_Z = 1.645
"""With this many standard errors inside the margin, about 19 swaps in 20 get a verdict."""


class Need(NamedTuple):
    """What would settle a swap: so many labels from `sample --swap`, from a pool this large."""

    labels: int
    pool: int


def influences(left: Floats, before: Floats, after: Floats, weight: Floats) -> Floats:
    """What each case adds to the drop, to first order, from its factors of a `Distance`."""
    weight = weight / weight.sum()

    def on_kappa(right: Floats) -> Floats:
        people, judge, missed = weight @ left, weight @ right, (left * right).sum(axis=1)
        chance = people @ judge
        ratio = weight @ missed / chance
        gain: Floats = (ratio * (left @ judge + right @ people - chance) - missed) / chance
        return gain

    return on_kappa(before) - on_kappa(after)


def label_shares(
    before: Floats, after: Floats, stratum: Ints, distance: Distance, concordant: float
) -> Floats:
    """Each stratum's share of the labels: its size times the spread of its cases' influence.

    That is Neyman's allocation (1934). No label is known yet, so one is taken to be either verdict,
    or now and then any level. Strata where the judges agree get at least `concordant` in all.
    """
    kinds, count = np.unique(np.column_stack([before, after, stratum]), axis=0, return_counts=True)
    verdicts, stratum, weight = kinds.T[:2], kinds[:, 2].astype(np.intp), count / count.sum()
    near = (1 - np.abs(verdicts[..., None] - distance.levels)).clip(0).mean(axis=0)
    levels = distance.left(distance.levels)
    stray = min(_STRAY_A_LEVEL * len(levels), 0.5)
    chances = (1 - stray) * near + stray / len(levels)
    left, (old, new) = chances @ levels, map(distance.right, verdicts)
    # Kappa is symmetric, so with the sides exchanged this is the slope on a case's label.
    slope = Influence.of(old, left, weight).slope - Influence.of(new, left, weight).slope
    by_label = slope @ levels.T / weight[:, None]
    mean, sizes = influences(left, old, new, weight), totals(stratum, weight, 0)
    between = (mean - (totals(stratum, weight * mean, 0) / sizes)[stratum]) ** 2
    within = (chances * (by_label - (chances * by_label).sum(axis=1)[:, None]) ** 2).sum(axis=1)
    spread = np.sqrt(sizes * totals(stratum, weight * (between + within), 0))
    agree: Mask = totals(stratum, verdicts[0] != verdicts[1], 0) == 0
    if spread[agree].sum() >= concordant * spread.sum() and not agree.all():
        return _scaled(spread, 1)
    return _scaled(np.sqrt(sizes) * agree, concordant) + _scaled(spread * ~agree, 1 - concordant)


def labels_needed(sides: Sides, max_drop: float, rule_out: float) -> Need:
    """Roughly what brings the drop's bounds so near to it that the rule gives a verdict."""
    if (drop := sides.drop) is None:
        return Need(FEWEST_LABELS, 100)
    # A drop that looks large is likely to be shown with less.
    margin = max(min(max_drop, rule_out - max_drop), drop.value / 2, _FINEST_MARGIN)
    size, times = sides.labels.size, ((drop.high - drop.low) / 2 / margin) ** 2
    if sides.by_verdicts:
        total = max(size * times, size + FEWEST_LABELS)
        pool = sides.design.weights(size).sum() * total / size
        return Need(_rounded_up(total - size, 10), _rounded_up(pool, 100))
    chosen, uniform = (spread * (_Z / margin) ** 2 for spread in _variances(sides))
    labels = _rounded_up(max(chosen / (1 - CONCORDANT_SHARE), FEWEST_LABELS), 10)
    return Need(labels, _rounded_up(max(uniform, size * times, labels), 100))


def _variances(sides: Sides) -> tuple[float, float]:
    """Of the drop by one label with one call of each judge: a chosen label, and a random one."""
    sides = sides.take(np.arange(0, sides.labels.size, 1 + sides.labels.size // _ENOUGH_CASES))
    old, new, distance = sides.before.merged(), sides.after.merged(), sides.distance
    first, second = expand((np.cumsum(new.counts) - new.counts)[old.case], new.counts[old.case])
    case, before, after = old.case[first], old.value[first], new.value[second]
    weight = sides.design.weights(old.size)[case] * old.share[first] * new.share[second]
    left = sides.labels.expect(distance.left)[case]
    pulls = influences(left, distance.right(before), distance.right(after), weight)
    differ, weight = (before != after).astype(np.intp), weight / weight.sum()
    squares = totals(differ, weight * pulls**2, 0)
    return float(np.sqrt(totals(differ, weight, 0) * squares).sum() ** 2), float(squares.sum())


def _scaled(parts: Floats, total: float) -> Floats:
    return parts * total / (float(parts.sum()) or 1.0)


def _rounded_up(number: float, step: int) -> int:
    return math.ceil(number / step) * step
