"""Correcting a judge's pass rate on traffic that nobody has labelled."""

from calibrate.calibration.analysis import Results, single
from calibrate.core.inputs import ColumnNames, RatingsLike
from calibrate.sampling.pass_rate import Correction, PassRate
from calibrate.sampling.pool import pool_beside, unlabelled_in


def estimate(
    results: Results,
    traffic: RatingsLike | None = None,
    *,
    design: str | None = None,
    pass_at: str | float | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> PassRate:
    """Estimate the share of unlabelled traffic that annotators would pass, with a 95% interval.

    Args:
        results: What `agree` or `calibrate_judge` returned, for one judge.
        traffic: The judge's verdicts on the traffic: a file, a frame, a dict or a list. By
            default, the result's own cases that have no label.
        design: How the labelled cases were chosen: `"random"`, `"by-verdict"`, `"by-label"` or
            `"elsewhere"`. Leave it out only where `sample` chose them.
        pass_at: On a scale that is not binary, the label that passes, or the worst that does.
        threshold: The lowest score in `traffic` that counts as a pass. By default, the result's.
        columns: The names of columns in `traffic` that are not recognised.
        encoding: The file's text encoding, if it is unusual.

    Example:
        >>> from calibrate import agree
        >>> result = agree(["pass"] * 60 + ["fail"] * 40, ["pass"] * 80 + ["fail"] * 20)
        >>> rate = estimate(result, ["pass"] * 800 + ["fail"] * 200, design="random")
        >>> rate.judge_rate, round(rate.pass_rate.value, 2)
        (0.8, 0.6)
    """
    result = single(results)
    correction = Correction.of(result, design, pass_at)
    if traffic is None:
        pool = unlabelled_in(result)
    else:
        pool = pool_beside(result, traffic, threshold, columns, encoding)
    return correction.apply(pool.verdicts, pool.groups, pool.doubts)
