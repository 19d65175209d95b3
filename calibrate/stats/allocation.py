"""How many labels to take from each stratum, and how many more would give a clear verdict."""

from dataclasses import replace

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.distance import Distance
from calibrate.stats.interval import Units
from calibrate.stats.kappa import kappa_of_units

LEAST = 2
MOST_TIMES = 100


def allocate(shares: Floats, available: Ints, labels: int) -> Ints:
    """Labels in proportion to the square root of each stratum's share, and at least two each.

    What a small stratum cannot supply goes to the others.
    """
    taken = np.minimum(available, LEAST)
    for _ in range(min(labels, int(available.sum())) - int(taken.sum())):
        taken[np.where(taken < available, np.sqrt(shares) / (taken + 0.5), -1).argmax()] += 1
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
