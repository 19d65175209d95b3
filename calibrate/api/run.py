"""Calibrating a live judge."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from calibrate.api.gold import Gold, load_gold
from calibrate.api.judges import Judge
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.core.errors import InputError, ProviderError
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.usage import Usage
from calibrate.data.layout import Overrides
from calibrate.engine.sampler import Sampler, Scores
from calibrate.engine.session import Session
from calibrate.engine.sync import synchronous
from calibrate.metrics import FunctionMetric, Metric
from calibrate.project.config import default_root
from calibrate.report.progress import progress

MAX_REPEATS = 1000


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
    root: str | Path | None = None,
    show_progress: bool = True,
) -> Calibration:
    """Run a judge `repeats` times on each labelled case, and compare it with the labels.

    `judge` is a metric, or a function from a case to a score. `cases` is a path, a frame or a
    list. `labels` is a path, a frame, a dict by case id, or a list in the cases' order; without
    it, the cases hold their own. All input is checked before the first call.

    Replies are stored under `root` (by default beside calibrate.toml, or here) and reused, so
    an interrupted run resumes and a repeated one is free. `fresh` draws new samples.
    """
    if not isinstance(judge, Metric):
        if not callable(judge):
            raise InputError(f"judge must be a metric or a function; got {judge!r:.60}.")
        judge = FunctionMetric(judge, scale=scale, pass_label=pass_label)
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
    async with Session(default_root() if root is None else Path(root), concurrency) as session:
        return await measure(session, judge, gold, repeats, fresh, show_progress)


calibrate_judge = synchronous(calibrate_judge_async)


async def run_judges(
    judges: Sequence[Judge],
    *,
    repeats: int | None = None,
    concurrency: int | None = None,
    fresh: bool = False,
    unlabelled: bool = False,
    limit: int | None = None,
) -> list[Calibration]:
    """Calibrate a project's judges. Bad input or a missing key for any stops all, unpaid."""
    golds = [judge.gold(unlabelled=unlabelled, limit=limit) for judge in judges]
    results = {}
    for at in unready_first(judges):
        judge, config = judges[at], judges[at].config
        async with Session(judge.project.root, concurrency or config.concurrency) as session:
            times = repeats or config.repeats
            results[at] = await measure(session, judge.metric, golds[at], times, fresh, True)
    return [results[at] for at in range(len(judges))]


def unready_first(judges: Sequence[Judge]) -> list[int]:
    """An order in which a judge with no key either needs no call or fails before any is paid."""

    def ready(at: int) -> bool:
        try:
            for model in judges[at].metric.models:
                model.check()
        except ProviderError:
            return False
        return True

    return sorted(range(len(judges)), key=ready)


async def measure(
    session: Session, metric: Metric, gold: Gold, repeats: int, fresh: bool, shown: bool
) -> Calibration:
    if not (isinstance(repeats, int) and 1 <= repeats <= MAX_REPEATS):
        raise InputError(f"repeats runs from 1 to {MAX_REPEATS}; got {repeats!r}.")
    sampler = Sampler(session, metric, fresh=fresh)
    subjects = list(map(sampler.subject, gold.cases))
    # Round by round, so that a provider has cached a prompt by the time it is sent again.
    jobs = ((subject, repeat) for repeat in range(repeats) for subject in subjects)
    with progress(metric.name, repeats * len(gold.cases), sampler.usage, shown) as advance:
        scores = await sampler.draw(jobs, advance)
    sampler.finish()
    return calibration(metric, gold, scores, sampler.usage)


def calibration(metric: Metric, gold: Gold, scores: Scores, usage: Usage) -> Calibration:
    samples = ((*job, scores[job]) for job in sorted(scores))
    scale = gold.reference.scale
    return Calibration(
        name=metric.name,
        criterion=gold.criterion,
        reference=gold.reference,
        verdicts=Ratings.from_scores(metric.name, samples, scale, metric.threshold, metric.cuts),
        texts={case.id: case for case in gold.cases},
        usage=usage,
        definition=metric.definition(),
        notes=gold.notes,
    )
