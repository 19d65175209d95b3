"""The gate's rules for a judge that has changed."""

from collections.abc import Iterator

from calibrate.core.verdict import Verdict
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits, Violation
from calibrate.render.text import clip, count
from calibrate.stats.drop import Drop, Sides, decide
from calibrate.stats.regression import TOLERANCE
from calibrate.stats.swap_plan import Need, labels_needed

UNSETTLED = "unsettled"
"""The rule that more labels would lift."""


def violations(change: Change, limits: Limits) -> Iterator[Violation]:
    yield from _regression(change, limits)
    verdict, fell = change.contrast.on_recall(limits.max_recall_drop)
    if verdict is not Verdict.PASS:
        yield recall_drop(verdict, fell, limits)
    yield from _total(change, limits)
    if limits.max_slice_drop is not None:
        yield from _slices(change, limits.max_slice_drop)


def _slices(change: Change, limit: float) -> Iterator[Violation]:
    for right, verdict in ((True, Verdict.FAIL), (False, Verdict.INCONCLUSIVE)):
        start = "Agreement" if right else "With the unanswered cases counted as wrong, agreement"
        over = [o for o in change.worse_slices_if(right=right) if o.was - o.now > limit + TOLERANCE]
        for one in over:
            message = f"{start} on {clip(str(one), 160)}, and max_slice_drop is {limit:g}."
            yield Violation("slice_drop", verdict, message)
        if over:
            return


def _total(change: Change, limits: Limits) -> Iterator[Violation]:
    for sides in change.contrast.evidence[:1]:
        least, most = (end.drop.value if end.drop else 0.0 for end in sides.extremes)
        if over_total(change.earlier, least, limits):
            yield total_drop(change.earlier + least, limits)
        elif over_total(change.earlier, most, limits):
            message = (
                f"With the unanswered cases at their worst, drops add up to "
                f"{change.earlier + most:.2f}, and max_total_drop allows {limits.total_allowed:g}."
            )
            yield Violation("total_drop", Verdict.INCONCLUSIVE, message)


def _regression(change: Change, limits: Limits) -> Iterator[Violation]:
    verdict, sides = change.contrast.on_kappa(limits.max_drop, limits.ruled_out)
    if verdict is Verdict.PASS:
        return
    if sides is None or (drop := sides.answered.drop) is None:
        message = "The two judges share too few answered cases to be compared."
        yield Violation("regression", verdict, message)
    elif verdict is Verdict.FAIL:
        yield shown(max(drop, sides.extremes[0].drop or drop), sides, limits)
    elif decide(drop, limits.max_drop, limits.ruled_out) is not Verdict.INCONCLUSIVE:
        least, most = ((end.drop or drop).value for end in sides.extremes)
        message = (
            f"The verdict rests on the unanswered cases ({(sides.after.counts == 0).sum():,}): "
            f"kappa drops {most:z.2f} at worst and {least:z.2f} at best. Mend those errors first."
        )
        yield Violation("regression", verdict, message)
    else:
        remedy = more_labels(labels_needed(sides.answered, limits.max_drop, limits.ruled_out))
        if change.contrast.swap_labels and change.contrast.swap is None:
            remedy = "Some strata of the swap's queue have no label yet: go on labelling it."
        elif change.after.reference.swap and not change.contrast.swap_labels:
            remedy = f"The swap labels so far were drawn on other judges' verdicts. {remedy}"
        elif not sides.by_verdicts and change.jitter_share > 0.5:
            more = 4 * change.after.repeats
            remedy = f"Most of that doubt is this judge's jitter, so try repeats = {more}. {remedy}"
        yield unsettled(drop, sides, limits, remedy)


def measured(drop: Drop, sides: Sides, limits: Limits) -> str:
    """The drop with its bounds, as the start of a sentence. None is rounded onto its limit."""
    kind, by = "90% interval", ""
    if sides.by_verdicts:
        kind, by = "95% interval", f", by {count(sides.labels.size, 'swap label')}"
    pairs = zip(drop, (limits.max_drop, 0, limits.ruled_out), strict=True)
    form = ".3f" if any(TOLERANCE < abs(one - limit) < 0.005 for one, limit in pairs) else ".2f"
    verb, (value, low, high) = "Dropped", drop
    if value < -0.005:
        verb, value, low, high = "Rose", -value, -high, -low
    return f"{verb} {value:z{form}} ({kind} {low:z{form}} to {high:z{form}}{by})"


def shown(drop: Drop, sides: Sides, limits: Limits) -> Violation:
    message = f"{measured(drop, sides, limits)}, and max_drop allows {limits.max_drop:g}."
    return Violation("regression", Verdict.FAIL, message)


def unsettled(drop: Drop, sides: Sides, limits: Limits, remedy: str) -> Violation:
    why = f"a drop of {limits.ruled_out:g} is not ruled out"
    if drop.value > limits.max_drop + TOLERANCE:
        why = f"that is over max_drop ({limits.max_drop:g}), but an equal judge might do the same"
    return Violation(
        UNSETTLED, Verdict.INCONCLUSIVE, f"{measured(drop, sides, limits)}: {why}. {remedy}"
    )


def more_labels(need: Need) -> str:
    return (
        f"About {need.labels:,} more labels would settle it, if `calibrate sample --swap` chooses "
        f"them from {need.pool:,} or more unlabelled cases."
    )


def recall_drop(verdict: Verdict, fell: float, limits: Limits) -> Violation:
    message = (
        f"It lets more bad answers through: TNR fell by {fell:.2f}, and max_recall_drop allows "
        f"{limits.max_recall_drop:g}."
    )
    if verdict is Verdict.INCONCLUSIVE:
        message = f"With the unanswered cases at their worst, TNR falls by {fell:.2f}."
    return Violation("recall_drop", verdict, message)


def over_total(earlier: float, drop: float, limits: Limits) -> bool:
    """What lies beyond `max_drop` may be chance, and is left to the rule that allows for that."""
    total = earlier + min(drop, limits.max_drop)
    return drop > TOLERANCE and total > limits.total_allowed + TOLERANCE


def total_drop(total: float, limits: Limits) -> Violation:
    message = (
        f"Small drops have added up to {total:.2f} since the best accepted judge, and "
        f"max_total_drop allows {limits.total_allowed:g}."
    )
    return Violation("total_drop", Verdict.FAIL, message)
