"""Tuning judges on verdicts that are already recorded."""

from collections.abc import Mapping

from calibrate.calibration.analysis import Results, listed, sharing_labels
from calibrate.calibration.costs import check_costs
from calibrate.core.errors import InputError
from calibrate.tuning.panels import panels
from calibrate.tuning.thresholds import Tunings, tuning, untunable


def tune(
    results: Results,
    *,
    target: float = 0.95,
    costs: Mapping[str, float] | None = None,
    max_panel_cost: float | None = None,
) -> Tunings:
    """Find each judge's best cut, chances of a pass and review band, and the best small panel.

    `results` is what `agree` or `calibrate_judge` returned, or a list of such. No model is
    called, and every figure is measured on groups of cases that were left out of the fitting.
    `target` is the agreement that a review band should bring. `costs` is each judge's dollars for
    1,000 verdicts, where the store does not know it, and `max_panel_cost` a limit on their sum.
    """
    found, costs = listed(results), costs or {}
    check_costs(costs, [result.name for result in found])
    usable = [result for result in found if not untunable(result)]
    if not usable:
        raise InputError(str(untunable(found[0])))
    tunings = [tuning(result, target) for result in found]
    teams = (some for some in sharing_labels(usable) if len(some) > 1)
    return Tunings(tunings, [panels(some, costs, max_panel_cost) for some in teams])
