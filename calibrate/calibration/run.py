"""Calibrating a live judge."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from calibrate.calibration.gold import GoldSet, load_gold
from calibrate.calibration.history import record_calibration
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.core.errors import ProviderError
from calibrate.core.scale import Scale
from calibrate.core.usage import Usage
from calibrate.data.layout import Overrides
from calibrate.engine.forecast import Forecast, Rehearsal
from calibrate.engine.options import RunOptions, checked_repeats
from calibrate.engine.sampler import CaseSlot, Sampler, Scores
from calibrate.engine.session import Session
from calibrate.engine.sync import synchronous
from calibrate.judging.measurements import Collected
from calibrate.metrics.base import Metric
from calibrate.metrics.function import as_metric
from calibrate.project.config import root_or_default
from calibrate.project.judges import Judge
from calibrate.render.progress import progress

T = TypeVar("T")


async def calibrate_judge_async(
    judge: Metric | Callable[[Case], Any],
    cases: Any,
    labels: Any = None,
    *,
    repeats: int = 5,
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    columns: Overrides | None = None,
    encoding: str | None = None,
    unlabelled: bool = False,
    limit: int | None = None,
    concurrency: int | None = None,
    fresh: bool = False,
    max_cost: float | None = None,
    max_calls: int | None = None,
    batch: bool = False,
    scheduler: str | None = None,
    root: str | Path | None = None,
    show_progress: bool = True,
) -> Calibration:
    """Run a judge `repeats` times on each labelled case, and compare it with the labels.

    `judge` is a metric, or a function from a case to a score. `cases` is a path, a frame or a
    list. `labels` is a path, a frame, a dict by case id, or a list in the cases' order; without
    it, the cases hold their own. All input is checked before the first call.

    Replies are stored under `root` (by default beside calibrate.toml, or here) and reused, so
    an interrupted run resumes and a repeated one is free. `fresh` draws new samples.

    At `max_cost` (US dollars) or `max_calls` the run stops, and what is left counts as errors.
    `batch` calls through the provider's batch API, and `scheduler` names a Dask scheduler.
    """
    options = RunOptions(max_cost=max_cost, max_calls=max_calls, batch=batch, scheduler=scheduler)
    judge = as_metric(judge, scale=scale, pass_label=pass_label)
    gold = load_gold(
        judge,
        cases,
        labels,
        criterion=criterion,
        scale=scale,
        pass_label=pass_label,
        columns=columns,
        encoding=encoding,
        unlabelled=unlabelled,
        limit=limit,
    )
    folder = root_or_default(root)
    async with Session(folder, concurrency, options) as session:
        result = await measure(session, judge, gold, repeats, fresh, show_progress)
    record_calibration(result, folder)
    return result


calibrate_judge = synchronous(calibrate_judge_async)


async def run_judges(
    judges: Sequence[Judge],
    *,
    repeats: int | None = None,
    concurrency: int | None = None,
    fresh: bool = False,
    unlabelled: bool = False,
    limit: int | None = None,
    options: RunOptions | None = None,
) -> list[Calibration]:
    """Calibrate a project's judges. Bad input or a missing key for any stops all, unpaid."""
    options = options or RunOptions()
    options.check(judge.metric for judge in judges)
    for judge in judges:
        judge.metric.check()
    golds = [judge.gold(unlabelled=unlabelled, limit=limit) for judge in judges]
    times = [checked_repeats(repeats or judge.config.repeats) for judge in judges]

    async def one(at: int) -> Calibration:
        judge = judges[at]
        width = concurrency or judge.config.concurrency
        async with Session(judge.project.root, width, options) as session:
            result = await measure(session, judge.metric, golds[at], times[at], fresh, True)
        record_calibration(result, judge.project.root)
        return result

    return await each_judge(judges, one, options)


async def each_judge(
    judges: Sequence[Judge], work: Callable[[int], Coroutine[Any, Any, T]], options: RunOptions
) -> list[T]:
    """`work` for each judge's position: in turn, or in batches all at once, as each takes hours."""
    order = unready_first(judges)
    alone = [at for at in order if not (options.batch and _ready(judges[at]))]
    results = {at: await work(at) for at in alone}
    tasks = {at: asyncio.create_task(work(at)) for at in order if at not in results}
    try:
        await asyncio.gather(*tasks.values())
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)
    return [results[at] if at in results else tasks[at].result() for at in range(len(judges))]


async def forecast_judges(
    judges: Sequence[Judge],
    *,
    repeats: int | None = None,
    fresh: bool = False,
    unlabelled: bool = False,
    limit: int | None = None,
    options: RunOptions | None = None,
) -> list[Forecast]:
    """What `run_judges` would send and cost, found with no call and no key."""
    options = replace(options or RunOptions(), scheduler=None)
    found = []
    for judge in judges:
        cases = judge.gold(unlabelled=unlabelled, limit=limit).cases
        async with Session(judge.project.root, None, options) as session:
            rehearsal = Rehearsal(session, judge.metric, fresh=fresh)
            found.append(
                await rehearsal.run(cases, checked_repeats(repeats or judge.config.repeats))
            )
    return found


def unready_first(judges: Sequence[Judge]) -> list[int]:
    """An order in which a judge with no key either needs no call or fails before any is paid."""
    return sorted(range(len(judges)), key=lambda at: _ready(judges[at]))


def _ready(judge: Judge) -> bool:
    try:
        for model in judge.metric.models:
            model.check()
    except ProviderError:
        return False
    return True


async def measure(
    session: Session, metric: Metric, gold: GoldSet, repeats: int, fresh: bool, shown: bool
) -> Calibration:
    sampler = Sampler(session, metric, fresh=fresh)
    jobs = sampler.jobs(gold.cases, checked_repeats(repeats))
    shown = shown and not session.options.batch  # a bar would stand still for hours
    collected = Collected(gold.cases, gold.human_labels.ids)
    with progress(metric.name, repeats * len(gold.cases), sampler.usage, shown) as advance:

        async def do(job: tuple[CaseSlot, int]) -> None:
            score = await sampler.measure(*job)
            collected.add(job[0].case.id, job[1], score)
            advance(score)

        await session.work(jobs, do)
    sampler.finish()
    return _calibration(metric, gold, collected, sampler.usage)


def calibration(metric: Metric, gold: GoldSet, scores: Scores, usage: Usage) -> Calibration:
    """The result of those of `scores` that are for the gold set's cases."""
    collected = Collected(gold.cases, gold.human_labels.ids)
    for (case_id, repeat), score in scores.items():
        collected.add(case_id, repeat, score)
    return _calibration(metric, gold, collected, usage)


def _calibration(metric: Metric, gold: GoldSet, collected: Collected, usage: Usage) -> Calibration:
    return Calibration(
        name=metric.name,
        criterion=gold.criterion,
        human_labels=gold.human_labels,
        verdicts=collected.ratings(metric, gold.human_labels.scale),
        texts=collected.texts,
        usage=usage,
        definition=metric.definition(),
        notes=gold.notes,
    )
