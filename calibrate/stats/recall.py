"""How much of one class a judge finds: TPR for the passes, and TNR for the fails."""

import numpy as np

from calibrate.core.column import Floats, Mask
from calibrate.stats.interval import Design, Estimate, Units, estimate
from calibrate.stats.shares import Paired, nearest_level

# The columns count cases, those labelled with the class, those found, and those given it.
_MISSED, _FOUND = np.array([[1.0, 1.0, 0.0, 0.0]]), np.ones((1, 4))


def recall(paired: Paired, level: float, design: Design) -> Estimate:
    """The share of the first rater's `level` that the second also gives it.

    With one rating a side and independent cases, the interval is Clopper-Pearson's.
    """
    real = paired.expect(lambda a, _: nearest_level(a) == level)
    said = paired.expect(lambda _, b: nearest_level(b) == level)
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
