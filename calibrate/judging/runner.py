"""The one way to run a judge. Nothing else opens a session or makes a sampler."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from calibrate.core.case import Case
from calibrate.core.errors import ProviderError
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.core.spill import SpillList
from calibrate.core.usage import UnitCost, Usage
from calibrate.engine.forecast import Forecast, Rehearsal
from calibrate.engine.options import RunOptions
from calibrate.engine.sampler import CaseSlot, Sampler
from calibrate.engine.session import Session
from calibrate.judging.criteria import CriterionSampler
from calibrate.judging.measurements import Measurements
from calibrate.judging.status import is_judge, is_judge_of, lock_under, same_judge
from calibrate.metrics.base import Definition, Metric
from calibrate.metrics.criterion import OnCriterion, whole_of
from calibrate.metrics.identity import sources_of
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked
from calibrate.render.progress import progress
from calibrate.tracing import current

Advance = Callable[[Score], None]
_Job = tuple["JudgeRun", int, int, CaseSlot, int]
"""A run, a case's position, the repeat, its slot, and how many more of its repeats follow."""

T = TypeVar("T")

JUDGES_OFF = "judges are switched off"


def _skip_if_switched_off(metric: Metric) -> None:
    """Under pytest's `--no-judges`, a test that needs a judge is skipped before any call."""
    if current.test is not None and current.test.options.calibrate_no_judges and is_judge(metric):
        from unittest import SkipTest

        raise SkipTest(JUDGES_OFF)


class JudgeRun:
    """The scores that a judge has given some cases, all from one period. `JudgeRunner` makes it.

    It starts from the scores of `locked`, if it is given an entry whose samples it continues.
    """

    def __init__(
        self, sampler: Sampler, measurements: Measurements, locked: Locked | None, shown: bool
    ) -> None:
        self.sampler, self.metric, self.measurements = sampler, sampler.metric, measurements
        self.locked, self._shown = locked, shown
        self._slots: SpillList[str] = SpillList()
        opened = locked.sampled_at if locked else sampler.sampled_at
        self.sampled_at = opened or round(time.time(), 3)
        if locked:
            measurements.add_locked(locked)
            sampler.usage.models.update({k: set(names) for k, names in locked.models.items()})
        self.from_lock = measurements.counts()
        """How many of each case's scores came from the lock."""
        self._unpriced = len(measurements)

    def on(self, cases: Sequence[Case], labelled: Sequence[str] = ()) -> "JudgeRun":
        """The same judge on other cases, with samples of their own."""
        if self.measurements.cases:  # equal cases are told apart by the order of their slots
            self._subject(len(self.measurements.cases) - 1)
        return JudgeRun(self.sampler, Measurements(cases, labelled), None, self._shown)

    def carried_to(self, cases: Sequence[Case], labelled: Sequence[str]) -> "JudgeRun":
        """The same judge on other cases. Any that it already has keeps its samples."""
        other, reads, own = self.on(cases, labelled), self.metric.reads, self.measurements.by_id
        moved = {}
        for at, case in enumerate(cases):
            if case.id in own and own[case.id].hash(reads) == case.hash(reads):
                moved[was := own.position(case.id)] = at
                other._slots.append(self._slots[was])
            else:
                other._subject(at)
        for at, repeat, score in self.measurements:
            if at in moved:
                other.measurements.add(moved[at], repeat, score)
        return other

    async def recall(self, repeats: int, *, reasons: bool = False) -> None:
        """Take what the store has, with no call. With `reasons`, also for scores from the lock."""
        if self.sampler.sampled_at is None or not (reasons or self.measurements.missing(repeats)):
            return
        for at, held in enumerate(self.measurements.counts().tolist()):
            for repeat in range(max(repeats, held)):
                if (known := self.measurements.has(at, repeat)) and not reasons:
                    continue
                if (score := await self.sampler.recall(self._subject(at), repeat)) is not None:
                    self.measurements.add(at, repeat, score)
                    self._unpriced -= known

    async def complete(self, repeats: int, *others: "JudgeRun") -> None:
        """Measure all that is missing. The calls of `others`, on as many cases, go in between."""
        runs = [self, *others]
        if missing := sum(run.measurements.missing(repeats) for run in runs):
            with self.progress(missing) as advance:
                await self._work(self._missing(runs, repeats), advance)
        self.sampler.finish()

    async def measure(self, jobs: Iterable[tuple[int, int]], advance: Advance) -> None:
        """Measure some repeats of some cases, named by position, unless they have a score."""
        wanted = [job for job in jobs if not self.measurements.has(*job)]
        left = Counter(at for at, _ in wanted)

        def planned() -> Iterator[_Job]:
            for at, repeat in wanted:
                left[at] -= 1
                yield self, at, repeat, self._subject(at), left[at]

        if wanted:
            await self._work(planned(), advance)

    def progress(self, total: int) -> AbstractContextManager[Advance]:
        return progress(self.metric.name, total, self.sampler.usage, self._shown)

    def ratings(
        self, scale: Scale, criterion: str | None, only: Sequence[tuple[int, int]] | None = None
    ) -> Ratings:
        name, threshold, cuts = self.metric.name, self.metric.threshold, self.metric.cuts
        return self.measurements.ratings(name, scale, threshold, cuts, criterion, only)

    @property
    def unit_cost(self) -> UnitCost:
        """What a verdict costs and how long it takes: by the replies read, or else by the lock."""
        found = self.sampler.usage.per_verdict(len(self.measurements) - self._unpriced)
        if found.seconds is None and self.locked:
            return UnitCost(*map(self.locked.figures.get, UnitCost._fields))
        return found

    @property
    def usage(self) -> Usage:
        """The sampler's usage, with the lock's scores counted at what a verdict costs."""
        usage, verdicts, (usd, seconds) = self.sampler.usage, len(self.measurements), self.unit_cost
        if not self._unpriced or seconds is None:
            return usage
        total = None if usd is None else usd * verdicts / 1000
        return replace(usage, replies=verdicts, reply_usd=total, reply_seconds=seconds * verdicts)

    def _subject(self, at: int) -> CaseSlot:
        cases = self.measurements.cases
        while len(self._slots) <= at:
            self._slots.append(self.sampler.subject(cases[len(self._slots)]).slot)
        return CaseSlot(cases[at], self._slots[at])

    def _missing(self, runs: Sequence["JudgeRun"], repeats: int) -> Iterator[_Job]:
        """Round by round in each block, which is one case where its repeats can share a prompt."""
        everything, size = range(len(self.measurements.cases)), self.sampler.block_size
        for first in everything[::size]:
            block = everything[first : first + size]
            subjects = [list(map(run._subject, block)) for run in runs]
            jobs = [
                (run, at, repeat, subject)
                for repeat in range(repeats)
                for at, *alike in zip(block, *subjects, strict=True)
                for run, subject in zip(runs, alike, strict=True)
                if not run.measurements.has(at, repeat)
            ]
            left = Counter(job[:2] for job in jobs)
            for job in jobs:
                left[job[:2]] -= 1
                yield *job, left[job[:2]]

    async def _work(self, jobs: Iterable[_Job], advance: Advance) -> None:
        async def do(job: _Job) -> None:
            run, at, repeat, subject, again = job
            _skip_if_switched_off(self.metric)
            score = await self.sampler.measure(subject, repeat, again)
            run.measurements.add(at, repeat, score)
            advance(score)

        async with self.sampler.alone():
            await self.sampler.session.work(jobs, do)


