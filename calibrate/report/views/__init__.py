"""Each kind of result as a `View`."""

from dataclasses import replace
from typing import Any

from calibrate.calibration.analysis import sharing_labels
from calibrate.calibration.compare import Comparison, Comparisons
from calibrate.calibration.ranking_view import MOST_IN_FULL, Settings, comparison_view, ranking_view
from calibrate.calibration.result import Calibration, Calibrations, ResultSet
from calibrate.diagnostics.alt_test import AltTest
from calibrate.diagnostics.result import Diagnoses, Diagnosis
from calibrate.evaluation.case_list import change_panels, evaluation_view
from calibrate.evaluation.diff import RunDiff
from calibrate.evaluation.result import Evaluation
from calibrate.gating.result import Gate, Gates
from calibrate.render.text import count
from calibrate.render.view import Panel, View
from calibrate.report.views import advice
from calibrate.report.views.calibration import Setting, calibration_view
from calibrate.report.views.gate import gate_view, gates_view
from calibrate.sampling.pass_rate import PassRate
from calibrate.sampling.queue import Queue
from calibrate.tuning.alignment import Alignment
from calibrate.tuning.thresholds import Tuning, Tunings

_PANELS: dict[type, Any] = {
    Diagnosis: advice.probe_panels,
    Tuning: advice.tuning_panels,
    PassRate: advice.rate_panels,
    Queue: advice.queue_panels,
    AltTest: advice.alt_test_panels,
    Alignment: advice.alignment_panels,
    Diagnoses: advice.kappa_panels,
    Tunings: advice.kappa_panels,
    RunDiff: change_panels,
}


def view_of(result: Any, setting: Settings = lambda _: Setting()) -> View:
    """The view of a result, or of a list of calibrations."""
    match result:
        case Calibration():
            return calibration_view(result, setting(result))
        case Calibrations() | list() if len(result) == 1:
            return view_of(result[0], setting)
        case Calibrations() | list():
            return ranking_view([Comparison(g, {}) for g in sharing_labels(list(result))], setting)
        case Comparison():
            return comparison_view([result], setting)
        case Comparisons():
            return comparison_view(list(result), setting)
        case Gate():
            return gate_view(result, setting(result.result))
        case Gates() if len(result) == 1 and not result.vanished:
            view = view_of(result[0], setting)
            return replace(view, notes=[*view.notes, *result.notes])
        case Gates():
            return gates_view(result, setting)
        case Evaluation():
            return evaluation_view(result)
        case ResultSet() if len(result) == 1:
            return advice.worded_view(result, result.name, _panels(result[0]))
        case ResultSet():
            return View(
                name=type(result).__name__,
                headline=count(len(result), "judge"),
                panels=[*_panels(result), Panel("In full", verbatim=repr(result), wide=True)],
                parts=lambda: [view_of(one) for one in result.judges[:MOST_IN_FULL]],
            )
    return advice.worded_view(result, type(result).__name__, _panels(result))


def _panels(result: object) -> list[Panel]:
    return list(_PANELS[type(result)](result)) if type(result) in _PANELS else []
