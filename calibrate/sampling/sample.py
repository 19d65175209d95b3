"""Choosing the cases to label next."""

from collections.abc import Sequence

from calibrate.calibration.analysis import Results, single
from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames, RatingsLike
from calibrate.core.scale import Scale
from calibrate.core.verdict import MIN_KAPPA
from calibrate.sampling.pool import pool_beside, read_pool
from calibrate.sampling.queue import Queue, queue


def sample(
    results: Results | None = None,
    verdicts: RatingsLike | None = None,
    *,
    size: int = 100,
    min_kappa: float | None = None,
    seed: int = 0,
    judge: str | Sequence[str] = (),
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> Queue:
    """Choose judged cases to label, taking more of the rare and the unstable verdicts.

    Each case gets a weight, which kappa, the gate and `estimate` respect.

    Args:
        results: What `agree` or `calibrate_judge` returned. Leave it out before any labels.
        verdicts: The judge's verdicts on the pool: a file, a frame or a dict by case id. By
            default the pool is the result's cases that have verdicts but no label.
        size: How many cases to choose.
        min_kappa: The floor that the labels should settle. By default the result's, or 0.6.
        seed: Another seed gives another sample.
        judge: Which judge's `verdicts` to use, where there are several and no result says.
        criterion: Which criterion's, likewise.
        scale: The scale of `verdicts`, where no result says. By default it is inferred.
        pass_label: The good label, where that is not pass, yes or the top of the scale.
        threshold: The lowest score that counts as a pass.
        columns: The names of columns that are not recognised, as in `{"verdict": "Grade"}`.
        encoding: The file's text encoding, if it is unusual.

    Example:
        >>> verdicts = {n: "pass" if n % 10 else "fail" for n in range(1000)}
        >>> [stratum.labels for stratum in sample(verdicts=verdicts, size=40).strata]
        [10, 30]
    """
    if results is None:
        if verdicts is None:
            raise InputError("give a result, or the judge's `verdicts` on the pool.")
        pool = read_pool(
            verdicts,
            judge=[judge] if isinstance(judge, str) else judge,
            criterion=criterion,
            scale=scale,
            pass_label=pass_label,
            threshold=threshold,
            columns=columns,
            encoding=encoding,
        ).verdicts
        floor = MIN_KAPPA if min_kappa is None else min_kappa
        return queue(pool.rater[0], pool, None, size, floor, seed)
    result = single(results)
    if result.mismatch:
        raise InputError(result.mismatch)
    pool, floor = result.verdicts, result.min_kappa if min_kappa is None else min_kappa
    if verdicts is not None:
        pool = pool_beside(result, verdicts, threshold, columns, encoding).verdicts
    return queue(result.name, pool, result, size, floor, seed)
