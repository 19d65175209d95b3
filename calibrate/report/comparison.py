"""A comparison of judges, as text and as JSON."""

from dataclasses import asdict
from typing import Any

from calibrate.calibration.compare import Candidate, Comparison
from calibrate.calibration.notes import label_notes
from calibrate.calibration.view import FLOOR
from calibrate.render.document import judge_entry
from calibrate.render.text import clip, count, dollars, figure, indent, note_lines, table

HEADER = ("judge", "kappa", "against the best", "unstable", "per 1,000", "latency", "")
_MOST_NAMES = 4


def describe_comparison(comparison: Comparison) -> str:
    first = comparison.results[0]
    notes = note_lines(label_notes(first))
    body = [*recommendation(comparison), "", *table(HEADER, map(row, comparison.ranking))]
    title = f"{clip(comparison.name, 40)}: {count(first.cases, 'labelled case')}"
    return "\n".join([title, *indent(body + [""] * bool(notes) + notes)])


def recommendation(comparison: Comparison) -> list[str]:
    best, cheapest, level = comparison.best, comparison.cheapest, comparison.level
    if best is None:
        return ["No judge can be ranked: each has too many errors, or kappa is undefined."]
    if len(comparison.ranking) == 1:
        return [f"No other judge has the same cases and labels as {_names([best])}."]
    if (best.result.kappa.value or 0) < FLOOR:
        return [
            f"None is good enough: the best, {_names([best])}, is below kappa {FLOOR:.2f}.",
            *[f"Not shown to be worse: {_names(level[1:])}."] * (len(level) > 1),
            *(
                [f"The cheapest of these is {_names([cheapest])}."]
                if cheapest and level[1:]
                else []
            ),
            *_too_few(comparison),
        ]
    if len(level) == 1:
        return [f"Use {_names([best])}: no other judge is shown to match it."]
    if cheapest is None:
        lines = [
            f"{_names([best])} scores highest. Not shown to be worse: {_names(level[1:])}.",
            "Their costs are unknown. To find the cheapest, give each: --cost NAME=DOLLARS",
        ]
    else:
        why = "it scores highest, and none that might match it is cheaper"
        if cheapest is not best:
            why = f"it is the cheapest judge not shown to be worse than {_names([best])}"
        lines = [f"Use {_names([cheapest])}: {why}."]
        if unpriced := [one for one in level if one.usd_per_1000 is None]:
            lines.append(f"That leaves out {_names(unpriced)}, of unknown cost (see --cost).")
    return lines + _too_few(comparison)


def _too_few(comparison: Comparison) -> list[str]:
    """Of the judge that is recommended, or else of the runner-up."""
    doubtful, cheapest = comparison.undecided, comparison.cheapest
    if cheapest is not None and cheapest is not comparison.best:
        doubtful = [one for one in doubtful if one is cheapest]
    if not doubtful:
        return []
    one = doubtful[0]
    needed, low = comparison.labels_needed(one), one.difference and one.difference.low
    return [
        f"The labels are too few to tell {_names([one])} from the best"
        + (f": it could be worse by {-low:.2f}" if low else "")
        + (f". About {needed:,} labelled cases would settle it." if needed else ".")
    ]


def row(one: Candidate) -> list[str]:
    gap, jitter = one.difference, one.result.jitter
    standing = "too many errors" if not one.measured else "worse" if one.worse else ""
    return [
        clip(one.name, 48),
        str(one.result.kappa),
        "best" if gap is None and one.measured else str(gap or "-"),
        figure(jitter and jitter.unstable_share, ".0%"),  # type: ignore[arg-type]
        "-" if one.usd_per_1000 is None else dollars(one.usd_per_1000),
        "-" if one.seconds is None else f"{one.seconds:.2f} s",
        standing,
    ]


def comparison_entry(comparison: Comparison) -> dict[str, Any]:
    return {
        "criterion": comparison.criterion,
        "best": comparison.best and comparison.best.name,
        "not_worse": [one.name for one in comparison.level],
        "cheapest": comparison.cheapest and comparison.cheapest.name,
        "too_few_labels": [one.name for one in comparison.undecided],
        "recommendation": " ".join(recommendation(comparison)),
    }


def contender_entry(one: Candidate) -> dict[str, Any]:
    return judge_entry(one.result) | {
        "difference": one.difference and asdict(one.difference),
        "worse": one.worse,
        "usd_per_1000": one.usd_per_1000,
        "seconds": one.seconds,
    }


def _names(some: list[Candidate]) -> str:
    more = f" and {len(some) - _MOST_NAMES:,} more" * (len(some) > _MOST_NAMES)
    return ", ".join(clip(one.name, 60) for one in some[:_MOST_NAMES]) + more
