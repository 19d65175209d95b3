"""Each kind of result as a `View`."""

from collections.abc import Callable
from typing import Any

from calibrate.calibration.result import Calibration, Calibrations
from calibrate.report.view import Panel, View
from calibrate.report.views.calibration import Setting, calibration_view
from calibrate.report.views.ranking import ranking_view


def view_of(result: Any, setting: Callable[[Calibration], Setting] = lambda _: Setting()) -> View:
    """The view of a result, or of a list of results of one kind."""
    match result:
        case Calibration():
            return calibration_view(result, setting(result))
        case Calibrations():
            return view_of(list(result), setting)
        case [one]:
            return view_of(one, setting)
        case [Calibration(), *_]:
            return ranking_view(result, setting)
    headline, _, rest = repr(result).partition("\n")
    details = [Panel("Details", verbatim=rest, wide=True)] * bool(rest)
    return View(name=type(result).__name__, headline=headline, panels=details)
