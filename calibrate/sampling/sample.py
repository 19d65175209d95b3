"""Choosing the cases to label next."""

from typing import TYPE_CHECKING, Any

from calibrate.calibration.analysis import Results, single
from calibrate.core.errors import InputError
from calibrate.sampling.pool import judge_pool, pool_beside, pool_cases, read_pool
from calibrate.sampling.queue import Queue, queue

if TYPE_CHECKING:
    from calibrate.engine.options import RunOptions
    from calibrate.project.judges import Judge


def sample(
    results: Results | None = None,
    verdicts: Any = None,
    *,
    size: int = 100,
    min_kappa: float = 0.6,
    seed: int = 0,
    **reading: Any,
) -> Queue:
    """Choose `size` judged cases to label, taking more of the rare and the unstable verdicts.

    The pool is the result's cases that have verdicts but no label, or else `verdicts`: a path, a
    frame or a dict by case id, read with the options of `agree`. Before there are any labels,
    give `verdicts` alone. Each case gets a weight that kappa, the gate and `estimate` respect.
    """
    if results is None:
        if verdicts is None:
            raise InputError("give a result, or the judge's `verdicts` on the pool.")
        if isinstance(judge := reading.pop("judge", ()), str):
            judge = [judge]
        pool = read_pool(verdicts, judge=judge, **reading).verdicts
        return queue(pool.rater[0], pool, None, size, min_kappa, seed)
    result = single(results)
    if result.mismatch:
        raise InputError(result.mismatch)
    if verdicts is None:
        return queue(result.name, result.verdicts, result, size, min_kappa, seed)
    pool = pool_beside(result, verdicts, **reading).verdicts
    return queue(result.name, pool, result, size, min_kappa, seed)


async def sample_judge(
    judge: "Judge", size: int, min_kappa: float | None, seed: int, options: "RunOptions"
) -> Queue:
    """For a project's judge, which is called on whatever it has not yet judged."""
    from calibrate.api.sources import calibrations

    config = judge.config
    floor = config.min_kappa if min_kappa is None else min_kappa
    if config.labels is not None and not judge.project.file(config.labels).exists():
        options.check([judge.metric])
        pool = await judge_pool(judge, pool_cases(judge), None, config.repeats, options)
        return queue(judge.metric.name, pool.verdicts, None, size, floor, seed)
    (result,) = await calibrations([judge], calls=True, unlabelled=True, options=options)
    return sample(result, size=size, min_kappa=floor, seed=seed)
