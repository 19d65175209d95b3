"""The rates of the traffic's parts, and their differences.

A judge errs differently on each version's answers, so a version is corrected only by labels of
its own. A period that has too few borrows the judge's error rates from all the labels.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.core.times import PERIODS
from calibrate.sampling.correction import CARRYING, Correction, rate_of
from calibrate.sampling.result import CARRIED, OPINION, OWN, Difference, Rate, Rates
from calibrate.sampling.series import with_moves
from calibrate.sampling.traffic import Traffic
from calibrate.stats.interval import Design, Estimate, proportion
from calibrate.stats.rates import CHANGES, PASSES, independent_difference, post_stratified_mean

LEAST_OWN = 20
"""With fewer labels of its own, a period is corrected from all the labels."""
MOST_COMPARED = 6
"""Of more parts than this, each is compared only with the one before it."""
_PAIRED = 0.9


def rates_by(
    name: str, criterion: str | None, traffic: Traffic, by: str, labels: Correction | None
) -> Rates:
    parts = traffic.parts(by)
    rates = {part: _rate(traffic.take(cases), by, labels) for part, cases in parts.items()}
    in_turn = by in PERIODS or len(parts) > MOST_COMPARED
    differences = []
    for names in pairwise(parts) if in_turn else combinations(parts, 2):
        found = _as_wholes(traffic, parts, rates, names, periods=by in PERIODS)
        pairs = traffic.matched(parts[one] for one in names)
        own = all(rates[one].method == OWN for one in names)
        if (pairs >= 0).all(axis=1).mean() >= _PAIRED and (own or not found.corrected):
            found = _as_pairs(traffic, pairs, labels if own else None, found)
        differences.append(found)
    if by in PERIODS:
        rates = with_moves(rates)
    doubts = [f"{part}: {doubt}" for part, rate in rates.items() for doubt in rate.doubts]
    return Rates(
        name=name,
        criterion=criterion,
        by=by,
        rates=rates,
        differences=differences,
        doubts=[*(labels.result.doubts if labels else ()), *doubts],
        notes=labels.notes if labels else (),
    )


def verdict_cells(passes: Floats) -> Ints:
    """0 where the judge mostly fails a case, 1 where it passes it, and 2 with no verdict."""
    return np.where(np.isnan(passes), 2, passes >= 0.5).astype(np.intp)


def _rate(part: Traffic, by: str, labels: Correction | None) -> Rate:
    if labels is not None and labels.design in CARRYING:
        return labels.rate(part, by)
    own = labels and labels.within(part)
    if labels and own and by in PERIODS and len(own.ids) < LEAST_OWN:
        return labels.carried().rate(part, by)
    if own is None or not own.ids:
        return rate_of(_opinion(part), part, OPINION, 0)
    judged = part.take(part.answered)
    own = own.within(judged)
    found = post_stratified_mean(
        verdict_cells(judged.passes),
        judged.cluster,
        np.array([judged.place[one] for one in own.ids], np.intp),
        np.column_stack([1 - own.people, own.people]),
        own.weights,
        PASSES,
        judged.passes,
    )
    return own.finished(found, part, OWN, by)


def _opinion(part: Traffic) -> Estimate:
    passes, cluster = part.passes[part.answered], Design(part.cluster).take(part.answered).cluster
    return proportion(passes, np.arange(len(passes)), cluster)


def _as_wholes(
    traffic: Traffic,
    parts: Mapping[str, Ints],
    rates: Mapping[str, Rate],
    names: tuple[str, str],
    periods: bool,
) -> Difference:
    before, after = (rates[name] for name in names)
    methods = {before.method, after.method}
    corrected = methods <= ({OWN, CARRIED} if periods else {OWN})
    if not corrected:
        taken = (traffic.take(parts[name]) for name in names)
        before, after = (rate_of(_opinion(part), part, OPINION, 0) for part in taken)
    found, raw = Estimate(), None
    if before.judge_rate is not None and after.judge_rate is not None:
        found, raw = independent_difference(before, after), after.judge_rate - before.judge_rate
    return Difference(
        **vars(found), before=names[0], after=names[1], judge_value=raw, corrected=corrected
    )


def _as_pairs(
    traffic: Traffic, matched: Ints, labels: Correction | None, wholes: Difference
) -> Difference:
    """Each pair changes by -1, 0 or 1, and pairs with the same two verdicts are a stratum."""
    pairs = matched[(matched >= 0).all(axis=1)]
    pairs = pairs[traffic.answered[pairs].all(axis=1)]
    said, people, weight = traffic.passes[pairs], traffic.passes, np.ones(len(traffic))
    if labels is not None:
        own, people = labels.within(traffic), np.full(len(traffic), np.nan)
        places = [traffic.place[one] for one in own.ids]
        people[places], weight[places] = own.people, own.weights
    known = ~np.isnan(people[pairs])
    labelled = np.flatnonzero(known.all(axis=1))
    if len(labelled) < max(1, known.any(axis=1).sum() / 2):
        return wholes  # the labels were not drawn in pairs
    was, now = people[pairs[labelled]].T
    down, up = was * (1 - now), now * (1 - was)
    found = post_stratified_mean(
        verdict_cells(said) @ np.array([2, 1]) if labels else np.zeros(len(pairs), np.intp),
        Design(traffic.cluster).take(pairs[:, 0]).cluster,
        labelled,
        np.column_stack([down, 1 - down - up, up]),
        weight[pairs[labelled]].mean(axis=1),
        CHANGES,
        said[:, 1] - said[:, 0],
    )
    # A pair that lacks a case or a verdict could have gone either way.
    kept = len(pairs) / len(matched)
    low, high = (found.low or 0) * kept - (1 - kept), (found.high or 0) * kept + (1 - kept)
    return replace(wholes, value=found.value, low=low, high=high, pairs=len(pairs))
