"""An evaluation's results one by one: as JSON, a frame's rows, CSV and JUnit XML."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from calibrate.data.writing import write_rows
from calibrate.evaluation.case_result import CaseResult
from calibrate.render.document import document
from calibrate.render.junit import Check, junit
from calibrate.render.view import Json
from calibrate.store.runs import SPAN_COLUMNS, as_json

SUFFIXES = (".md", ".json", ".csv", ".xml", ".html")
_METRIC_KEYS = ("outcome", "score", "threshold", "label", "reason", "error")
_TEXTS = ("input", "actual_output", "expected_output")


def case_data(one: CaseResult) -> Json:
    metric_keys = ("name", *_METRIC_KEYS, "span_id")
    return {
        **_picked(one, ("name", "repeat", "outcome", "blocking", "message", "seconds")),
        "case": json.loads(as_json(one.case)),
        "metrics": [
            {**_picked(m, metric_keys), "steps": json.loads(as_json(m.steps))} for m in one.metrics
        ],
        "spans": [_picked(span, SPAN_COLUMNS.split(", ")) for span in one.spans],
    }


def json_lines(figures: Json, results: Iterable[CaseResult]) -> Iterator[str]:
    """The JSON document, a case a line, so that a large one is never whole in memory."""
    yield document(figures).removesuffix("\n}") + ',\n  "cases": [\n'
    for at, one in enumerate(results):
        yield (",\n    " if at else "    ") + json.dumps(case_data(one), allow_nan=False)
    yield "\n  ]\n}\n"


def measurement_rows(results: Iterable[CaseResult]) -> Iterator[Json]:
    for one in results:
        case = {"case_id": one.name, "repeat": one.repeat, "case_outcome": one.outcome}
        scored = [{"metric": m.name, **_picked(m, _METRIC_KEYS)} for m in one.metrics]
        yield from ({**case, **row, **one.case.content()} for row in scored or [{}])


def write_csv(results: Iterable[CaseResult], path: Path) -> None:
    header = ["case_id", "repeat", "metric", *_METRIC_KEYS, *_TEXTS]
    rows = (
        ["" if row.get(name) is None else str(row[name]) for name in header]
        for row in measurement_rows(results)
        if "metric" in row
    )
    write_rows(path, header, rows)


def junit_report(results: Iterable[CaseResult], repeats: int, doubts: Sequence[str]) -> str:
    def check(one: CaseResult) -> Check:
        name = f"{one.name} repeat {one.repeat + 1}" if repeats > 1 else one.name
        if one.passed:
            return Check(name, None, "")
        why = " ".join(m.describe() for m in one.metrics if not m.passed) or one.message
        if not one.blocking:
            return Check(name, "skipped", why)
        return Check(name, "error" if one.outcome == "error" else "failure", why)

    whole = [Check("the run", "error", doubt) for doubt in doubts]
    return junit("calibrate eval", [*map(check, results), *whole])


def _picked(record: object, keys: Sequence[str]) -> Json:
    return {key: getattr(record, key) for key in keys}
