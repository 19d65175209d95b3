"""Stopping a gate's run as soon as its verdict is clear, where simulation has shown that safe."""

from collections.abc import Awaitable, Callable

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.core.verdict import MAX_ERROR_SHARE
from calibrate.gating import rules
from calibrate.gating.change import Change
from calibrate.gating.result import Prediction
from calibrate.gating.rules import Limits, Violation
from calibrate.stats.regression import allowed_drop
from calibrate.stats.sequential import Predictor

# The range that benchmarks/early_stop.py covers.
FEWEST_CASES = 50
REPEATS = range(2, 11)
MOST_LEVELS = 5

Call = Callable[[Ints, Ints], Awaitable[Floats]]
"""Gives the judge's verdict, or NaN, for each of some cases at each one's next repeat."""


def may_stop(empty: Calibration, change: Change | None, limits: Limits, repeats: int) -> bool:
    """Whether a run, whose result is still `empty`, is of a kind that may stop early."""
    scale = empty.scale
    baseline = change.before.calls.value if change else np.zeros(0)
    return (
        not limits.need_every_call
        and repeats in REPEATS
        and empty.cases >= FEWEST_CASES
        and scale.kind != "pairwise"
        and len(scale.levels) <= MOST_LEVELS
        and empty.reference.weight is None
        and _whole(baseline)
        and not any(rules.doubts(empty, change, changed=True))
    )


async def run_until_clear(
    call: Call, empty: Calibration, change: Change | None, limits: Limits, repeats: int
) -> tuple[Prediction, list[Violation]] | None:
    """Call until the full run's verdict can be predicted. None if only the full run can tell."""
    predictor = Predictor(
        empty.reference.shares,
        (change.before if change else empty).calls,
        empty.distance,
        repeats=repeats,
        min_kappa=limits.min_kappa,
        max_drop=limits.max_drop,
        max_errors=MAX_ERROR_SHARE,
    )
    made = np.zeros(empty.cases, np.intp)
    while predictor.verdict is None:
        if not len(cases := predictor.next_cases()):
            return None
        if not _whole(values := await call(cases, made[cases])):
            return None
        predictor.record(cases, values)
        made[cases] += 1
    kappa, drop, noise = predictor.kappa, predictor.drop, predictor.noise
    found = [rules.below_floor(limits)] if kappa < limits.min_kappa else []
    if drop is not None and drop > allowed_drop(limits.max_drop, noise):
        found.append(rules.dropped(drop, noise, limits))
    return Prediction(kappa, drop, noise, int(made.sum()), empty.cases * repeats), found


def _whole(values: Floats) -> bool:
    return not np.nansum(values % 1)
