"""`sample` and `estimate` for the judges of calibrate.toml, which are called on the pool."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from calibrate.calibration.gold import gold_of, require_fields
from calibrate.calibration.run import current_calibrations
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.data.cases import CaseSet, read_cases
from calibrate.engine.options import RunOptions
from calibrate.judging.runner import JudgeRunner, each_judge
from calibrate.project.judges import Judge
from calibrate.sampling.estimate import Correction, PassRate, check_design
from calibrate.sampling.pool import Pool
from calibrate.sampling.sample import Queue, queue, sample


async def sample_judge(judge: Judge, size: int, seed: int, options: RunOptions) -> Queue:
    """The judge is called on whatever it has not yet judged."""
    config = judge.config
    if config.labels is None or judge.project.file(config.labels).exists():
        results = await current_calibrations([judge], options, unlabelled=True)
        return sample(results, size=size, seed=seed)
    cases, scale = _unlabelled(judge), judge.metric.labels or Scale.binary()
    (pool,) = await each_judge(
        [judge], lambda runner, _: _judged(runner, judge, cases, scale, config.repeats), options
    )
    return queue(judge.metric.name, pool.verdicts, None, size, config.min_kappa, seed)


async def estimate_judges(
    judges: Sequence[Judge],
    traffic: Path | None,
    design: str | None,
    pass_at: str | None,
    options: RunOptions,
) -> list[PassRate]:
    """Each judge is called once on every case of the traffic that needs it."""
    pools = []
    for judge in judges:
        people = gold_of(judge).reference
        check_design(design, pass_at, people)
        pools.append(_unlabelled(judge, people.ids, traffic))
    results = await current_calibrations(judges, options)
    corrections = [Correction.of(result, design, pass_at) for result in results]

    async def one(runner: JudgeRunner, at: int) -> PassRate:
        pool = await _judged(runner, judges[at], pools[at], results[at].scale, 1)
        return corrections[at].apply(pool.verdicts, pool.groups, pool.doubts)

    return await each_judge(judges, one, options)


def _unlabelled(judge: Judge, labelled: Collection[str] = (), file: Path | None = None) -> CaseSet:
    """The cases of `file`, or those of the judge's own that have no label, checked for it."""
    config, metric = judge.config, judge.metric
    found = read_cases(file or judge.cases_file, config.columns, config.encoding)
    if file is None:
        known = {*labelled, *metric.example_cases}
        found = replace(found, cases=[case for case in found.cases if case.id not in known])
    if not found.cases:
        raise InputError(
            f"every case of {found.source} has a label. Add the traffic to it, or name a file of "
            "cases with --traffic."
        )
    require_fields(metric, found.cases, found.source)
    return found


async def _judged(
    runner: JudgeRunner, judge: Judge, cases: CaseSet, scale: Scale, repeats: int
) -> Pool:
    run = runner.resume(judge.metric, cases.cases)
    await run.complete(repeats)
    return Pool(run.ratings(scale, judge.config.criterion), cases.groups(), run.usage.doubts)
