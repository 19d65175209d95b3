"""The one way to run a judge. Nothing else opens a session or makes a sampler."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from calibrate.core.case import Case
from calibrate.core.errors import ProviderError
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.engine.forecast import Forecast, Rehearsal
from calibrate.engine.options import RunOptions
from calibrate.engine.sampler import Sampler
from calibrate.engine.session import Session
from calibrate.judging.judge_run import JudgeRun
from calibrate.judging.measurements import Measurements
from calibrate.judging.status import lock_under, same_judge
from calibrate.metrics.base import Definition, Metric, fingerprint
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked
from calibrate.render.progress import progress

T = TypeVar("T")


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
        steps = locked_steps(metric, self.lock)
        return Sampler(
            self.session, metric, fresh=fresh, purpose=purpose, reuse=reuse, generated=steps
        )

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
        own, entries = fingerprint(metric), (self.lock.judges.get(metric.name), baseline)
        locked = next((one for one in entries if own and one and one.fingerprint == own), None)
        if locked is None:
            return self.start(metric, cases, labelled, fresh=fresh)
        since, steps = locked.sampled_at, locked.generated
        sampler = Sampler(self.session, metric, fresh=fresh, since=since, generated=steps)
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
        steps = locked_steps(metric, self.lock)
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

    async def one(at: int) -> T:
        root, concurrency = judges[at].project.root, judges[at].config.concurrency
        async with JudgeRunner(root, options, concurrency, lock=lock) as runner:
            return await work(runner, at)

    ready = [_ready(judge.metric) for judge in judges]
    order = sorted(range(len(judges)), key=ready.__getitem__)
    results = {at: await one(at) for at in order if not (options.batch and ready[at])}
    tasks = {at: asyncio.create_task(one(at)) for at in order if at not in results}
    try:
        await asyncio.gather(*tasks.values())
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)
    return [results[at] if at in results else tasks[at].result() for at in range(len(judges))]


def _ready(metric: Metric) -> bool:
    try:
        for model in metric.models:
            model.check()
    except ProviderError:
        return False
    return True
