"""Results as pandas frames."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from statistics import fmean, multimode
from typing import Any

from calibrate.calibration.compare import Comparison, Comparisons
from calibrate.calibration.human_labels import ADJUDICATORS
from calibrate.calibration.result import Calibration, ResultSet
from calibrate.core.errors import InputError
from calibrate.diagnostics.result import Diagnosis
from calibrate.evaluation.result import Evaluation
from calibrate.report.comparison import contender_entry
from calibrate.sampling.queue import Queue

Row = dict[str, Any]

_OF_A_METRIC = ("outcome", "score", "threshold", "label", "reason", "error")


def frame(result: Any) -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise InputError("to_frame needs pandas, which the `notebook` extra installs.") from None
    return pandas.DataFrame(list(_rows(result)))


def _rows(result: Any) -> Iterable[Row]:
    match result:
        case Calibration():
            return _cases(result)
        case Evaluation():
            return _measurements(result)
        case Comparison():
            return (_figures(contender_entry(one)) for one in result.ranking)
        case Comparisons():
            return (row for one in result for row in _rows(one))
        case Diagnosis():
            return (_figures(asdict(one)) for one in result.probes.values())
        case Queue():
            return map(asdict, result.cases)
        case ResultSet() if len(result) == 1:
            return _rows(result.only())
        case ResultSet():
            return (_figures(one.to_dict()) for one in result)
    return [_figures(result.to_dict())]


def _measurements(result: Evaluation) -> Iterator[Row]:
    for one in result.cases:
        case = {"case_id": one.name, "repeat": one.repeat, "case_outcome": one.outcome}
        scored = [
            {"metric": metric.name, **{key: getattr(metric, key) for key in _OF_A_METRIC}}
            for metric in one.metrics
        ]
        yield from ({**case, **row, **one.case.content()} for row in scored or [{}])


def _figures(entry: Row) -> Row:
    """A result's JSON without its lists, with `kappa`, `kappa_low` and so on for an estimate."""

    def flat(found: Row, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in found.items():
            name = prefix if key == "value" and prefix else f"{prefix}_{key}".lstrip("_")
            if isinstance(value, dict):
                yield from flat(value, name)
            elif not isinstance(value, list | tuple):
                yield name, value

    return dict(flat(entry, ""))


def _cases(result: Calibration) -> Iterator[Row]:
    ids = list(dict.fromkeys([*result.human_labels.ids, *result.verdicts.case.counts()]))
    wrong = set(result.disagreement_ids)
    unstable = set(result.jitter.unstable_ids if result.jitter else ())
    for found in result.findings(ids):
        settled = [said for name, said in found.labels.items() if name.casefold() in ADJUDICATORS]
        verdicts = [call.label for call in found.calls if call.label is not None]
        scores = [call.score for call in found.calls if call.score is not None]
        yield {
            "case_id": found.id,
            "label": _commonest(settled or found.labels.values()),
            "verdict": _commonest(verdicts),
            **(
                {}
                if result.verdicts.score is None
                else {"score": fmean(scores) if scores else None}
            ),
            "disagrees": found.id in wrong,
            "unstable": found.id in unstable,
            "labels": list(found.labels.values()),
            "verdicts": [call.label for call in found.calls],
            "reasons": [call.reason for call in found.calls],
            **(found.case.content() if found.case else {}),
        }


def _commonest(labels: Iterable[str]) -> str | None:
    """None where there is a tie, or nothing."""
    modes = multimode(labels)
    return modes[0] if len(modes) == 1 else None
