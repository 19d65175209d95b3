"""An evaluation's cases as a page lists them, each with its metrics and its trace."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from calibrate.evaluation.case_result import CaseResult, MetricResult
from calibrate.evaluation.result import Evaluation
from calibrate.render.text import count
from calibrate.render.view import ListedCase, Listing
from calibrate.tracing.values import as_text


def case_listing(result: Evaluation) -> Listing:
    title = f"{result.noun.capitalize()}s"
    return Listing(title, len(result.cases), lambda most: _entries(result, most))


def _entries(result: Evaluation, most: int) -> Iterator[ListedCase]:
    rest = (one for one in result.cases if one.outcome in ("passed", "skipped"))
    flaky = set(result.flaky)
    for one in islice(chain(result.failures(), rest), most):
        short = [
            metric.name for metric in one.metrics if metric.outcome not in ("passed", "skipped")
        ]
        passed = sum(metric.passed for metric in one.metrics)
        yield ListedCase(
            f"{one.name} · repeat {one.repeat + 1}" if result.summary.repeats > 1 else one.name,
            one.case,
            _summary(passed, short, one),
            {
                "Outcome": [
                    _word(one.outcome).capitalize(),
                    *(["Flaky"] if one.name in flaky else []),
                ],
                "Failing metric": list(dict.fromkeys(short)),
            },
            {
                "Metrics": [
                    (metric.name, _state(metric), metric.reason)
                    for metric in sorted(one.metrics, key=lambda metric: metric.passed)
                ],
                "Message": [("", "", one.message)] if one.message else [],
            },
            list(_spans(one)),
        )


def _summary(passed: int, short: list[str], one: CaseResult) -> dict[str, str]:
    met = {"Passed": f"{passed} of {count(len(one.metrics), 'metric')}"} if one.metrics else {}
    return met | ({"Failing": ", ".join(short)} if short else {})


def _word(outcome: str) -> str:
    return outcome.replace("_", " ")


def _state(metric: MetricResult) -> str:
    if metric.score is None:
        return f"error ({metric.error})" if metric.error else _word(metric.outcome)
    label = f" ({metric.label})" if metric.label else ""
    if metric.passed:
        return f"✓ {metric.score:.4g}{label}"
    return f"✕ {metric.score:.4g}{label}, needs {metric.threshold:g}"


def _spans(one: CaseResult) -> Iterator[dict[str, Any]]:
    """The trace as rows of a timeline, each with its place as shares of the whole."""
    if not one.spans:
        return
    began = min(call.started_at for call in one.spans)
    whole = max(call.started_at - began + (call.seconds or 0) for call in one.spans) or 1.0
    for depth, call in one.spans[0].walk():
        own = [metric for metric in one.metrics if metric.span_id == call.id]
        short = (_word(metric.outcome) for metric in own if not metric.passed)
        values = {
            "Input": call.input,
            "Output": call.output,
            "Error": call.error,
            **call.attributes,
        }
        took = (call.seconds or 0) * 1000
        yield {
            "name": call.name,
            "kind": call.type,
            "depth": depth,
            "start": round((call.started_at - began) / whole, 3),
            "width": round((call.seconds or 0) / whole, 3),
            "took": f"{took:,.0f} ms" if took >= 10 else f"{took:.1f} ms",
            "mark": "raised" if call.error else next(short, ""),
            "fields": {key: as_text(value) for key, value in values.items() if value is not None},
            "remarks": [(metric.name, _state(metric), metric.reason) for metric in own],
        }