class JudgeRunner:
    """Runs judges with one budget, store and lock. Use it with `async with`.

    A judge that was accepted always runs with the steps that it was accepted with. The lock lies
    under `root`, and so does the store, unless `store` names another folder.
    """

    def __init__(
        self,
        root: Path,
        options: RunOptions | None = None,
        concurrency: int | None = None,
        *,
        store: Path | None = None,
        lock: Lock | None = None,
        show_progress: bool = True,
    ) -> None:
        self.root, self.session = root, Session(store or root, concurrency, options)
        # A bar would stand still for hours while a batch runs.
        self.shown = show_progress and not self.session.options.batch
        self._last_criterion: dict[tuple[object, ...], CriterionSampler] = {}
        if lock is not None:
            self.lock = lock

    async def __aenter__(self) -> Self:
        await self.session.__aenter__()
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self.session.__aexit__(*raised)

    @cached_property
    def lock(self) -> Lock:
        return lock_under(self.root)

    def sampler(
        self, metric: Metric, purpose: str, *, fresh: bool = False, reuse: bool = True
    ) -> Sampler:
        """What measures one case at a time. Samples of one `purpose` never serve another."""
        steps = self._steps(metric)
        return self._sampler(metric, steps, fresh=fresh, purpose=purpose, reuse=reuse)

    def _steps(self, metric: Metric) -> Definition | None:
        sources_of(metric, self.root)
        return locked_steps(metric, self.lock)

    def _sampler(self, metric: Metric, steps: Definition | None, **how: Any) -> Sampler:
        if not isinstance(metric, OnCriterion):
            return Sampler(self.session, metric, generated=steps, **how)
        key = id(metric.whole), *how.items()
        sampler = CriterionSampler(self.session, metric, generated=steps, **how)
        self._last_criterion[key] = sampler.after(self._last_criterion.get(key))
        return sampler

    def start(
        self,
        metric: Metric,
        cases: Sequence[Case],
        labelled: Sequence[str] = (),
        *,
        purpose: str = "calibration",
        fresh: bool = False,
    ) -> JudgeRun:
        """A run that has no scores yet. Stored replies stand in for calls, unless `fresh`."""
        sampler = self.sampler(metric, purpose, fresh=fresh)
        return JudgeRun(sampler, Measurements(cases, labelled), None, self.shown)

    def resume(
        self,
        metric: Metric,
        cases: Sequence[Case],
        labelled: Sequence[str] = (),
        *,
        fresh: bool = False,
        baseline: Locked | None = None,
    ) -> JudgeRun:
        """A run that starts from the judge's scores in the lock, or failing that in `baseline`.

        It does not where the store has newer samples, or `fresh` asks for them.
        """
        sources_of(metric, self.root)
        entries = filter(None, (self.lock.entry(metric), baseline))
        locked = next((one for one in entries if is_judge_of(one, metric)), None)
        if locked is None:
            return self.start(metric, cases, labelled, fresh=fresh)
        since, steps = locked.sampled_at, locked.generated
        sampler = self._sampler(metric, steps, fresh=fresh, since=since)
        newer = fresh or (sampler.sampled_at or since) > since
        continued = None if newer else locked
        return JudgeRun(sampler, Measurements(cases, labelled), continued, self.shown)

    async def ask_once(
        self, metric: Metric, cases: Sequence[Case], purpose: str, *, fresh: bool = False
    ) -> tuple[list[Score], Usage]:
        """One whole score for each case, with its working, and what they cost."""
        sampler, scores = self.sampler(metric, purpose, fresh=fresh), dict[int, Score]()
        subjects = list(map(sampler.subject, cases))

        async def do(at: int) -> None:
            _skip_if_switched_off(metric)
            scores[at] = await sampler.measure(subjects[at], 0)
            advance(scores[at])

        with progress(metric.name, len(cases), sampler.usage, self.shown) as advance:
            await self.session.work(range(len(cases)), do)
        sampler.finish()
        return [scores[at] for at in range(len(cases))], sampler.usage

    async def forecast(
        self, metric: Metric, cases: Iterable[Case], repeats: int, *, fresh: bool = False
    ) -> Forecast:
        """What a calibration would send and cost, found with no call and no key."""
        steps = self._steps(metric)
        rehearsal = Rehearsal(self.session, metric, fresh=fresh, generated=steps)
        return await rehearsal.run(cases, repeats)


