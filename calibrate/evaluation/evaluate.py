"""Running metrics over an application's cases."""

import os
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import SkipTest

from calibrate.core.case import Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.inputs import CasesLike, ColumnNames, FilePath
from calibrate.core.redaction import redact
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.data.cases import blocks, iter_cases
from calibrate.data.dataset import Dataset, Version
from calibrate.data.frames import Origin
from calibrate.engine.concurrency import DEFAULT_CONCURRENCY
from calibrate.engine.options import RunOptions, checked_repeats
from calibrate.engine.sync import synchronous
from calibrate.evaluation import scoring
from calibrate.evaluation.application import FILLS, Application, Attempt, answered, failure
from calibrate.evaluation.case_result import CaseResult, judged
from calibrate.evaluation.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig
from calibrate.evaluation.recorder import Recorder
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.scoring import JUDGES_OFF, CaseScorer, Metrics, MetricTask, Subjects
from calibrate.judging.runner import JudgeRunner
from calibrate.judging.status import is_judge
from calibrate.project.config import root_or_default
from calibrate.project.git import git_commit
from calibrate.render.progress import progress
from calibrate.render.terminal import terminal
from calibrate.render.view import view_of
from calibrate.store.database import StoreError
from calibrate.store.runs import Run, item_id
from calibrate.tracing import current, spans
from calibrate.tracing.values import encodable

LOOK_AHEAD = 1000
"""How many cases of a generator are checked before the first call."""

_DONE, _ERRED = Score(1.0), Score.failed("error", "")

Attempts = Callable[[Case, int], Awaitable[Attempt]]


class _Job(NamedTuple):
    position: int
    case: Case
    item_id: str
    repeat: int
    subjects: Subjects


