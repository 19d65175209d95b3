"""Calibrating a live judge, from Python or from calibrate.toml."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from calibrate.calibration.analysis import Results, single
from calibrate.calibration.gold import GoldSet, SeveralCriteriaError, gold_of, load_gold
from calibrate.calibration.history import record_calibration, with_progress
from calibrate.calibration.holdout import Side
from calibrate.calibration.looks import with_looks
from calibrate.calibration.result import Calibration, Calibrations
from calibrate.core.errors import InputError
from calibrate.core.inputs import CasesLike, ColumnNames, FilePath, RatingsLike
from calibrate.core.scale import Scale
from calibrate.core.verdict import MIN_KAPPA
from calibrate.engine.forecast import Forecast
from calibrate.engine.options import RunOptions, checked_repeats
from calibrate.engine.sync import synchronous
from calibrate.judging.runner import JudgeRun, JudgeRunner, each_judge, sharing_calls
from calibrate.judging.status import version_of
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import each_criterion, whole_of
from calibrate.metrics.function import CodeMetric, MetricLike, as_metric
from calibrate.metrics.identity import fingerprint, shown_definition
from calibrate.project.config import root_or_default
from calibrate.project.criteria import verdicts_for
from calibrate.project.judges import Judge


class NoSamplesError(InputError):
    """The judge has no stored verdicts as it now stands."""


async def calibrate_judge_async(
    judge: MetricLike,
    cases: CasesLike,
    labels: RatingsLike | None = None,
    *,
    repeats: int = 5,
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    holdout: float | None = None,
    split: str = "dev",
    unlabelled: bool = False,
    limit: int | None = None,
    concurrency: int | None = None,
    fresh: bool = False,
    max_cost: float | None = None,
    max_calls: int | None = None,
    batch: bool = False,
    scheduler: str | None = None,
    root: FilePath | None = None,
    show_progress: bool = True,
) -> Calibration:
    """Run a judge several times on each labelled case, and compare it with the labels.

    All input is checked before the first call. Replies are stored and reused, so an interrupted
    run resumes and a repeated one is free.

    Args:
        judge: A metric, or a function from a case to a score.
        cases: A file, a folder, a frame, or a list of cases or dicts.
        labels: A file, a frame, a dict by case id, or a list in the cases' order. By default
            the labels are a column of `cases`.
        repeats: How many times to judge each case. Measuring jitter takes two or more.
        criterion: Which criterion to use, where the labels or the judge have several.
        scale: The labels' scale, such as `"binary"` or `"1-5"`. By default, the judge's own.
        pass_label: The good label, where that is not pass, yes or the top of the scale.
        columns: The names of columns that are not recognised, as in `{"label": "Score"}`.
        encoding: The files' text encoding, if it is unusual.
        holdout: The share of the cases to hold out as test cases. By default, none.
        split: With `holdout`, the cases to judge: `"dev"`, `"test"` or `"all"`.
        unlabelled: Also judge the cases that have no label. They count toward jitter alone.
        limit: Judge only a fixed random sample of so many cases.
        concurrency: How many calls to make at once. By default it adapts to the provider.
        fresh: Draw new samples instead of reusing stored replies.
        max_cost: Stop at this many US dollars. What is left counts as errors.
        max_calls: Stop at this many requests.
        batch: Call through the provider's batch API.
        scheduler: The address of a Dask scheduler, for local models and Python judges.
        root: The folder of the store and the lock. By default that of calibrate.toml, or here.
        show_progress: Show progress on stderr.

    Returns:
        The judge's kappa, TPR and TNR, jitter and disagreements. A judge of several criteria
        gives `Calibrations`, with a result for each.

    Example:
        >>> cases = [{"actual_output": "30 days"}, {"actual_output": "No idea"}]
        >>> def has_a_number(case):
        ...     return any(letter.isdigit() for letter in case.actual_output)
        >>> calibrate_judge(has_a_number, cases, ["pass", "fail"]).kappa.value
        1.0
    """
    options = RunOptions(max_cost=max_cost, max_calls=max_calls, batch=batch, scheduler=scheduler)
    metric = as_metric(judge, scale=scale, pass_label=pass_label)
    gold_for = partial(
        load_gold,
        cases=cases,
        labels=labels,
        criterion=criterion,
        scale=scale,
        pass_label=pass_label,
        columns=columns,
        encoding=encoding,
        holdout=holdout,
        side=Side.parse(split),
        unlabelled=unlabelled,
        limit=limit,
    )
    try:
        golds = [(one, gold_for(one)) for one in each_criterion(metric, wanted=criterion)]
    except SeveralCriteriaError as several:
        if not isinstance(metric, CodeMetric):
            raise
        metric = replace(metric, verdicts=verdicts_for(several.parts, metric.scale))
        golds = [(one, gold_for(one)) for one in each_criterion(metric)]
    folder, repeats = root_or_default(root), checked_repeats(repeats)
    async with JudgeRunner(folder, options, concurrency, show_progress=show_progress) as runner:
        results = [await _calibrate(runner, *pair, repeats, fresh, MIN_KAPPA) for pair in golds]
    return results[0] if len(results) == 1 else Calibrations(results)


calibrate_judge = synchronous(calibrate_judge_async)


async def run_judges(
    judges: Sequence[Judge], golds: Sequence[GoldSet], options: RunOptions, *, fresh: bool
) -> list[Calibration]:
    """Calibrate a project's judges. Bad input or a missing key for any stops all, unpaid."""
    for judge in judges:
        judge.metric.check()
        checked_repeats(judge.config.repeats)

    async def one(runner: JudgeRunner, at: int) -> Calibration:
        metric, config = judges[at].metric, judges[at].config
        return await _calibrate(runner, metric, golds[at], config.repeats, fresh, config.min_kappa)

    return await each_judge(judges, one, options)


