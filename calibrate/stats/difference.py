"""The difference between two judges' kappas, with an interval over cases."""

import numpy as np

from calibrate.core.column import Floats
from calibrate.stats.distance import Distance
from calibrate.stats.interval import Design, Estimate, Units, estimate
from calibrate.stats.kappa import kappa_of_sums, kappa_rows, varies
from calibrate.stats.shares import Paired, Shares


def kappa_difference(
    reference: Shares, one: Shares, other: Shares, distance: Distance, design: Design
) -> Estimate:
    """`one`'s kappa less `other`'s, on cases that both answered, resampled together.

    Against each bound stands a pseudo-case that only one of the two judges gets right.
    """
    if not varies(reference, distance):
        return Estimate()
    ours, theirs = Paired.of(reference, one), Paired.of(reference, other)
    both, pattern = np.unique(
        ours.pattern * len(theirs.counts) + theirs.pattern, return_inverse=True
    )
    first, second = np.divmod(both, len(theirs.counts))
    rows = np.hstack([kappa_rows(ours, distance)[first], kappa_rows(theirs, distance)[second]])

    def difference(sums: Floats) -> Floats:
        left, right = np.split(sums, 2, axis=-1)
        return kappa_of_sums(left) - kappa_of_sums(right)

    def cells(verdict: Floats) -> Floats:
        gap = distance.between(label, verdict)
        return np.column_stack(
            [np.ones(len(gap)), gap, distance.left(label), distance.right(verdict)]
        )

    label, wrong = (distance.levels[side] for side in np.nonzero(distance.matrix()))
    hit, miss = cells(label), cells(wrong)
    units = Units.of(rows, pattern, *design)
    return estimate(units, difference, np.hstack([miss, hit]), np.hstack([hit, miss]))