@dataclass
class EvaluationPlan:
    """What `evaluate` was asked to do. Its parameters are described there."""

    cases: Case | CasesLike
    metrics: Metrics = ()
    _: KW_ONLY
    repeats: int = 1
    identifier: str | None = None
    require_calibrated: bool = False
    min_pass_rate: float | None = None
    async_config: AsyncConfig = field(default_factory=AsyncConfig)
    display_config: DisplayConfig = field(default_factory=DisplayConfig)
    cache_config: CacheConfig = field(default_factory=CacheConfig)
    error_config: ErrorConfig = field(default_factory=ErrorConfig)
    max_cost: float | None = None
    max_calls: int | None = None
    batch: bool = False
    scheduler: str | None = None
    columns: ColumnNames | None = None
    encoding: str | None = None
    root: FilePath | None = None

    def __post_init__(self) -> None:
        checked_repeats(self.repeats)
        if self.min_pass_rate is not None and not 0 <= self.min_pass_rate <= 1:
            raise InputError(f"min_pass_rate runs from 0 to 1; got {self.min_pass_rate!r}.")
        if self.batch and not self.cache_config.store:
            raise InputError("a batch is collected through the store, so it needs `store`.")
        self.cases = [self.cases] if isinstance(self.cases, Case) else self.cases
        self.named = scoring.named(self.metrics)
        self.folder = root_or_default(self.root).resolve()
        self.concurrency = 1 if self.async_config.sequential else self.async_config.concurrency
        self.options = RunOptions(
            max_cost=self.max_cost,
            max_calls=self.max_calls,
            batch=self.batch,
            scheduler=self.scheduler,
            throttle=self.async_config.throttle,
        )
        self.paid = any(map(is_judge, self.named.values()))
        self.judges = current.test is None or not current.test.options.calibrate_no_judges
        if self.paid and not self.judges:
            raise SkipTest(JUDGES_OFF)

    def checked(self, supplied: Sequence[str] = (), needs_input: bool = False) -> Iterator[Case]:
        """The cases. Where calls will be paid for, bad input is first looked for in all of them."""

        def read() -> Iterator[Case]:
            required = self.named.items() if self.error_config.missing == "fail" else ()
            for case in iter_cases(self.cases, self.columns, self.encoding):
                if needs_input and case.input is None:
                    raise InputError(
                        f"the case {case.id!r} has no `input` to call the application with. "
                        "To be given the whole case, name its parameter `case`."
                    )
                for name, metric in required:
                    if problem := scoring.lacking(name, metric, case, supplied):
                        raise InputError(f"{problem}. Add it, name its column, or skip such cases.")
                yield case

        if (self.paid or supplied) and not isinstance(self.cases, Iterator):
            for _ in read():
                pass
        cases = read()
        return chain(list(islice(cases, LOOK_AHEAD)), cases)

    def runner(self, store: Path | None = None) -> JudgeRunner:
        shown = self.display_config.show_progress
        return JudgeRunner(
            self.folder, self.options, self.concurrency, store=store, show_progress=shown
        )

    def scorer(self, runner: JudgeRunner) -> CaseScorer:
        reuse, required = self.cache_config.reuse, self.require_calibrated
        if current.test is not None:
            flags = current.test.options
            reuse, required = reuse or flags.calibrate_cache, required or flags.calibrate_required
        scorer = CaseScorer(runner, self.error_config, reuse, required, self.judges)
        scorer.admit(self.named)
        return scorer

    async def run(self, cases: Iterable[Case], attempts: Attempts | None) -> Evaluation:
        kept = self.folder if self.cache_config.store else None
        with ExitStack() as stack:
            place = kept or Path(stack.enter_context(TemporaryDirectory()))
            async with self.runner(place) as runner:
                run = Run("evaluate", self.identifier, git_commit=git_commit(self.folder))
                run.dataset = self._source()
                recorder = Recorder(run, kept)
                result = await self._record(recorder, self.scorer(runner), cases, attempts)
        if self.display_config.print_results:
            print(terminal(view_of(result), self.display_config.show))
        origin = Origin.of_cases(self.cases, self.columns)
        return result if origin is None else replace(result, origin=origin)

    async def _record(
        self,
        recorder: Recorder,
        scorer: CaseScorer,
        cases: Iterable[Case],
        attempts: Attempts | None,
    ) -> Evaluation:
        version, strays, usage = Version(), current.strays, Usage()
        scorer.repeats = 1 if attempts else self.repeats

        async def do(job: _Job) -> None:
            result = await self._result(job, scorer, attempts)
            recorder.add(result)
            if self.paid or attempts:
                scorer.total(usage)
            advance(_ERRED if result.outcome == "error" else _DONE)

        total = None
        if isinstance(self.cases, Sized) and not isinstance(self.cases, str):
            total = len(self.cases) * self.repeats
        recorder.flush()  # a store that cannot be written is found before any call
        try:
            with progress("evaluating", total, usage, scorer.runner.shown) as advance:
                await scorer.runner.session.work(self._jobs(cases, version), do)
        except BaseException:
            with suppress(StoreError):
                recorder.add_judges(scorer.entries())
                recorder.finish(whole=False)
            raise
        recorder.add_judges(scorer.entries())
        scorer.finish()
        recorder.run.dataset_version = str(version)
        doubts = [
            f"{lost:,} calls of components with metrics ran in threads that belong to no case, and "
            "were not judged. Use asyncio.to_thread or contextvars.copy_context().run."
            for lost in [current.strays - strays]
            if lost and attempts
        ]
        anew = attempts is not None and self.repeats > 1
        return recorder.finish(doubts=doubts, min_pass_rate=self.min_pass_rate, answered_anew=anew)

    def _jobs(self, cases: Iterable[Case], version: Version) -> Iterator[_Job]:
        position = 0
        for case in cases:
            version.add((case,))
            asked, subjects = item_id(case), Subjects()
            for repeat in range(self.repeats):
                yield _Job(position, case, asked, repeat, subjects)
                position += 1

    async def _result(self, job: _Job, scorer: CaseScorer, attempts: Attempts | None) -> CaseResult:
        case, trace, message, parts = job.case, None, "", []
        subject: Case | NoVerdictError = case
        started = time.perf_counter()
        if attempts is not None:
            attempt = await attempts(case, job.repeat)
            trace, error = attempt.trace, attempt.error
            try:
                subject = case = answered(case, trace.calls, attempt.fields, self.named.values())
            except NoVerdictError as refused:
                error = error or refused
            if error is not None:
                if self.error_config.errors == "raise":
                    raise error
                message = encodable(redact(failure(error)))
            elif attempt.returned_none and any(
                "actual_output" in metric.missing(case) for metric in self.named.values()
            ):
                message = "the application returned None, so there is no answer to score."
            if message:
                subject = NoVerdictError("application", message)
            parts = scorer.components(trace.calls, case)
        tasks = [MetricTask(name, metric, subject) for name, metric in self.named.items()] + parts
        metrics = await scorer.score(tasks, job.repeat, job.subjects, trace)
        result = judged(job.case.id, case, metrics, blocks(case), message)
        result.item_id, result.position, result.repeat = job.item_id, job.position, job.repeat
        result.seconds = time.perf_counter() - started
        result.spans = () if trace is None else spans.close(trace)
        return result

    def _source(self) -> str | None:
        """The dataset's name: its path from the project's root, the same on every machine."""
        source = self.cases.source if isinstance(self.cases, Dataset) else self.cases
        if not isinstance(source, str | os.PathLike) or not Path(source).resolve().exists():
            return None
        path = Path(source).resolve()
        inside = path.is_relative_to(self.folder)
        return (path.relative_to(self.folder) if inside else path).as_posix()


