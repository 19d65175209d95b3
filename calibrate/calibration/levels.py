"""The levels by which a result's cases are counted for display: with half points, if it has any."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats
from calibrate.stats.shares import Shares, nearest_level

MOST_LEVELS = 12


@dataclass(frozen=True)
class Levels:
    result: Calibration
    charted: bool = False
    """A chart has room for any number of half points, and a table has not."""

    @cached_property
    def steps(self) -> int:
        """How many levels there are to a point of the scale."""
        scale, paired = self.result.scale, self.result.paired
        values = np.unique(np.concatenate([paired.first.value, paired.second.value]))
        fits = self.charted or (len(values) <= MOST_LEVELS and not (values * 2 % 1).any())
        return 2 if scale.numeric and (values % 1).any() and fits else 1

    @cached_property
    def names(self) -> list[str]:
        scale = self.result.scale
        if self.steps == 1:
            return list(scale.levels)
        return [scale.label(half / 2) for half in range(scale.low * 2, scale.high * 2 + 1)]

    @cached_property
    def table(self) -> Floats:
        """Cases by label, in rows, and by verdict."""
        if self.steps == 1:
            return self.result.confusion
        paired = self.result.paired
        first, second = (replace(s, value=s.value * 2) for s in (paired.first, paired.second))
        doubled = replace(paired, first=first, second=second)
        return doubled.table(self.result.scale.low * 2, len(self.names))

    def by_case(self, shares: Shares) -> dict[str, list[str]]:
        """For each labelled case, the levels at which the table counts these ratings of it."""
        at = nearest_level(shares.value * self.steps) - self.result.scale.low * self.steps
        found: dict[str, list[str]] = {}
        for case, level in sorted(set(zip(shares.case.tolist(), at.tolist(), strict=True))):
            found.setdefault(self.result.reference.ids[case], []).append(self.names[int(level)])
        return found
