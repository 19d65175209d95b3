"""Tuning judges on verdicts that are already recorded."""

from collections.abc import Mapping

from calibrate.calibration.advice import Results, listed, sharing_labels
from calibrate.calibration.panel import panels
from calibrate.calibration.tuning import Tunings, tuning, untunable
from calibrate.core.errors import InputError, unknown


def tune(
    results: Results,
    *,
    target: float = 0.95,
    costs: Mapping[str, float] | None = None,
    max_cost: float | None = None,
) -> Tunings:
    """Find each judge's best cut, chances of a pass and review band, and the best small panel.

    `results` is what `agree` or `calibrate_judge` returned, or a list of such. No model is
    called, and every figure is measured on groups of cases that were left out of the fitting.
    `target` is the agreement that a review band should bring. `costs` is each judge's dollars a
    case, where the store does not know it, and `max_cost` the most that a panel may cost.
    """
    found, costs = listed(results), costs or {}
    for name, cost in costs.items():
        if name not in (names := [result.name for result in found]):
            raise unknown("judge", name, names, "costs")
        if not 0 <= cost < float("inf"):
            raise InputError(f"the cost of {name} must be 0 or more; got {cost}.")
    usable = [result for result in found if not untunable(result)]
    if not usable:
        raise InputError(str(untunable(found[0])))
    tunings = [tuning(result, target) for result in found]
    teams = (some for some in sharing_labels(usable) if len(some) > 1)
    return Tunings(tunings, [panels(some, costs, max_cost) for some in teams])
