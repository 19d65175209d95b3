"""The result of one case in an evaluation, as the store, JSON, CSV and JUnit XML hold it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from calibrate.core.case import Case
from calibrate.core.redaction import redact
from calibrate.data.writing import write_rows
from calibrate.render.junit import Check, junit
from calibrate.render.text import clip
from calibrate.render.view import Json, document
from calibrate.store.runs import SPAN_COLUMNS, Rows, as_json
from calibrate.tracing.spans import Span
from calibrate.tracing.values import with_texts

Outcome = Literal["passed", "failed", "error", "not_applicable", "skipped"]

WORST_FIRST: tuple[Outcome, ...] = ("failed", "error", "not_applicable", "passed", "skipped")

SUFFIXES = (".md", ".json", ".csv", ".xml", ".html")
_METRIC_KEYS = ("outcome", "score", "threshold", "label", "reason", "error")
_TEXTS = ("input", "actual_output", "expected_output")


@dataclass(slots=True)
class MetricResult:
    """One metric on one case. A component's metric is named `COMPONENT/METRIC`."""

    name: str
    outcome: Outcome
    score: float | None
    threshold: float
    label: str | None = None
    reason: str = ""
    error: str | None = None
    """The kind of error, if that is the outcome."""
    steps: Any = None
    span_id: str | None = None

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def describe(self, most: int = 240) -> str:
        """The result in one line of at most so many characters."""
        if self.score is None:
            state = f"error ({self.error})" if self.error else self.outcome.replace("_", " ")
        else:
            # A score just short of its threshold must not be rounded up to it.
            close = not self.passed and f"{self.score:.2f}" == f"{self.threshold:.2f}"
            label = f" ({self.label})" if self.label else ""
            score = self.score if close else f"{self.score:.2f}"
            state = f"score {score}{label}, threshold {self.threshold:g}"
        return clip(f"{self.name}: {state}. {self.reason}", most)


@dataclass(slots=True)
class CaseResult:
    """One case, or one test, in one repeat."""

    name: str
    """The case's id, or the test's node id."""
    case: Case
    metrics: list[MetricResult]
    outcome: Outcome
    blocking: bool = False
    """Whether it fails the run: a failure does not, in a flaky or a production case."""
    message: str = ""
    item_id: str = ""
    """A hash of what was asked, leaving out what the application answered."""
    position: int = 0
    repeat: int = 0
    part: int = 0
    """From 1, where this is one of several assertions in a test. The test itself has 0."""
    seconds: float | None = None
    spans: Sequence[Span] = ()
    """Its trace, if it has one. The first span is the root."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def __getitem__(self, metric: str) -> MetricResult:
        return {result.name: result for result in self.metrics}[metric]


def judged(
    name: str, case: Case, metrics: list[MetricResult], blocks: bool, error: str = ""
) -> CaseResult:
    """A case passes only if every metric that was not skipped does.

    Marking it flaky excuses a low score, and not an error.
    """
    outcomes: set[Outcome] = {metric.outcome for metric in metrics}
    if error:
        outcomes.add("error")
    outcome: Outcome = min(outcomes, key=WORST_FIRST.index, default="skipped")
    excused = not blocks or (case.flaky and "error" not in outcomes)
    blocking = outcome not in ("passed", "skipped") and not excused
    return CaseResult(name, case, metrics, outcome, blocking, error)


def to_rows(r: CaseResult) -> Rows:
    case = (r.name, as_json(r.case), r.outcome, r.blocking, r.message, r.item_id)
    return Rows(
        (*case, r.position, r.repeat, r.part, r.seconds),
        [
            (
                *(m.name, m.outcome, m.score, m.threshold, m.label, m.reason, m.error, m.span_id),
                m.steps and as_json(m.steps),
            )
            for m in r.metrics
        ],
        [
            (
                *(s.trace_id, s.id, s.parent_id, s.name, s.type, s.started_at, s.seconds, s.error),
                *map(as_json, (s.input, s.output, s.attributes)),
            )
            for s in r.spans
        ],
    )


def hide_secrets(result: CaseResult) -> None:
    """Once it has been scored, take out whatever the application or a metric let slip."""
    result.case = Case.model_validate(with_texts(json.loads(as_json(result.case)), redact))
    for one in result.metrics:
        one.reason, one.label = with_texts([one.reason, one.label], redact)
        one.steps = with_texts(json.loads(as_json(one.steps)), redact)


def from_rows(rows: Rows) -> CaseResult:
    name, content, outcome, blocking, *rest = rows.case
    metrics = [
        MetricResult(*row[:7], steps=row[8] and json.loads(row[8]), span_id=row[7])  # type: ignore[misc]
        for row in rows.metrics
    ]
    case = Case.model_validate(json.loads(content))
    result = CaseResult(name, case, metrics, outcome, bool(blocking), *rest)
    spans = {row[1]: Span(*row[:8], *map(json.loads, row[8:])) for row in rows.spans}
    for span in spans.values():
        if span.parent_id in spans:
            spans[span.parent_id].children.append(span)
    result.spans = list(spans.values())
    return result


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
