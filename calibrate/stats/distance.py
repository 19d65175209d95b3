"""How much two ratings disagree: the weights of a kappa."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats
from calibrate.stats.shares import nearest_level


@dataclass(frozen=True, eq=False)
class Distance:
    """A disagreement `between(a, b)`, from 0 to 1, on the declared `levels`.

    It also comes in factors, `between(a, b) == left(a) @ right(b)`. Chance disagreement is then
    the product of two means, whatever the number of distinct values.
    """

    levels: Floats
    between: Callable[[Floats, Floats], Floats]
    left: Callable[[Floats], Floats]
    right: Callable[[Floats], Floats]

    @classmethod
    def unweighted(cls, levels: Floats) -> "Distance":
        """1 for any two different levels. A value between levels is rounded first."""

        def between(a: Floats, b: Floats) -> Floats:
            return np.not_equal(nearest_level(a), nearest_level(b)).astype(np.float64)

        def right(b: Floats) -> Floats:
            return between(b[:, None], levels)

        return cls(levels, between, lambda a: 1 - right(a), right)

    @classmethod
    def linear(cls, levels: Floats, knots: Floats) -> "Distance":
        """The gap as a share of the scale. `knots` are the values that the first rater uses."""

        def between(a: Floats, b: Floats) -> Floats:
            return np.abs(a - b) / float(np.ptp(levels))

        knots = np.union1d(levels, knots)
        return cls(
            levels,
            between,
            lambda a: np.equal(a[:, None], knots).astype(np.float64),
            lambda b: between(b[:, None], knots),
        )

    @classmethod
    def quadratic(cls, levels: Floats) -> "Distance":
        """The square of the gap as a share of the scale."""
        low, span = float(levels[0]), float(np.ptp(levels))

        def powers(values: Floats) -> Floats:
            share = (values - low) / span
            return np.column_stack([np.ones_like(share), share, share**2])

        return cls(
            levels,
            lambda a, b: ((a - b) / span) ** 2,
            powers,
            lambda b: powers(b)[:, ::-1] * np.array([1.0, -2.0, 1.0]),
        )

    def matrix(self) -> Floats:
        """The disagreement between every two levels."""
        return self.between(self.levels[:, None], self.levels)
