"""The true pass rate behind a judge's verdicts on unlabelled traffic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import overload

import numpy as np

from calibrate.calibration.analysis import Results, single
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError
from calibrate.core.inputs import CasesLike, ColumnNames, FilePath, RatingsLike
from calibrate.core.verdict import Note
from calibrate.data.files import as_path
from calibrate.project.config import root_or_default
from calibrate.sampling.correction import CARRYING, SAMPLED, Correction
from calibrate.sampling.parts import rates_by
from calibrate.sampling.pool import Pool, own_pool, pool_beside
from calibrate.sampling.result import PassRate as PassRate
from calibrate.sampling.result import Rates
from calibrate.sampling.series import record_rates
from calibrate.sampling.traffic import Traffic

_SAME = 0.95
"""The share of equal verdicts at which cases with equal ids are taken to be the same cases."""


def own_traffic(labels: Correction, pool: Traffic) -> Traffic:
    """What the labels stand for, of all a judge's cases.

    A sample is part of its pool. Without it the pool would lack most of the judge's fails.
    """
    outside = set(labels.result.reference.ids)
    if all(one in outside for one in pool.ids) and labels.design != SAMPLED:
        raise _no_traffic(labels)
    if labels.design not in CARRYING:
        outside -= set(labels.result.reference.sampled if labels.design == SAMPLED else outside)
    return pool.take(np.array([one not in outside for one in pool.ids])) if outside else pool


def fitted(labels: Correction, traffic: Traffic, own: Traffic, by: str | None) -> Correction:
    """The labels for traffic that was named apart, which may not be what they were sampled from."""
    if labels.design in CARRYING or (labels.design != SAMPLED and by is None):
        return labels
    shared = np.array([(at, own.place[i]) for at, i in enumerate(traffic.ids) if i in own.place])
    if not len(shared) and labels.design != SAMPLED:
        return labels
    if len(shared) and traffic.answered.any():
        # Two files may number their cases alike, so equal ids must have equal verdicts too.
        alike = (traffic.passes[shared[:, 0]] >= 0.5) == (own.passes[shared[:, 1]] >= 0.5)
        among = len(shared) >= _SAME * len(traffic)
        fits = len(own) == len(labels.within(traffic).ids) and not labels.misfit(
            float(np.nanmean(traffic.passes)), len(traffic)
        )
        if alike.mean() >= _SAME and (by or among or fits):
            return labels
    text = "The labels are from other traffic, so only the judge's error rates carry over."
    return replace(labels.carried(), notes=[*labels.notes, Note("other_traffic", text)])


def corrected(labels: Correction, traffic: Traffic, by: str | None) -> PassRate | Rates:
    result = labels.result
    if by is not None:
        return rates_by(result.name, result.criterion, traffic, by, labels)
    labels.check()
    if not traffic.answered.any():
        raise _no_traffic(labels)
    rate = labels.rate(traffic)
    # Cases drawn by verdict show how often a verdict is right, not how often a class is found.
    sensitivity, specificity = (None, None) if labels.design == "by-verdict" else labels.recalls
    return PassRate(
        name=result.name,
        criterion=result.criterion,
        pass_rate=rate,
        judge_rate=rate.judge_rate or 0.0,
        design=labels.design,
        method=rate.method,
        labelled=len(labels.ids),
        unlabelled=len(traffic) - (0 if labels.design in CARRYING else _inside(labels, traffic)),
        unanswered=int((~traffic.answered).sum()),
        sensitivity=sensitivity,
        specificity=specificity,
        notes=labels.notes,
        doubts=[*result.doubts, *rate.doubts],
    )


def _inside(labels: Correction, traffic: Traffic) -> int:
    """How many of the labelled cases are part of the traffic: all of them, or else none."""
    own = labels.within(traffic)
    said = traffic.passes[[traffic.place[one] for one in own.ids]]
    same = len(own.ids) == len(labels.ids) and np.mean((said >= 0.5) == (own.judge >= 0.5)) >= _SAME
    return len(own.ids) if same else 0


def _no_traffic(labels: Correction) -> InputError:
    return InputError(
        f"{labels.result.name} has no verdict on an unlabelled case. Add the traffic to its cases "
        "or verdicts, or name its file with --traffic."
    )


def estimate_from(
    result: Calibration,
    pools: Sequence[Pool],
    design: str | None,
    pass_at: str | float | None,
    by: str | None,
    own: Pool | None = None,
) -> PassRate | Rates:
    """The rate of `pools`, or with none of the judge's `own` cases, by default the result's."""
    labels = Correction.of(result, design, pass_at)
    known = Traffic.of(own or own_pool(result), pass_at)
    if not pools:
        return corrected(labels, own_traffic(labels, known), by)
    traffic = Traffic.joined([Traffic.of(pool, pass_at) for pool in pools])
    return corrected(fitted(labels, traffic, known, by), traffic, by)


@overload
def estimate(
    results: Results,
    traffic: RatingsLike | None = ...,
    *,
    by: None = ...,
    design: str | None = ...,
    pass_at: str | float | None = ...,
    cases: CasesLike | None = ...,
    threshold: float | None = ...,
    columns: ColumnNames | None = ...,
    encoding: str | None = ...,
    root: FilePath | None = ...,
) -> PassRate: ...
@overload
def estimate(
    results: Results,
    traffic: RatingsLike | None = ...,
    *,
    by: str,
    design: str | None = ...,
    pass_at: str | float | None = ...,
    cases: CasesLike | None = ...,
    threshold: float | None = ...,
    columns: ColumnNames | None = ...,
    encoding: str | None = ...,
    root: FilePath | None = ...,
) -> Rates: ...
def estimate(
    results: Results,
    traffic: RatingsLike | None = None,
    *,
    by: str | None = None,
    design: str | None = None,
    pass_at: str | float | None = None,
    cases: CasesLike | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    root: FilePath | None = None,
) -> PassRate | Rates:
    """Estimate the share of traffic that annotators would pass, with a 95% interval.

    Args:
        results: What `agree` or `calibrate_judge` returned, for one judge.
        traffic: The judge's verdicts on the traffic: a file or several, a frame, a dict or a
            list. By default, the result's own cases.
        by: A metadata key, or `"day"`, `"week"` or `"month"`, by which to split the traffic.
        design: How the labelled cases were chosen: `"random"`, `"by-verdict"`, `"by-label"` or
            `"elsewhere"`. Leave it out only where `sample` chose them.
        pass_at: On a scale that is not binary, the label that passes, or the worst that does.
        cases: The traffic's cases, for their metadata and groups. By default, the result's.
        threshold: The lowest score in `traffic` that counts as a pass. By default, the result's.
        columns: The names of columns in `traffic` that are not recognised.
        encoding: The file's text encoding, if it is unusual.
        root: Add the estimate to the history in this folder. By default it is not stored.

    Returns:
        The `pass_rate`; or with `by`, each part's in `rates`, and their `differences`. Where the
        labels do not fit the traffic, `doubts` says why.

    Example:
        >>> from calibrate import agree
        >>> result = agree(["pass"] * 60 + ["fail"] * 40, ["pass"] * 80 + ["fail"] * 20)
        >>> rate = estimate(result, ["pass"] * 800 + ["fail"] * 200, design="random")
        >>> rate.judge_rate, round(rate.pass_rate.value, 2)
        (0.8, 0.6)
    """
    result = single(results)
    pools = [
        pool_beside(result, one, threshold, columns, encoding, cases) for one in _sources(traffic)
    ]
    own = None if pools or cases is None else own_pool(result).with_cases(cases, columns, encoding)
    found = estimate_from(result, pools, design, pass_at, by, own)
    return found if root is None else record_rates(found, root_or_default(root))


def _sources(traffic: RatingsLike | None) -> list[RatingsLike]:
    """A list of files is several sources, and any other list is one of verdicts."""
    if isinstance(traffic, list | tuple) and traffic:
        first = as_path(traffic[0])
        if first and (not isinstance(traffic[0], str) or (first.suffix and first.is_file())):
            return list(dict.fromkeys(traffic))
    return [] if traffic is None else [traffic]
