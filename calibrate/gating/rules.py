"""The gate's rules. An unanswered case counts at its best and at its worst."""

from collections.abc import Iterator

import numpy as np

from calibrate.calibration.holdout import Side
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.verdict import Note, Verdict
from calibrate.gating import swap_rules
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits, Violation
from calibrate.stats.kappa import varies
from calibrate.stats.regression import TOLERANCE, Z, allowed_drop
from calibrate.stats.shares import neighbours, totals

FEWEST_RARE_CASES = 5
LEAST_COVERAGE = 0.8

EVIDENCE = "evidence"
"""The rule that no waiver can lift."""


def violations(result: Calibration, change: Change | None, limits: Limits) -> list[Violation]:
    """Everything that stands against a pass."""
    if blocked := unusable(result):
        return [blocked]
    found = list(_floor(result, limits))
    if (held := result.heldout) is not None:
        on_test = [blocked] if (blocked := unusable(held)) else _floor(held, limits)
        found = [one._replace(message=f"{one.message} {_held_out(held)}") for one in on_test]
    if change is not None:
        found += (swap_rules.violations if change.changed else _regression)(change, limits)
    found += limits.violations(result)
    found += doubts(result, change)
    if limits.strict:
        weak = weak_pass(result, change, limits)
        found += [Violation("strict", Verdict.INCONCLUSIVE, str(note)) for note in weak]
    return found


def no_evidence(why: str) -> Violation:
    return Violation(EVIDENCE, Verdict.INCONCLUSIVE, why)


def unusable(result: Calibration) -> Violation | None:
    """Why no verdict of the judge could settle anything."""
    if result.mismatch:
        return no_evidence(result.mismatch)
    if not varies(result.reference.shares, result.distance):
        message = "People gave every case one label, so kappa is undefined. Label other cases."
        return no_evidence(message)
    return None


def doubts(result: Calibration, change: Change | None) -> Iterator[Violation]:
    """Missing evidence, which keeps a run from passing whatever its kappa."""
    yield from map(no_evidence, result.doubts)
    held, split = result.heldout, result.reference.split
    if split.test and split.side is not Side.DEV and held is None:
        yield no_evidence("The prompt quotes every held-out case, so none is left to measure it.")
    if (rare := _rare_cases((held or result).reference)) < FEWEST_RARE_CASES - 1e-9:
        yield Violation(
            "few_labels",
            Verdict.INCONCLUSIVE,
            f"Too few {'held-out ' if held else ''}cases lie outside the commonest label: "
            f"{rare:.3g}, where a pass needs {FEWEST_RARE_CASES}. Label more of the rarer kind.",
        )
    if change is None or not change.changed:
        return
    baseline = change.before
    if change.coverage < LEAST_COVERAGE - TOLERANCE:
        yield Violation(
            "coverage",
            Verdict.INCONCLUSIVE,
            f"The judge changed, and its baseline has verdicts for only {change.coverage:.0%} of "
            "today's cases. Accept the new cases with the old judge first.",
        )
    elif not varies(baseline.reference.shares.take(baseline.answered), baseline.distance):
        message = "The judge changed, and the cases that its baseline answered all have one label."
        yield Violation("coverage", Verdict.INCONCLUSIVE, message)


def weak_pass(result: Calibration, change: Change | None, limits: Limits) -> Iterator[Note]:
    """What a pass should carry with it."""
    kappa = (result.heldout or result).kappa
    if kappa.low is not None and kappa.low < limits.min_kappa <= (kappa.value or 0) + TOLERANCE:
        yield Note(
            "interval_below_floor",
            f"The interval reaches below the floor of {limits.min_kappa:.2f}: on other cases "
            "this judge might not clear it.",
        )
    drop = change.drop if change and not change.changed else None
    if change and drop and limits.max_drop + TOLERANCE < drop <= Z * change.noise:
        yield Note(
            "drop_within_noise",
            f"The drop of {drop:.2f} is over max_drop ({limits.max_drop:.2f}), but within "
            "repeat noise. More repeats or more cases would tell.",
        )


def below_floor(limits: Limits) -> Violation:
    return Violation("floor", Verdict.FAIL, f"Below the floor of {limits.min_kappa:.2f}.")


def dropped(drop: float, noise: float, limits: Limits) -> Violation:
    allowed = allowed_drop(limits.max_drop, noise)
    digits = 2 if f"{drop:.2f}" != f"{allowed:.2f}" else 4
    return Violation(
        "regression",
        Verdict.FAIL,
        f"Dropped {drop:.{digits}f}; repeat noise explains up to {Z * noise:.{digits}f}, "
        f"and max_drop allows {limits.max_drop:g}.",
    )


def _held_out(held: Calibration) -> str:
    return f"That is on the {held.cases:,} held-out cases, where kappa is {held.kappa}."


def _floor(result: Calibration, limits: Limits) -> Iterator[Violation]:
    floor = limits.min_kappa - TOLERANCE
    worst, best = (result.filled_kappa(best=best) or 0.0 for best in (False, True))
    swap = result.reference.swap
    if worst < floor and swap and swap.alone and (result.kappa.high or 0) >= floor:
        message = (
            f"Swap labels measure the difference well, but cannot show that kappa reaches "
            f"{limits.min_kappa:.2f}. Add your usual labels to the file."
        )
        yield Violation("floor", Verdict.INCONCLUSIVE, message)
    elif best < floor:
        yield below_floor(limits)
    elif worst < floor or not len(result.answered):
        yield Violation(
            "floor" if len(result.answered) else EVIDENCE,
            Verdict.INCONCLUSIVE,
            f"Whether kappa reaches {limits.min_kappa:.2f} rests on the unanswered cases "
            f"({result.unanswered:,}): it is {worst:.2f} at worst and {best:.2f} at best.",
        )


def _regression(change: Change, limits: Limits) -> Iterator[Violation]:
    if change.drops is None:
        return
    (least, most), allowed = change.drops, allowed_drop(limits.max_drop, change.noise)
    if least > allowed + TOLERANCE:
        yield dropped(max(least, change.drop or least), change.noise, limits)
    elif most > allowed + TOLERANCE:
        yield Violation(
            "regression",
            Verdict.INCONCLUSIVE,
            f"With the unanswered cases at their worst, kappa drops {most:.2f}, and "
            f"{allowed:.2f} is allowed.",
        )


def _rare_cases(reference: HumanLabels) -> float:
    labels, scale = reference.shares, reference.scale
    levels = (np.concatenate(neighbours(labels.value)) - scale.low).astype(np.intp)
    sizes = totals(levels, np.tile(labels.share, 2) / 2, 0)
    return float(sizes.sum() - sizes.max())
