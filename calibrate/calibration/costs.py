"""What a judge's verdicts cost, in money and in time."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, unknown


class Rates(NamedTuple):
    """For a verdict with all its calls, in both orders if it is of a pair. None where unknown."""

    usd_per_1000: float | None = None
    seconds: float | None = None


def rates(result: Calibration) -> Rates:
    if (usage := result.usage) is None or not (usage.replies and len(result.verdicts)):
        return Rates()
    verdicts = len(result.verdicts) / len(result.verdicts.order.counts())
    usd = None if usage.reply_usd is None else 1000 * usage.reply_usd / verdicts
    return Rates(usd, usage.reply_seconds / verdicts)


def check_costs(costs: Mapping[str, float], judges: Collection[str]) -> None:
    for name, usd in costs.items():
        if name not in judges:
            raise unknown("judge", name, judges, "costs")
        if not 0 <= usd < math.inf:
            raise InputError(f"the cost of {name} is in dollars, 0 or more; got {usd!r}.")
