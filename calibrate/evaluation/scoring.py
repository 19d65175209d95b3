"""Scoring a case and the components in its trace: what `evaluate` and `assert_test` share."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from calibrate.core.case import Case
from calibrate.core.errors import CalibrateError, InputError, NoVerdictError
from calibrate.core.ratings import Ratings
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.engine.sampler import CaseSlot, Sampler
from calibrate.evaluation.application import component_case, within
from calibrate.evaluation.case_result import WORST_FIRST, MetricResult, Outcome
from calibrate.evaluation.configs import ErrorConfig
from calibrate.judging.runner import JUDGES_OFF as JUDGES_OFF
from calibrate.judging.runner import JudgeRunner
from calibrate.judging.status import CalibrationStatus, is_judge
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import OnCriterion, each_criterion, full_name
from calibrate.metrics.function import MetricLike, as_metric
from calibrate.metrics.identity import fingerprint
from calibrate.tracing import spans
from calibrate.tracing.current import Trace
from calibrate.tracing.values import encodable

Metrics = MetricLike | Sequence[MetricLike]
"""One metric or several. A function of a case counts as a metric."""
Named = dict[str, Metric]
Subjects = dict[tuple[str, str], CaseSlot]
"""One case's places in the store, which its repeats share."""


class MeasurementError(CalibrateError):
    """A measurement failed, and errors were to be raised."""


def named(metrics: Metrics, prefix: str = "") -> Named:
    """Metrics by name, each checked. A function becomes a metric, and namesakes are numbered."""
    found: Named = {}
    seen: Counter[str] = Counter()
    for given in metrics if isinstance(metrics, list | tuple) else [metrics]:
        metric = as_metric(given)
        metric.check()
        if metric.cuts is not None and metric.labels is None:
            raise InputError(f"{metric.name} has `cuts` but no scale of its own to cut.")
        seen[name := full_name(metric)] += 1
        number = f"#{seen[name]}" if seen[name] > 1 else ""
        found[prefix + name + number] = metric
    return found


def lacking(name: str, metric: Metric, case: Case, supplied: Sequence[str] = ()) -> str | None:
    """What is wrong, if the case lacks a field that the metric needs and nothing will supply."""
    for field in metric.missing(case):
        if field not in supplied:
            return f"{name} needs `{field}`, which the case {case.id!r} lacks"
    return None


class MetricTask(NamedTuple):
    """One metric to run on one case. `span` is the component that the case came from."""

    name: str
    metric: Metric
    case: Case | NoVerdictError
    span: spans.Span | None = None


