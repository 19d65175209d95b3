"""How much a rater's repeated answers to one question differ."""

import numpy as np

from calibrate.core.column import Floats
from calibrate.stats.shares import Shares, totals


def flip_chances(repeats: Shares) -> Floats:
    """For each case with two or more calls, the chance that two fall on different levels."""
    merged, n = repeats.rounded().merged(), repeats.counts
    differ = (1 - totals(merged.case, merged.share**2, repeats.size)) * n / (n - 1)
    return np.where(merged.counts > 1, differ, 0.0)


def standard_deviations(repeats: Shares) -> Floats:
    """For each case with two or more calls, their sample standard deviation."""
    deviation = (repeats.value - repeats.mean()[repeats.case]).round(12)
    return np.sqrt(totals(repeats.case, deviation**2, repeats.size) / (repeats.counts - 1))
