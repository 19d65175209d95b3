"""Cross-validation: scores a fit on cases that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.distance import Distance
from calibrate.stats.interval import Design, Estimate, Units
from calibrate.stats.kappa import factor_rows, kappa_gap, kappa_of_units

FOLDS = 10


def folds(groups: Sequence[str]) -> Ints:
    """Each case's fold. A group stays together, and the order of the cases does not matter."""
    names, group = np.unique(np.array(groups, object), return_inverse=True)
    fold: Ints = np.random.default_rng(0).permutation(len(names))[group] % FOLDS
    return fold


@dataclass(frozen=True)
class Gain:
    """Kappa before and after a change, on the same cases, and the difference."""

    before: Estimate
    after: Estimate
    difference: Estimate

    @property
    def clear(self) -> bool:
        """Whether the change wins beyond doubt. A rise from below 0 to mere chance is no win."""
        return (self.difference.low or 0) > 0 and (self.after.low or 0) > 0


@dataclass(frozen=True, eq=False)
class KappaScorer:
    """Scores verdicts against people's. A case's verdicts are given as their `distance.right`."""

    left: Floats
    """Each case's mean `distance.left` over its labels."""
    distance: Distance
    design: Design

    def rows(self, right: Floats) -> Floats:
        """Each case's `kappa_rows`."""
        return factor_rows(self.left, right)

    def worst(self) -> Floats:
        """For each case, the verdict that lies furthest from its labels."""
        options = self.distance.right(self.distance.levels)
        furthest: Floats = options[(self.left @ options.T).argmax(axis=1)]
        return furthest

    def kappa(self, right: Floats) -> Estimate:
        return kappa_of_units(self._units(self.rows(right)), self.distance)

    def gain(self, before: Floats, after: Floats) -> Gain:
        """Both kappas, and their difference under a bootstrap that keeps the cases paired."""
        units = self._units(np.hstack([self.rows(after), self.rows(before)]))
        return Gain(self.kappa(before), self.kappa(after), kappa_gap(units, self.distance))

    def _units(self, rows: Floats) -> Units:
        # Sorted by one number a row, which is several times quicker than by the rows themselves.
        key = rows.round(9) @ np.random.default_rng(0).random(rows.shape[1])
        _, first, pattern = np.unique(key.round(11), return_index=True, return_inverse=True)
        return Units.of(rows[first], pattern, *self.design)
