"""Results as pandas frames."""

from collections.abc import Iterable, Iterator
from statistics import fmean, multimode
from typing import Any

from calibrate.calibration.reference import ADJUDICATORS
from calibrate.calibration.result import Calibration, Several
from calibrate.core.errors import InputError

Row = dict[str, Any]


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
        case Several() if len(result) == 1:
            return _rows(result.only())
        case Several():
            return map(_figures, result)
    return [_figures(result)]


def _figures(result: Any) -> Row:
    """A result's JSON without its lists, with `kappa`, `kappa_low` and so on for an estimate."""

    def flat(found: Row, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in found.items():
            name = prefix if key == "value" and prefix else f"{prefix}_{key}".lstrip("_")
            if isinstance(value, dict):
                yield from flat(value, name)
            elif not isinstance(value, list | tuple):
                yield name, value

    return dict(flat(result.to_dict(), ""))


def _cases(result: Calibration) -> Iterator[Row]:
    ids = list(dict.fromkeys([*result.reference.ids, *result.verdicts.case.counts()]))
    wrong = {found.id for found in result.disagreements}
    unstable = {found.id for found in result.jitter.unstable} if result.jitter else set()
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