def locked_steps(metric: Metric, lock: Lock) -> Definition | None:
    """What a model wrote for this judge when it was accepted."""
    return next((locked.generated for locked in same_judge(metric, lock)), None)


async def each_judge(
    judges: Sequence[Judge],
    work: Callable[[JudgeRunner, int], Coroutine[Any, Any, T]],
    options: RunOptions,
    lock: Lock | None = None,
) -> list[T]:
    """Do `work` for each of a project's judges, given a runner and the judge's position.

    Judges go in turn, or in batch mode all at once, as each takes hours. One with no key goes
    first, so that it either needs no call or fails before another is paid for.
    """
    options.check(judge.metric for judge in judges)

    results: dict[int, T] = {}

    async def one(criteria: list[int]) -> None:
        first = judges[criteria[0]]
        root, concurrency = first.project.root, first.config.concurrency
        async with JudgeRunner(root, options, concurrency, lock=lock) as runner:
            for at in criteria:
                results[at] = await work(runner, at)

    ready = [_ready(judge.metric) for judge in judges]
    order = sorted(sharing_calls(judges), key=lambda criteria: ready[criteria[0]])
    for criteria in order:
        if not (options.batch and ready[criteria[0]]):
            await one(criteria)
    await together([one(criteria) for criteria in order if criteria[0] not in results])
    return [results[at] for at in range(len(judges))]


async def together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Do it all at once. If one part fails, the others end before their stores are closed."""
    tasks = list(map(asyncio.create_task, work))
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def sharing_calls(judges: Sequence[Judge]) -> list[list[int]]:
    """The judges' positions, with those of one judge's criteria together."""
    groups: dict[int, list[int]] = {}
    for at, judge in enumerate(judges):
        groups.setdefault(id(whole_of(judge.metric)), []).append(at)
    return list(groups.values())


def _ready(metric: Metric) -> bool:
    try:
        for model in metric.models:
            model.check()
    except ProviderError:
        return False
    return True
