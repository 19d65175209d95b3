"""The end of one test, in the process that ran it."""

import json
from typing import TYPE_CHECKING, Any

import pytest

from calibrate.core.digest import digest
from calibrate.models.secrets import without_keys
from calibrate.pytest_plugin.repeats import without_repeat
from calibrate.tracing import spans
from calibrate.tracing.current import RunningTest
from calibrate.tracing.values import as_text, encodable

if TYPE_CHECKING:
    from calibrate.core.case import Case
    from calibrate.store.results import CaseResult

PASSED = "Passed"


def conclude_test(test: RunningTest, failure: Exception | None) -> None:
    """Score the components that no assertion covered. One that fails, fails the test."""
    __tracebackhide__ = True
    calls, test.calls = test.calls, []
    if any(span.metrics for call in calls for _, span in call.walk()):
        try:
            _judge_components(test, calls)
        except Exception as own:
            if failure is None:
                raise
            failure.add_note(str(own))
    if test.unjudged and failure is None:
        pytest.skip("judges are switched off; its other checks passed")


def attach(test: RunningTest, report: pytest.TestReport) -> None:
    """Put the test's results on its last report, in plain values that xdist can carry."""
    payload: dict[str, Any]
    try:
        from calibrate.store.results import to_rows

        spans.close(test, without_keys)
        results = _results(test)
        payload = {"rows": list(map(to_rows, results)), "judges": test.judges}
        payload["item"] = test.unit and [results[0].item_id, *map(_json, test.unit.values())]
        text = json.dumps(payload)
    except Exception as error:
        text = json.dumps({"trouble": f"{type(error).__name__}: {error}"})
    report.calibrate = text  # type: ignore[attr-defined]


def _judge_components(test: RunningTest, calls: list[spans.Span]) -> None:
    __tracebackhide__ = True
    from calibrate.api.assertions import conclude, score_case
    from calibrate.engine.sync import run_sync
    from calibrate.evaluation.configs import ErrorConfig
    from calibrate.evaluation.traced import completed

    concluded = []
    for about in _by_question(calls):
        case = completed(_own_case(test, about), about, ())
        concluded.append(run_sync(score_case(case, {}, about, ErrorConfig())))
        test.assertions += [concluded[-1][0]] * bool(concluded[-1][0].metrics)
    for result, entries in concluded:
        if result.metrics:
            conclude(result, entries)


def _by_question(calls: list[spans.Span]) -> list[list[spans.Span]]:
    """Outermost calls in groups. Calling a function a second time begins another question."""
    groups: list[list[spans.Span]] = [[]]
    for call in calls:
        if any(call.name == earlier.name for earlier in groups[-1]):
            groups.append([])
        groups[-1].append(call)
    return groups


def _own_case(test: RunningTest, calls: list[spans.Span]) -> "Case":
    """The case that a test stands for: its dataset's, its `llm_unit` arguments, or its call's."""
    from calibrate.core.case import Case

    if isinstance(test.case, Case):
        return test.case.model_copy(update={"actual_output": None, "tools_called": None})
    unit = test.unit or {}
    asked = [value for call in calls for value in call.input.values() if isinstance(value, str)]
    texts = {
        part: as_text(value[part] if list(value) == [part] else value)
        for part in ("input", "expected_output")
        if (value := unit.get(part)) is not None
    }
    fields = {"input": next(iter(asked), None), **texts, "metadata": unit.get("metadata") or {}}
    return Case.model_validate(fields)


def _results(test: RunningTest) -> "list[CaseResult]":
    """A row for the test, which holds its assertion; or, if it made several, a row for each too."""
    from calibrate.evaluation.traced import completed
    from calibrate.store.results import CaseResult, MetricResult

    name = without_repeat(test.name) if test.options.calibrate_repeat > 1 else test.name
    parts: list[CaseResult] = test.assertions
    if len(parts) == 1:
        row, parts = CaseResult(name, parts[0].case, list(parts[0].metrics), "passed"), []
    else:
        calls = [
            call for call in test.spans[:1] for call in call.children if call.type != spans.METRIC
        ]
        row = CaseResult(name, completed(_own_case(test, calls), calls, ()), [], "passed")
    _set_outcome(row, test)
    row.seconds = sum(report.duration for report in test.reports)
    if test.unit is not None and row.outcome != "skipped":
        passed = not any(report.failed or report.skipped for report in test.reports)
        row.metrics.append(
            MetricResult(PASSED, "passed" if passed else "failed", passed + 0.0, 1.0)
        )
    row.spans = test.spans
    for number, part in enumerate(parts, 1):
        part.name, part.part = f"{name}#{number}", number
    for one in (row, *parts):
        one.repeat, one.item_id = test.repeat, one.case.content_id()
    if test.unit is not None:
        row.item_id = digest(test.unit)
    return [row, *parts]


def _set_outcome(row: "CaseResult", test: RunningTest) -> None:
    """Pytest has the last word, but a failure that only warned, or was expected, is no pass."""
    bad = [one for one in test.assertions if one.outcome not in ("passed", "skipped")]
    if failed := [report for report in test.reports if report.failed]:
        crash = getattr(failed[0].longrepr, "reprcrash", None)
        row.message = encodable(without_keys(crash.message if crash else failed[0].longreprtext))
        row.outcome = bad[-1].outcome if bad else "failed" if failed[0].when == "call" else "error"
        row.blocking = True
    elif any(report.skipped and hasattr(report, "wasxfail") for report in test.reports):
        row.outcome, row.message = "failed", "It was expected to fail."
    elif warned := [one for one in bad if not one.blocking]:
        row.outcome = warned[0].outcome
    elif any(report.skipped for report in test.reports):
        row.outcome = "skipped"


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False)
