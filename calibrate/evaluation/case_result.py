"""The result of one case in an evaluation, and its rows in the store."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from calibrate.core.case import Case
from calibrate.render.text import clip
from calibrate.store.runs import Rows, as_json
from calibrate.tracing.spans import Span
from calibrate.tracing.values import with_texts

Outcome = Literal["passed", "failed", "error", "not_applicable", "skipped"]

WORST_FIRST: tuple[Outcome, ...] = ("failed", "error", "not_applicable", "passed", "skipped")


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


def hide_secrets(result: CaseResult, hide: Callable[[str], str]) -> None:
    """Once it has been scored, take out whatever the application or a metric let slip."""
    result.case = Case.model_validate(with_texts(json.loads(as_json(result.case)), hide))
    for one in result.metrics:
        one.reason, one.label = with_texts([one.reason, one.label], hide)
        one.steps = with_texts(json.loads(as_json(one.steps)), hide)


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
