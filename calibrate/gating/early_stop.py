"""Stopping a gate's run as soon as its verdict is clear, where simulation has shown that safe."""

import math
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.core.verdict import MAX_ERROR_SHARE, Verdict
from calibrate.gating import rules, swap_rules
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits, Violation
from calibrate.gating.result import Prediction
from calibrate.stats.drop import RECALL_LEVEL, Drop, Sides, decide, sign_test
from calibrate.stats.regression import Repeats, allowed_drop, repeat_noise
from calibrate.stats.sequential import Predictor
from calibrate.stats.swap_plan import labels_needed

# The range that benchmarks/early_stop.py covers.
FEWEST_CASES = 50
REPEATS = range(2, 11)
MOST_LEVELS = 5

WORTH_SAVING = 0.85
"""Past this share of the calls, the run is finished rather than predicted."""

Call = Callable[[Ints, Ints], Awaitable[Floats]]
"""Gives the judge's verdict, or NaN, for each of some cases at each one's next repeat."""


class _Outlook(NamedTuple):
    """The best and worst that one rule may yet say, and what it says of the prediction."""

    best: Verdict
    worst: Verdict
    gains: Floats
    violation: Callable[[], Violation]


def may_stop(empty: Calibration, change: Change | None, limits: Limits, repeats: int) -> bool:
    """Whether a run, whose result is still `empty`, is of a kind that may stop early."""
    scale = empty.scale
    baseline = change.before.calls.value if change else np.zeros(0)
    return (
        not limits.need_every_call
        and repeats in REPEATS
        and empty.cases >= FEWEST_CASES
        and scale.kind != "pairwise"
        and len(scale.levels) <= MOST_LEVELS
        and empty.reference.weight is None
        and _whole(baseline)
        and not (change and change.contrast.swap_labels)
        and not any(rules.doubts(empty, change and replace(change, changed=True)))
    )


async def run_until_clear(
    call: Call,
    empty: Calibration,
    change: Change | None,
    limits: Limits,
    repeats: int,
    cacheable: Callable[[], bool] = lambda: False,
) -> tuple[Prediction, list[Violation]] | None:
    """Call until the full run's verdict can be predicted. None if only the full run can tell.

    Where prompts are `cacheable`, a case's second call comes with its third, which reads the cache
    that the second writes. Alone, the second could not know that its write would pay.
    """
    baseline = (change.before if change else empty).calls
    predictor = Predictor(empty.reference.shares, baseline, empty.distance, repeats)
    held = empty.heldout or empty
    floored = np.unique(empty.reference.locate(held.reference.case))
    while predictor.made.mean() < WORTH_SAVING * repeats:
        cases, made = predictor.next_cases(), predictor.made
        paired = (made == 1) & (repeats > 2 and cacheable())
        cases = cases[np.cumsum(1 + paired[cases]) <= max(len(cases), 2)]
        twice = cases[paired[cases]]
        values = await call(np.r_[cases, twice], np.r_[made[cases], made[twice] + 1])
        if not _whole(values):
            return None
        predictor.record(cases, values[: len(cases)])
        if len(twice):
            predictor.record(twice, values[len(cases) :])
        if not (predictor.made < repeats).any():
            return None
        prediction, outlooks = _predict(predictor, change, limits, repeats, floored)
        best = Verdict.worst(one.best for one in outlooks)
        sure = best is Verdict.FAIL or (
            best is Verdict.worst(one.worst for one in outlooks)
            and predictor.made.all()
            and predictor.few_errors(MAX_ERROR_SHARE)
        )
        if sure:
            return prediction, [one.violation() for one in outlooks if one.best is not Verdict.PASS]
        for one in [one for one in outlooks if one.best is not one.worst] or outlooks:
            predictor.attend_to(one.gains)
    return None


def _sds(predictor: Predictor) -> float:
    """Standard deviations by which a prediction must clear a limit.

    Calls go where flips were seen, which flatters the judge a little. On few cases the room that
    is left for further flips covers that, and on many it must be covered here.
    """
    return 3.0 + 0.35 * math.log(max(len(predictor.made) / 200, 1))


