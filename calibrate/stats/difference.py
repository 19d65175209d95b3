"""The difference between two judges' kappas, with an interval over cases."""

import numpy as np

from calibrate.stats.distance import Distance
from calibrate.stats.interval import Design, Estimate, Units
from calibrate.stats.kappa import kappa_gap, kappa_rows, varies
from calibrate.stats.shares import Paired, Shares


def kappa_difference(
    reference: Shares, one: Shares, other: Shares, distance: Distance, design: Design
) -> Estimate:
    """`one`'s kappa less `other`'s, on cases that both answered, resampled together."""
    if not varies(reference, distance):
        return Estimate()
    ours, theirs = Paired.of(reference, one), Paired.of(reference, other)
    both, pattern = np.unique(
        ours.pattern * len(theirs.counts) + theirs.pattern, return_inverse=True
    )
    first, second = np.divmod(both, len(theirs.counts))
    rows = np.hstack([kappa_rows(ours, distance)[first], kappa_rows(theirs, distance)[second]])
    return kappa_gap(Units.of(rows, pattern, *design), distance)
