"""What every view of a judge says of its held-out cases, and of its last run."""

from collections.abc import Iterator
from dataclasses import asdict, astuple

from calibrate.calibration.holdout import Side
from calibrate.calibration.result import Calibration
from calibrate.render.labels import apart
from calibrate.render.text import count, figure, first_few, likely
from calibrate.render.view import Figure, Json
from calibrate.stats.interval import Estimate

MANY_LOOKS = 5
"""From here on, choosing by the held-out kappa flatters it enough to say so."""
_MOST_IDS = 5


def side_name(result: Calibration) -> str:
    """The word that goes before "kappa", for a result that covers one side."""
    split = result.reference.split
    return {Side.DEV: "dev ", Side.TEST: "held-out "}.get(split.side, "") if split.test else ""


def heldout_figures(result: Calibration, predicted: float | None = None) -> Iterator[Figure]:
    if not (size := result.reference.split.size):
        return
    looks = f"{count(len(result.looks), 'judge')} measured on them so far"
    if (held := result.heldout) is None:
        line = f"Held out: {count(size, 'test case')}, for `calibrate gate`; {looks}."
        yield Figure("Held out", count(size, "case"), looks, [line])
        return
    if not len(held.answered):
        return
    if predicted is not None:
        line = f"Held-out kappa about {predicted:z.2f} on {count(size, 'test case')}; {looks}."
        yield Figure("Held-out kappa", figure(predicted), "predicted", [line])
        return
    digits = apart(astuple(held.kappa), result.min_kappa)
    kappa = format(held.kappa, f"z{digits}")
    lines = [f"Held-out kappa {kappa} on {count(held.cases, 'test case')}; {looks}."]
    if len(result.looks) >= MANY_LOOKS:
        lines.append("The best of so many owes something to luck. Label fresh cases to be sure.")
    yield Figure(
        "Held-out kappa", figure(held.kappa.value, digits), likely(held.kappa, digits), lines
    )


def progress_lines(result: Calibration) -> Iterator[str]:
    if (moved := result.progress) is None:
        return
    low, high = moved.change.low or 0, moved.change.high or 0
    reading = "better" if low > 0 else "worse" if high < 0 else "which may be noise"
    yield (
        f"Since the last run: {figure(moved.before)} -> {figure(moved.after)}, "
        f"{moved.change:+z.2f} on {count(moved.cases, 'case')}, {reading}."
    )
    for did, ids in (("Fixed", moved.fixed), ("Broke", moved.broken)):
        if ids:
            yield f"{did} {count(len(ids), 'case')}: {first_few(ids, _MOST_IDS, 40)}"


def heldout_data(result: Calibration, predicted: float | None = None) -> Json:
    """Its keys in a judge's JSON. A run that stopped early has only a `predicted` kappa."""
    split, held = result.reference.split, result.heldout
    kappa = held and asdict(held.kappa if predicted is None else Estimate(predicted))
    found = {"cases": split.size, "kappa": kappa, "looks": len(result.looks)}
    return {
        "split": split.side if split.test and split.side is not Side.BOTH else Side.ALL,
        "heldout": found if split.test else None,
        "quoted_cases": result.quoted_cases,
        "progress": result.progress and asdict(result.progress),
    }
