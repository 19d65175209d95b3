"""Correcting a judge's pass rate on traffic that nobody has labelled."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.calibration.analysis import Results, single
from calibrate.sampling.pass_rate import Correction, PassRate, check_design
from calibrate.sampling.pool import judge_pool, pool_beside, pool_cases, unlabelled_in

if TYPE_CHECKING:
    from calibrate.engine.options import RunOptions
    from calibrate.project.judges import Judge


def estimate(
    results: Results,
    traffic: Any = None,
    *,
    design: str | None = None,
    pass_at: str | float | None = None,
    **reading: Any,
) -> PassRate:
    """The share of unlabelled traffic that people would pass, with a 95% interval.

    `traffic` is the judge's verdicts on it: a path, a frame, a dict or a list, read with
    `columns` and `encoding` if given. Without it, the result's own unlabelled cases are used.
    `design` says how the labelled cases were chosen: `random`, `by-verdict`, `by-label` or
    `elsewhere`. It may be left out only where they carry the weights that `sample` gave them.
    On a scale that is not binary, `pass_at` is the label that passes, or the worst that does.
    """
    result = single(results)
    correction = Correction.of(result, design, pass_at)
    pool = unlabelled_in(result) if traffic is None else pool_beside(result, traffic, **reading)
    return correction.apply(pool.verdicts, pool.groups, pool.doubts)


async def estimate_judges(
    judges: Sequence["Judge"],
    traffic: Path | None,
    design: str | None,
    pass_at: str | None,
    options: "RunOptions",
) -> list[PassRate]:
    """For a project's judges, each called once on every case of the traffic that needs it."""
    from calibrate.api.sources import calibrations
    from calibrate.calibration.run import each_judge

    pools = []
    for judge in judges:
        human_labels = judge.gold().human_labels
        check_design(design, pass_at, human_labels)
        pools.append(pool_cases(judge, human_labels.ids, traffic))
    results = await calibrations(judges, calls=True, options=options)
    corrections = [Correction.of(result, design, pass_at) for result in results]

    async def one(at: int) -> PassRate:
        pool = await judge_pool(judges[at], pools[at], results[at].scale, 1, options)
        return corrections[at].apply(pool.verdicts, pool.groups, pool.doubts)

    return await each_judge(judges, one, options)
