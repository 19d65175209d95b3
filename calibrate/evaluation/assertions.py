"""Metrics as assertions."""

import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import SkipTest

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.inputs import FilePath
from calibrate.core.redaction import redact
from calibrate.data.cases import blocks
from calibrate.engine.sync import run_sync
from calibrate.evaluation import scoring
from calibrate.evaluation.application import answered, calls_about, completed, is_about, within
from calibrate.evaluation.case_result import CaseResult, judged
from calibrate.evaluation.configs import ErrorConfig
from calibrate.evaluation.scoring import JUDGES_OFF, CaseScorer, Metrics, MetricTask, Named
from calibrate.judging.runner import JudgeRunner
from calibrate.project.config import default_root, root_or_default
from calibrate.render.text import clip
from calibrate.store.database import StoreError
from calibrate.tracing import current
from calibrate.tracing.spans import Span

Judged = tuple[CaseResult, list[dict[str, Any]]]
"""A case's result, and the entries of the metrics that were used."""


_unwritable: set[Path] = set()
"""A failure to record must not fail a test, so replies for these go to a scratch folder."""


class ReportedFailureWarning(UserWarning):
    """A case failed that is marked flaky or lies in the production layer."""


async def assert_test_async(
    case: Case,
    metrics: Metrics = (),
    *,
    reuse: bool = False,
    require_calibrated: bool = False,
    error_config: ErrorConfig = ErrorConfig(),  # noqa: B008
    root: FilePath | None = None,
) -> CaseResult:
    """Raise `AssertionError` unless a case passes every metric. An error does not pass.

    Under pytest, what the test has called of a traced application is scored too, and supplies
    the fields that the case lacks. A flaky or production case that fails only warns.

    Args:
        case: The case to score.
        metrics: A metric or a function of a case, or a list of them.
        reuse: Let stored replies stand in for calls. By default judges are asked afresh.
        require_calibrated: Refuse a judge that is not in calibrate.lock as it stands.
        error_config: What to do where a measurement gives no score.
        root: The folder of the store and the lock. By default that of calibrate.toml, or here.

    Returns:
        The case's result, with each metric's score and reason.

    Example:
        >>> from calibrate.metrics import ExactMatch
        >>> case = Case(actual_output="30 days", expected_output="30 days")
        >>> assert_test(case, [ExactMatch()]).outcome
        'passed'
    """
    __tracebackhide__ = True
    return conclude(*await _judge(case, metrics, reuse, require_calibrated, error_config, root))


def assert_test(
    case: Case,
    metrics: Metrics = (),
    *,
    reuse: bool = False,
    require_calibrated: bool = False,
    error_config: ErrorConfig = ErrorConfig(),  # noqa: B008
    root: FilePath | None = None,
) -> CaseResult:
    # It concludes out here, so that a failure's traceback holds no frames of the event loop.
    __tracebackhide__ = True
    return conclude(*run_sync(_judge(case, metrics, reuse, require_calibrated, error_config, root)))


assert_test.__doc__ = assert_test_async.__doc__


async def _judge(
    case: Case,
    metrics: Metrics,
    reuse: bool,
    required: bool,
    errors: ErrorConfig,
    root: FilePath | None,
) -> Judged:
    if not isinstance(case, Case):
        raise InputError(f"assert_test takes a Case; got {case!r:.60}.")
    own, test = scoring.named(metrics), current.test
    calls = [] if test is None else _claim(test, case)
    # A dataset's case may hold an old answer, which must not stand in for the one just given.
    recorded = test is not None and case is test.parameter
    if recorded and any(is_about(case, c) and c.type not in ("retriever", "tool") for c in calls):
        whole = answered(case, calls, {}, own.values())
    else:
        whole = completed(case, calls, own.values())
    for name, metric in own.items() if errors.missing == "fail" else ():
        if problem := scoring.lacking(name, metric, whole):
            raise InputError(f"{problem}.")
    result, entries = await score_case(whole, own, calls, errors, reuse, required, root)
    if not result.metrics:
        raise InputError("give at least one metric, or first call a component that has some.")
    if test is not None:
        test.assertions.append(result)
    return result, entries