def _predict(
    predictor: Predictor, change: Change | None, limits: Limits, repeats: int, floored: Ints
) -> tuple[Prediction, list[_Outlook]]:
    """The floor applies to the cases in `floored`."""
    size = len(predictor.made)
    kappa, gains = predictor.kappa(floored)
    below, above = predictor.reach(gains, _sds(predictor))
    best, worst = (_fails(end < limits.min_kappa) for end in (kappa + above, kappa - below))
    outlooks = [_Outlook(best, worst, gains, lambda: rules.below_floor(limits))]
    whole = predictor.kappa(np.arange(size))[0]
    prediction = Prediction(whole, None, 0.0, int(predictor.made.sum()), size * repeats, kappa)
    if change is None:
        return prediction, outlooks

    cases, run = change.before.answered, predictor.run
    sides = replace(change.contrast.gold, after=run.shares.take(cases))
    now, gains = predictor.kappa(cases)
    drop, (more, less) = (
        (change.before.kappa.value or 0.0) - now,
        predictor.reach(gains, _sds(predictor)),
    )
    runs = Repeats.of(sides.before), Repeats(sides.after, run.calls[cases])
    left = sides.labels.expect(sides.distance.left)
    noise = repeat_noise(left, np.ones(len(cases)), *runs, sides.distance)
    prediction = prediction._replace(drop=drop, noise=noise)
    if change.changed:
        outlooks += _of_a_swap(predictor, change, sides, limits, gains, (drop - less, drop + more))
        return prediction._replace(sides=sides), outlooks
    allowed = allowed_drop(limits.max_drop, noise)
    best, worst = _fails(drop - less > allowed), _fails(drop + more > allowed)
    return prediction, [
        *outlooks,
        _Outlook(best, worst, gains, lambda: rules.dropped(drop, noise, limits)),
    ]


def _of_a_swap(
    predictor: Predictor,
    change: Change,
    sides: Sides,
    limits: Limits,
    gains: Floats,
    ends: tuple[float, float],
) -> Iterator[_Outlook]:
    if (drop := sides.drop) is None:
        return
    # Predicted calls are smoother than real ones, so the real interval may be wider.
    least, most = ends
    unseen, below, above = (
        (most - least) / 2 / _sds(predictor) * 1.645,
        *np.diff(np.array(drop)[[1, 0, 2]]),
    )
    hoped = Drop(least, least - math.hypot(below, unseen) * 1.05, least + above * 0.95)
    feared = Drop(most, most - below * 0.95, most + math.hypot(above, unseen) * 1.05)
    best, worst = (decide(end, limits.max_drop, limits.ruled_out) for end in (hoped, feared))

    def regression() -> Violation:
        if best is Verdict.FAIL:
            return swap_rules.shown(drop, sides, limits)
        need = labels_needed(sides, limits.max_drop, limits.ruled_out)
        return swap_rules.unsettled(drop, sides, limits, swap_rules.more_labels(need))

    yield _Outlook(best, worst, gains, regression)
    totals = (_fails(swap_rules.over_total(change.earlier, end, limits)) for end in ends)
    total = swap_rules.total_drop(change.earlier + drop.value, limits)
    yield _Outlook(next(totals), next(totals), gains, lambda: total)
    if change.after.scale.kind == "binary" and feared.high >= 0:
        yield _of_recall(predictor, change.before.answered, sides, limits, excused=hoped.high < 0)


def _of_recall(
    predictor: Predictor, cases: Ints, sides: Sides, limits: Limits, excused: bool
) -> _Outlook:
    failed, losses = 1 - sides.labels.mean(), sides.recall_losses()
    gains = np.zeros((len(predictor.made), 2))
    gains[cases, 1] = failed / failed.sum()
    fell, (less, more) = float(losses.sum()), predictor.reach(gains, _sds(predictor))
    by_group = losses if sides.design.cluster is None else np.bincount(sides.design.cluster, losses)

    def fails(shift: float, level: float) -> bool:
        others = math.ceil(abs(shift) * failed.sum())
        shifted = np.r_[by_group, np.full(others, shift / max(others, 1))]
        return fell + shift > limits.max_recall_drop and sign_test(shifted) < level

    best = _fails(not excused and fails(-less, RECALL_LEVEL / 2))
    worst = _fails(fails(more, RECALL_LEVEL * 2))
    return _Outlook(best, worst, gains, lambda: swap_rules.recall_drop(Verdict.FAIL, fell, limits))


def _fails(condition: bool) -> Verdict:
    return Verdict.FAIL if condition else Verdict.PASS


def _whole(values: Floats) -> bool:
    return not np.nansum(values % 1)