@dataclass
class CaseScorer:
    """Scores cases with metrics, and remembers which it has used."""

    runner: JudgeRunner
    errors: ErrorConfig
    reuse: bool = False
    require_calibrated: bool = False
    judges: bool = True
    """Without them, a metric that `is_judge` is skipped."""
    salt: str = ""
    """Keeps the stored samples of a test's later assertions apart from its first one's."""
    repeats: int = 1
    """How many times each case is judged with the same answer."""

    def __post_init__(self) -> None:
        self.samplers: dict[tuple[str, int], Sampler] = {}
        self._statuses: dict[int, CalibrationStatus] = {}
        self._given: dict[str, Counter[str | None]] = {}
        """For code that lists no criteria: how often it gave each, and under None, gave any."""
        self._components: dict[tuple[str, int], tuple[object, Named]] = {}

    def admit(self, metrics: Named) -> None:
        """Refuse, before anything is paid for, a judge that is not calibrated or has no key."""
        for name, metric in metrics.items():
            if (name, id(metric)) in self.samplers or (not self.judges and is_judge(metric)):
                continue
            found = self._statuses[id(metric)] = CalibrationStatus.of(metric, self.runner.lock)
            if self.require_calibrated and not found.calibrated and is_judge(metric):
                first = "Run" if fingerprint(metric) else "Give it a `version`, and run"
                raise InputError(
                    f"the judge {name} is {found}, and a calibrated one is required. {first} "
                    "`calibrate accept`. It must be in calibrate.toml, and in Python come from "
                    "load_judge(NAME)."
                )
            for model in () if self.reuse else metric.models:
                model.check()
            sampler = self.runner.sampler(metric, "evaluation", reuse=self.reuse)
            self.samplers[name, id(metric)] = sampler

    def components(self, calls: Iterable[spans.Span], whole: Case) -> list[MetricTask]:
        """The metrics that are still to run on these calls and the calls under them."""
        tasks = []
        for span in within(calls):
            given, span.metrics = span.metrics, ()
            if not given:
                continue
            if (key := (span.name, id(given))) not in self._components:
                self._components[key] = given, named(given, f"{span.name}/")
                self.admit(self._components[key][1])
            metrics = self._components[key][1]
            case: Case | NoVerdictError
            try:
                if span.error is not None:
                    raise NoVerdictError("application", f"{span.name} raised {span.error}")
                case = component_case(span, whole, metrics.values())
            except NoVerdictError as error:
                case = error
            tasks += [MetricTask(*pair, case, span) for pair in metrics.items()]
        return tasks

    async def score(
        self,
        tasks: Sequence[MetricTask],
        repeat: int,
        subjects: Subjects,
        trace: Trace | None = None,
    ) -> list[MetricResult]:
        """A result for each task. With a `trace` that has spans, the judging is added to it."""
        if trace is not None and trace.spans:
            work = (self._traced(task, repeat, subjects, trace) for task in tasks)
        else:
            work = (self._result(task, repeat, subjects) for task in tasks)
        alone = len(tasks) == 1 or self.runner.session.concurrency == 1
        if alone or sum(bool(task.metric.models) for task in tasks) < 2:
            return [result for one in work for result in await one]
        results = []
        for some in await asyncio.gather(*work, return_exceptions=True):
            if isinstance(some, BaseException):
                raise some
            results += some
        return results

    def total(self, usage: Usage) -> None:
        """Put what has been spent so far into `usage`, for a progress bar."""
        each = [sampler.usage for sampler in self.samplers.values()]
        costs = [one.cost_usd for one in each]
        usage.requests = sum(one.requests for one in each)
        usage.cost_usd = None if None in costs else sum(filter(None, costs))

    def finish(self) -> None:
        for sampler in self.samplers.values():
            sampler.finish()

    def entries(self) -> list[dict[str, Any]]:
        """Every metric used, as an entry of a run's `judges`."""
        return [self._entry(name, sampler) for (name, _), sampler in self.samplers.items()]

    async def _traced(
        self, task: MetricTask, repeat: int, subjects: Subjects, trace: Trace
    ) -> list[MetricResult]:
        span = spans.begin(trace, task.span, task.name.rpartition("/")[2], spans.METRIC)
        with spans.inside(trace, span):
            results = await self._result(task, repeat, subjects)
        span.end()
        worst = min(results, key=lambda result: WORST_FIRST.index(result.outcome))
        span.output = worst.reason
        span.attributes = {"outcome": worst.outcome, "score": worst.score}
        for result in results:
            result.span_id = task.span.id if task.span else None
        return results

    async def _result(
        self, task: MetricTask, repeat: int, subjects: Subjects
    ) -> list[MetricResult]:
        """The metric's result; or if it judges several criteria, one named for each."""
        name, metric, case, _ = task
        if (sampler := self.samplers.get((name, id(metric)))) is None:
            return [MetricResult(name, "skipped", None, metric.threshold, reason=JUDGES_OFF)]
        if isinstance(case, NoVerdictError):
            score = Score.failed(case.kind, str(case))
        elif problem := lacking(name, metric, case):
            if self.errors.missing == "skip":
                return [MetricResult(name, "skipped", None, metric.threshold, reason=problem)]
            score = Score.failed("missing_field", problem)
        else:
            subject, again = self._subject(name, sampler, case, subjects), self.repeats - 1 - repeat
            score = await sampler.measure(subject, repeat, max(again, 0))
        if self.require_calibrated:
            found = self._statuses[id(metric)].answered_by(sampler.usage.models)
            if found.other_models:
                score = Score.failed("not_calibrated", f"the judge is {found}")
        if len(criteria := each_criterion(metric)) > 1:
            return [
                self._judged(f"{name}.{one.criterion}", task._replace(metric=one), one.pick(score))
                for one in criteria
                if isinstance(one, OnCriterion)
            ]
        if not score.criteria:
            return [self._judged(name, task, score)]
        self._given.setdefault(name, Counter()).update([None, *score.criteria])
        return [self._judged(f"{name}.{key}", task, one) for key, one in score.criteria.items()]

    def _judged(self, name: str, task: MetricTask, score: Score) -> MetricResult:
        metric, case = task.metric, task.case
        score = score if metric.cuts is None else _cut(metric, score)
        outcome: Outcome
        if score.value is not None:
            outcome = "passed" if metric.passes(score) else "failed"
        elif score.error is None:
            outcome = "skipped" if self.errors.not_applicable == "skip" else "not_applicable"
        elif self.errors.errors == "raise":
            on = f" on the case {case.id!r}" if isinstance(case, Case) else ""
            raise MeasurementError(f"{name}{on}: error ({score.error}): {score.reason}")
        else:
            outcome = "error"
        said = (score.label, encodable(str(score.reason)), score.error, score.steps or None)
        return MetricResult(name, outcome, score.value, metric.threshold, *said)

    def _subject(self, name: str, sampler: Sampler, case: Case, subjects: Subjects) -> CaseSlot:
        if sampler.sampled_at is None:
            return sampler.subject(case)
        if (key := (name, case.hash(sampler.metric.reads))) not in subjects:
            subjects[key] = sampler.subject(case)
        return CaseSlot(case, subjects[key].slot + self.salt)

    def _entry(self, name: str, sampler: Sampler) -> dict[str, Any]:
        metric, usage, found = sampler.metric, sampler.usage, self._statuses[id(sampler.metric)]
        found = found.answered_by(usage.models)
        entry: dict[str, Any] = {"name": name, "fingerprint": fingerprint(metric)}
        entry |= {"threshold": metric.threshold, "cuts": metric.cuts and list(metric.cuts)}
        if (judge := is_judge(metric)) or found.locked:
            entry |= {"standing": str(found), "calibrated": found.calibrated, "kappa": found.kappa}
        # A plain function's calls are shown only where they were paid for, or capped.
        if judge or usage.unmeasured or usage.cost_usd or usage.from_store:
            entry["usage"] = usage.to_record()
        if given := self._given.get(name):
            answers = given[None]
            lacks = {key: answers - n for key, n in given.items() if key and n < answers}
            entry |= {"lacks": lacks} if lacks else {}
        return entry


def _cut(metric: Metric, score: Score) -> Score:
    """The score of the level that the cuts give, just as a calibration would count it."""
    if score.value is None or (scale := metric.labels) is None:
        return score
    rated = Ratings.from_scores("", [("", 0, score)], scale, metric.threshold, metric.cuts)
    if not rated.valid[0]:
        return Score.failed("off_scale", f"{score.label!r} is not on the scale {scale}")
    level = Score.on(scale, float(rated.value[0]))
    steps = {**score.steps, "before_cuts": score.label}
    return replace(score, value=level.value, label=level.label, steps=steps)