async def evaluate_async(
    cases: Case | CasesLike,
    metrics: Metrics = (),
    *,
    app: Callable[..., Any] | None = None,
    repeats: int = 1,
    identifier: str | None = None,
    require_calibrated: bool = False,
    min_pass_rate: float | None = None,
    async_config: AsyncConfig = AsyncConfig(),  # noqa: B008
    display_config: DisplayConfig = DisplayConfig(),  # noqa: B008
    cache_config: CacheConfig = CacheConfig(),  # noqa: B008
    error_config: ErrorConfig = ErrorConfig(),  # noqa: B008
    max_cost: float | None = None,
    max_calls: int | None = None,
    batch: bool = False,
    scheduler: str | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    root: FilePath | None = None,
) -> Evaluation:
    """Score every case with every metric, print the result, and add it to the history.

    The run passes if no case fails, apart from flaky and production ones. Judges are asked
    afresh every time, unless `cache_config` says to reuse stored replies.

    Args:
        cases: A list or generator of cases or dicts, a `Dataset`, a frame, a file or a folder.
        metrics: A metric or a function of a case, or a list of them.
        app: A function that gives each case's answer, from its `input`. The components that it
            marks with `observe` are scored too.
        repeats: How many times to run each case, the application included.
        identifier: A name for the run in the history.
        require_calibrated: Refuse a judge that is not in calibrate.lock as it stands.
        min_pass_rate: Pass if this share of cases does, instead of failing on any one.
        async_config: How much happens at once.
        display_config: What is printed.
        cache_config: What is read from the store, and written to it.
        error_config: What to do where a measurement gives no score.
        max_cost: Stop judging at this many US dollars. The run is then inconclusive.
        max_calls: Stop judging at this many requests.
        batch: Ask judges through the provider's batch API.
        scheduler: The address of a Dask scheduler, for local models and Python judges.
        columns: The names of columns that are not recognised, as in `{"input": "Prompt"}`.
        encoding: The file's text encoding, if it is unusual.
        root: The folder of the store and the lock. By default that of calibrate.toml, or here.

    Example:
        >>> from calibrate.metrics import ExactMatch
        >>> case = Case(input="Refund window?", actual_output="30 days", expected_output="30 days")
        >>> quiet = DisplayConfig(print_results=False)
        >>> evaluate([case], [ExactMatch()], display_config=quiet).pass_rate
        1.0
    """
    plan = EvaluationPlan(**{name: value for name, value in locals().items() if name != "app"})
    if app is None:
        if not plan.named:
            raise InputError("give at least one metric, or an `app` whose components have some.")
        return await plan.run(plan.checked(), None)
    application = Application(app, plan.concurrency or DEFAULT_CONCURRENCY)
    checked = plan.checked(FILLS, not application.takes_case)
    return await plan.run(checked, lambda case, _: application.attempt(case))


evaluate = synchronous(evaluate_async)
