"""The end of one test, in the process that ran it."""

import json
from typing import Any

import pytest

from calibrate.core.case import Case
from calibrate.core.identity import digest
from calibrate.core.redaction import redact
from calibrate.engine.sync import run_sync
from calibrate.evaluation.application import asked_in, by_question, is_about
from calibrate.evaluation.assertions import conclude, score_case
from calibrate.evaluation.case_result import CaseResult, MetricResult, to_rows
from calibrate.evaluation.configs import ErrorConfig
from calibrate.pytest_plugin.repeats import without_repeat
from calibrate.store.runs import item_id
from calibrate.tracing import spans
from calibrate.tracing.current import RunningTest
from calibrate.tracing.values import as_text, encodable, with_texts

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
        spans.close(test)
        results = _results(test)
        payload = {"rows": list(map(to_rows, results)), "judges": test.judges}
        payload["item"] = test.unit and [results[0].item_id, *map(_json, test.unit.values())]
        text = json.dumps({**payload, "trouble": test.trouble})
    except Exception as error:
        text = json.dumps({"trouble": f"{type(error).__name__}: {error}"})
    report.calibrate = text  # type: ignore[attr-defined]


def _judge_components(test: RunningTest, calls: list[spans.Span]) -> None:
    __tracebackhide__ = True

    own, groups, concluded = _own_case(test), by_question(calls), []
    for about in groups:
        # What the test expects of its own case says nothing about another question.
        its_own = len(groups) == 1 and not test.assertions
        its_own |= any(is_about(own, call) for call in about)
        case = asked_in(own if its_own else Case(), about)
        concluded.append(run_sync(score_case(case, {}, about, ErrorConfig())))
        if concluded[-1][0].metrics:
            test.assertions.append(concluded[-1][0])
    for result, entries in concluded:
        if result.metrics:
            conclude(result, entries)


def _own_case(test: RunningTest) -> Case:
    """The case that a test stands for, or else one made of its `llm_unit` arguments."""
    if isinstance(test.case, Case):
        return test.case
    unit = test.unit or {}
    texts = {
        part: as_text(value[part] if list(value) == [part] else value)
        for part in ("input", "expected_output")
        if (value := unit.get(part)) is not None
    }
    return Case.model_validate({**texts, "metadata": unit.get("metadata") or {}})


def _results(test: RunningTest) -> list[CaseResult]:
    """A row for the test, which holds its assertion; or, if it made several, a row for each too."""

    name = without_repeat(test.name) if test.options.calibrate_repeat > 1 else test.name
    parts: list[CaseResult] = test.assertions
    if len(parts) == 1:
        row, parts = CaseResult(name, parts[0].case, list(parts[0].metrics), "passed"), []
    else:
        calls = test.spans[0].children if test.spans else []
        row = CaseResult(name, asked_in(_own_case(test), calls), [], "passed")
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
        one.repeat, one.item_id = test.repeat, item_id(one.case)
    if test.unit or test.case:
        row.item_id = digest(test.unit) if test.unit else item_id(test.case)
    return [row, *parts]


def _set_outcome(row: CaseResult, test: RunningTest) -> None:
    """Pytest has the last word, but a failure that only warned, or was expected, is no pass."""
    bad = [one for one in test.assertions if one.outcome not in ("passed", "skipped")]
    if failed := [report for report in test.reports if report.failed]:
        crash = getattr(failed[0].longrepr, "reprcrash", None)
        row.message = encodable(redact(crash.message if crash else failed[0].longreprtext))
        asserted = failed[0].when == "call" and not row.message.startswith("calibrate.")
        asserted &= not test.raised or test.unit is not None
        row.outcome = bad[-1].outcome if bad else "failed" if asserted else "error"
        row.blocking = True
    elif any(report.skipped and hasattr(report, "wasxfail") for report in test.reports):
        row.outcome, row.message = "failed", "It was expected to fail."
    elif warned := [one for one in bad if not one.blocking]:
        row.outcome = warned[0].outcome
    elif any(report.skipped for report in test.reports):
        row.outcome = "skipped"


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(with_texts(value, redact), ensure_ascii=False)
