"""Tuning judges on verdicts that are already recorded."""

from collections.abc import Mapping

from calibrate.calibration.analysis import Results, aligned, listed, sharing_labels
from calibrate.calibration.compare import check_costs
from calibrate.core.errors import InputError
from calibrate.tuning.panels import panels
from calibrate.tuning.result import Tunings
from calibrate.tuning.thresholds import tuning, untunable


def tune(
    results: Results,
    *,
    target: float = 0.95,
    costs: Mapping[str, float] | None = None,
    max_panel_cost: float | None = None,
) -> Tunings:
    """Find each judge's best threshold and review band, and the best small panel of judges.

    No model is called. Every figure is measured on groups of cases that the fitting left out.

    Args:
        results: What `agree` or `calibrate_judge` returned, or a list of such.
        target: The agreement that sending a band of scores to a person should bring.
        costs: Dollars for 1,000 verdicts, by judge, where the store does not know them.
        max_panel_cost: The most that a panel's judges may cost together.

    Example:
        >>> from calibrate import agree
        >>> tune(agree(["pass", "fail"] * 30, [0.9, 0.6] * 30)).gain.after.value
        1.0
    """
    found, costs = listed(results), costs or {}
    check_costs(costs, [result.name for result in found])
    usable = [result for result in found if not untunable(result)]
    if not usable:
        raise InputError(str(untunable(found[0])))
    tunings = [tuning(result, target) for result in found]
    teams = (aligned(some) for some in sharing_labels(usable) if len(some) > 1)
    return Tunings(tunings, [panels(some, costs, max_panel_cost) for some in teams])
