"""One judge on one list of cases. Only the scores that it lacks are called for."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from calibrate.core.case import Case
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.core.spill import SpillList
from calibrate.core.usage import UnitCost, Usage
from calibrate.engine.sampler import CaseSlot, Sampler
from calibrate.judging.measurements import Measurements
from calibrate.project.lock import Locked
from calibrate.render.progress import progress

Advance = Callable[[Score], None]
_Job = tuple["JudgeRun", int, int, CaseSlot]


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
        wanted = (job for job in jobs if not self.measurements.has(*job))
        await self._work(((self, at, repeat, self._subject(at)) for at, repeat in wanted), advance)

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
        """Round by round, so that a provider has cached a prompt by the time it is sent again."""
        everything, size = range(len(self.measurements.cases)), self.sampler.block_size
        for first in everything[::size]:
            block = everything[first : first + size]
            subjects = [list(map(run._subject, block)) for run in runs]
            for repeat in range(repeats):
                for at, *alike in zip(block, *subjects, strict=True):
                    for run, subject in zip(runs, alike, strict=True):
                        if not run.measurements.has(at, repeat):
                            yield run, at, repeat, subject

    async def _work(self, jobs: Iterable[_Job], advance: Advance) -> None:
        async def do(job: _Job) -> None:
            run, at, repeat, subject = job
            score = await self.sampler.measure(subject, repeat)
            run.measurements.add(at, repeat, score)
            advance(score)

        await self.sampler.session.work(jobs, do)
