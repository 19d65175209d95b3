"""Whether kappa fell by more than a rerun on the same cases would explain."""

from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Floats
from calibrate.stats.kappa import Distance
from calibrate.stats.shares import Shares, totals

Z = 1.75
"""Standard errors that a drop must exceed. 1.645 lets false alarms reach 6%."""

TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Influence:
    """Kappa, and what it gains when case `i` is given the value `k`: `slope[i] @ right(k)`."""

    kappa: float
    slope: Floats

    @classmethod
    def of(cls, left: Floats, right: Floats, weight: Floats) -> "Influence":
        """From each case's factors of a `Distance`, people's and the judge's, and its weight."""
        weight = weight / weight.sum()
        margin = weight @ left
        chance = margin @ (weight @ right)
        ratio = weight @ np.einsum("if,if->i", left, right) / chance
        return cls(float(1 - ratio), (ratio * margin - left) * (weight / chance)[:, None])


@dataclass(frozen=True, eq=False)
class Repeats:
    """A run's verdicts. Case `i` has `calls[i]` of them, which a forecast makes fractional."""

    shares: Shares
    calls: Floats

    @classmethod
    def of(cls, shares: Shares) -> "Repeats":
        return cls(shares, shares.counts.astype(np.float64))


def repeat_noise(
    left: Floats, weight: Floats, one: Repeats, other: Repeats, distance: Distance
) -> float:
    """The standard error of the difference between two runs' kappas, were the judge the same.

    It is the linearised variance of permuting calls within cases, so it needs no seed and works
    with one call a case. Both runs must have answered every case.
    """
    calls, runs = one.calls + other.calls, (one, other)
    case = np.concatenate([run.shares.case for run in runs])
    value = np.concatenate([run.shares.value for run in runs])
    count = np.concatenate([run.shares.share * run.calls[run.shares.case] for run in runs])
    pooled = Shares(case, value, count / calls[case], len(calls))
    slope = Influence.of(left, pooled.expect(distance.right), weight).slope
    gain = np.einsum("rf,rf->r", slope[case], distance.right(value))
    gain -= totals(case, pooled.share * gain, len(calls))[case]
    variance = totals(case, count * gain**2, len(calls)) / (calls - 1)
    return float(np.sqrt(variance @ (1 / one.calls + 1 / other.calls)))


def allowed_drop(max_drop: float, noise: float) -> float:
    return max(max_drop, Z * noise)
