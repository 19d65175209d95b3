"""Post-stratified means of a pool, and the noise in a share."""

import math
from typing import NamedTuple

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.interval import Design, Estimate, Units
from calibrate.stats.sampling import LEAN, LEAST, units_of
from calibrate.stats.shares import totals

Z = 1.96


class Outcomes(NamedTuple):
    """What a label can show, and each outcome's prior in every cell for each of the bounds."""

    values: tuple[float, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]


PASSES = Outcomes((0, 1), (LEAN, 1 - LEAN), (1 - LEAN, LEAN))
CHANGES = Outcomes((-1, 0, 1), (0.25,) * 3, (0.25,) * 3)


def post_stratified_mean(
    cell: Ints,
    cluster: Ints | None,
    labelled: Ints,
    chances: Floats,
    weight: Floats,
    outcomes: Outcomes,
    guess: Floats,
) -> Estimate:
    """The mean outcome of a pool whose unit `i` is in `cell[i]`, such as its pair of verdicts.

    Unit `labelled[j]` has each outcome with `chances[j]`. Each cell's share of the pool and its
    mix of outcomes are drawn by a Bayesian bootstrap. A cell with no label counts as the `guess`
    of its units, and has only the prior to bound it.
    """
    rng, values = np.random.default_rng(0), np.array(outcomes.values, np.float64)
    cell = np.unique(cell, return_inverse=True)[1]
    cells, own = int(cell.max()) + 1, cell[labelled]
    sizes, mass = np.bincount(cell), totals(own, weight, cells)
    seen = totals(own, weight * (chances @ values), cells) / mass.clip(1e-12)
    value = float(sizes @ np.where(mass > 0, seen, totals(cell, guess, cells) / sizes) / len(cell))
    # Scaled so that a cell's labels count as many as equal ones of the same precision.
    relative = weight * (mass / totals(own, weight**2, cells).clip(1e-12))[own]
    rows = np.zeros((len(own), cells, len(values)))
    rows[np.arange(len(own)), own] = chances * relative[:, None]
    units = units_of(rows.reshape(len(own), -1), Design(cluster).take(labelled).cluster)
    mixes = units.draw(rng).clip(0).reshape(-1, cells, len(values))
    shares = Units.of(np.eye(cells), cell, cluster).draw(rng).clip(1e-12)

    def bound(prior: tuple[float, ...], quantile: float) -> float:
        drawn = mixes + units.pseudo_weight * rng.standard_gamma(prior, mixes.shape) + 1e-300
        means = drawn @ values / drawn.sum(axis=2)
        return float(np.quantile((shares * means).sum(axis=1) / shares.sum(axis=1), quantile))

    low, high = bound(outcomes.lower, units.tail), bound(outcomes.upper, 1 - units.tail)
    return Estimate(value, min(value, low), max(value, high))


def independent_difference(before: Estimate, after: Estimate) -> Estimate:
    """After less before, from their own intervals (Newcombe 1998)."""
    (a, a_low, a_high), (b, b_low, b_high) = _bounds(before), _bounds(after)
    down, up = math.hypot(b - b_low, a_high - a), math.hypot(b_high - b, a - a_low)
    return Estimate(b - a, b - a - down, b - a + up)


def in_proportion(available: Ints, cost: Ints, labels: int) -> Ints:
    """How many units of each stratum `labels` buy: at least two, and the rest in proportion."""
    taken = np.minimum(available, LEAST)
    while (open_ := (taken < available) & (cost <= labels - taken @ cost)).any():
        taken[np.where(open_, available / (taken + 0.5), -1).argmax()] += 1
    return taken


def effective_size(values: Floats, design: Design) -> float:
    """How many independent, equal cases would give the mean of `values` as precisely."""
    weight = design.weights(len(values))
    size = float(weight.sum() ** 2 / (weight @ weight))
    if design.cluster is None:
        return size
    errors = weight * (values - np.average(values, weights=weight))
    together, apart = np.bincount(design.cluster, errors), float(errors @ errors)
    if apart < 1e-12:  # nothing varies, so nothing shows that a cluster's cases differ
        return min(size, len(np.unique(design.cluster)))
    return size / max(1.0, float(together @ together) / apart)


def gap_in_errors(share: float, size: float, other: float, other_size: float) -> float:
    """How many standard errors `share` lies above `other`, less a correction for continuity."""
    pooled = (share * size + other * other_size) / (size + other_size)
    spread = 1 / size + 1 / other_size
    gap = math.copysign(max(0.0, abs(share - other) - spread / 2), share - other)
    return gap / math.sqrt(max(pooled * (1 - pooled), 1e-12) * spread)


def _bounds(found: Estimate) -> tuple[float, float, float]:
    return found.value or 0.0, found.low or 0.0, found.high or 0.0