async def forecast_judges(
    judges: Sequence[Judge], golds: Sequence[GoldSet], options: RunOptions, *, fresh: bool
) -> list[Forecast]:
    """What `run_judges` would send and cost."""

    groups = sharing_calls(judges)

    async def one(runner: JudgeRunner, at: int) -> Forecast:
        judge, cases = judges[groups[at][0]], golds[groups[at][0]].cases
        if len(groups[at]) > 1:
            cases = list({case.id: case for i in groups[at] for case in golds[i].cases}.values())
        repeats = checked_repeats(judge.config.repeats)
        return await runner.forecast(whole_of(judge.metric), cases, repeats, fresh=fresh)

    firsts = [judges[group[0]] for group in groups]
    return await each_judge(firsts, one, replace(options, scheduler=None))


async def current_calibrations(
    judges: Sequence[Judge],
    options: RunOptions | None = None,
    *,
    unlabelled: bool = False,
    side: Side = Side.BOTH,
) -> list[Calibration]:
    """Each judge on its newest samples, from the lock or the store.

    Only with `options` is a model called for the samples that are missing.
    """
    golds = [gold_of(judge, unlabelled=unlabelled, side=side) for judge in judges]

    async def one(runner: JudgeRunner, at: int) -> Calibration:
        metric, config, gold = judges[at].metric, judges[at].config, golds[at]
        run = runner.resume(metric, gold.cases, gold.reference.ids)
        run.sampler.with_labels = gold.with_labels
        await run.recall(config.repeats, reasons=True)
        if options or not (metric.models or run.sampler.code):
            await run.complete(config.repeats)
        if not len(run.measurements):
            raise NoSamplesError(
                f"{metric.name} has no stored verdicts as it now stands. Run: calibrate run"
            )
        return with_looks(calibration_of(run, gold, config.min_kappa), metric, runner.root)

    return await each_judge(judges, one, replace(options or RunOptions(), latest=math.inf))


def calibration_of(run: JudgeRun, gold: GoldSet, min_kappa: float) -> Calibration:
    """The scores that a run has so far, against the gold set's labels."""
    return Calibration(
        name=run.metric.name,
        criterion=gold.criterion,
        reference=gold.reference,
        verdicts=run.ratings(gold.reference.scale, gold.criterion),
        texts=run.measurements.by_id,
        usage=run.usage,
        definition=shown_definition(run.metric) if fingerprint(run.metric) else None,
        notes=gold.notes,
        origin=gold.origin,
        min_kappa=min_kappa,
        version=version_of(run.metric),
    )


def with_verdicts(result: Calibration, run: JudgeRun) -> Calibration:
    """Another run's scores, against the labels of a result."""
    return replace(result, verdicts=run.ratings(result.scale, result.criterion), usage=run.usage)


def metric_behind(results: Results, judge: MetricLike) -> tuple[Calibration, Metric]:
    """The one result, and `judge` as a metric, having checked that they belong together."""
    result = single(results)
    if isinstance(judge, Metric) and result.definition not in (None, shown_definition(judge)):
        raise InputError(f"the result for {result.name} was not measured with this judge.")
    if not result.texts:
        raise InputError("calling the judge needs the cases' text. Give `cases` to `agree`.")
    return result, each_criterion(as_metric(judge, scale=result.scale), wanted=result.criterion)[0]


async def _calibrate(
    runner: JudgeRunner, metric: Metric, gold: GoldSet, repeats: int, fresh: bool, min_kappa: float
) -> Calibration:
    run = runner.start(metric, gold.cases, gold.reference.ids, fresh=fresh)
    run.sampler.with_labels = gold.with_labels
    await run.complete(repeats)
    result = with_looks(calibration_of(run, gold, min_kappa), metric, runner.root)
    result = with_progress(result, runner.root)
    record_calibration(result, runner.root)
    return result