def _claim(test: current.RunningTest, case: Case) -> list[Span]:
    """The calls that an assertion is about. A second one on the same answer reads the same."""
    test.case = test.case or case
    ended = [call for call in test.calls if call.seconds is not None]
    earlier = test.covered.get(case.input, [])
    asked_again = any(is_about(case, call) for call in ended)
    if not ended or (not asked_again and any(is_about(case, call) for call in earlier)):
        return earlier
    calls = test.covered[case.input] = calls_about(case, ended)
    claimed = set(calls)
    test.calls = [call for call in test.calls if call not in claimed]
    return calls


async def score_case(
    case: Case,
    metrics: Named,
    calls: Sequence[Span],
    errors: ErrorConfig,
    reuse: bool = False,
    required: bool = False,
    root: FilePath | None = None,
) -> Judged:
    """Score a case and the components under `calls`, as the running test's flags ask."""
    test, folder = current.test, root_or_default(root).resolve()
    repeat, salt, judges, tracking = 0, "", True, True
    if test is not None:
        flags = test.options
        folder = default_root(Path(flags.calibrate_start)) if root is None else folder
        reuse, required = reuse or flags.calibrate_cache, required or flags.calibrate_required
        judges, tracking = not flags.calibrate_no_judges, flags.calibrate_tracking or reuse
        repeat, salt = test.repeat, f"/{len(test.assertions)}" if test.assertions else ""
    unjudged = [(span, span.metrics) for span in within(calls)]

    async def attempt(place: Path) -> Judged:
        for span, own in unjudged:
            span.metrics = own
        async with JudgeRunner(folder, store=place) as runner:
            scorer = CaseScorer(runner, errors, reuse, required, judges, salt)
            scorer.admit(metrics)
            tasks = [MetricTask(name, metric, case) for name, metric in metrics.items()]
            try:
                tasks += scorer.components(calls, case)
                results = await scorer.score(tasks, repeat, {}, test)
            finally:
                entries = scorer.entries()
                if test is not None:
                    test.judges += entries
            scorer.finish()
        return judged(case.id, case, results, blocks(case)), entries

    if tracking and folder not in _unwritable:
        try:
            return await attempt(folder)
        except StoreError as error:
            _unwritable.add(folder)
            if test is None:
                warnings.warn(f"Replies are not stored: {error}", stacklevel=1)
            else:
                test.trouble = str(error)
    return await attempt(Path(_scratch().name))


def conclude(result: CaseResult, entries: list[dict[str, Any]]) -> CaseResult:
    """Raise, warn or skip, as the result demands."""
    __tracebackhide__ = True
    standings = {entry["name"]: entry.get("standing") for entry in entries}
    if short := [one for one in result.metrics if one.outcome not in ("passed", "skipped")]:
        names = ", ".join(dict.fromkeys(one.name for one in short))
        lines = [f"{clip(names)} did not pass on the case {clip(result.name)}"]
        for one in short:
            standing = standings.get(one.name)
            lines.append(one.describe(2000) + (f" [judge: {standing}]" if standing else ""))
        said = redact("\n  ".join(lines))
        if result.blocking or any(one.outcome == "error" for one in short):
            raise AssertionError(said)
        warnings.warn(said, ReportedFailureWarning, stacklevel=3)
    elif result.outcome == "skipped" or any(m.reason == JUDGES_OFF for m in result.metrics):
        reason = next(m.reason for m in result.metrics if m.outcome == "skipped")
        if current.test is None or reason != JUDGES_OFF:
            raise SkipTest(reason)
        current.test.unjudged = True  # skipped at its end, so that its later checks still run
    return result


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="calibrate-")
