"""The view of a comparison: which judge to use, and how sure that is."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from calibrate.calibration.evidence import label_notes
from calibrate.calibration.heldout_view import MANY_LOOKS
from calibrate.calibration.ranking_view import judges_overview, key_cells, table_of, title_of
from calibrate.calibration.view import NO_CONTEXT, calibration_data, page_title
from calibrate.choosing.result import Candidate, Comparison, Comparisons
from calibrate.core.verdict import Note, Verdict
from calibrate.render.labels import distinct
from calibrate.render.text import clip, count, dollars
from calibrate.render.view import TONES, Json, Section, View, flattened, view_of

_MOST_NAMES = 4


@view_of.register
def comparison_view(comparison: Comparison) -> View:
    view = comparisons_view(Comparisons([comparison]))
    return replace(view, data=lambda: _comparison_data(comparison))


@view_of.register
def comparisons_view(comparisons: Comparisons) -> View:
    """Which judge to use, and then the ranking."""
    candidates = [one for each in comparisons for one in each.ranking]
    groups = [[one.result for one in each.ranking if not one.dropped] for each in comparisons]
    costs = {one.result: one.usd_per_1000 for one in candidates if one.measured}
    view = judges_overview(groups, {r: NO_CONTEXT for group in groups for r in group}, costs)
    lines = list(_advice(comparisons[0]))
    if len(comparisons) > 1:
        lines = [f"{clip(e.name, 40)}: {' '.join(_advice(e))}" for e in comparisons]
        view = replace(view, plain_lines=lines)
    else:
        view = replace(view, headline=lines[0], plain_lines=lines[1:])
    notes = [note for group in groups for note in label_notes(group[0])]
    # What was read would come first, and here the answer must.
    read = dict.fromkeys(note for note in notes if note.code == "read")
    notes = [note for note in notes if note not in read]
    return replace(
        view,
        lines=lines,
        more_parts=lambda: [_as_compared(part, comparisons) for part in view.more_parts()],
        sections=list(map(_ranking, comparisons)),
        remarks=[*read, *_spent(candidates)],
        notes=list(dict.fromkeys([*notes, *(n for each in comparisons for n in _caveats(each))])),
        data=lambda: {
            "comparisons": list(map(_comparison_data, comparisons)),
            "judges": list(map(_candidate_data, candidates)),
        },
        rows=lambda: (flattened(_candidate_data(one)) for one in candidates),
    )


def _as_compared(part: View, comparisons: Comparisons) -> View:
    """A judge's own section, under the verdict that the ranking gives it."""
    pairs = ((one, each) for each in comparisons for one in each.ranking)
    one, each = next(pair for pair in pairs if page_title(pair[0].result) == part.title)
    standing, tone = ", ".join(_remarks(one, each)), TONES[one.verdict or Verdict.INCONCLUSIVE]
    if tone == "pass" and (one.worse or one.name in each.excluded):
        tone = "unsure"
    reasons = [*(one.gate.reasons if one.gate else ()), *(part.plain_lines or ())]
    headline = f"In this comparison: {standing}."
    return replace(part, standing=standing, tone=tone, headline=headline, plain_lines=reasons)


def _advice(found: Comparison) -> Iterator[str]:
    best, held_to, choice = found.best, found.baseline, found.choice
    if best is None or held_to is None:
        yield "No judge can be ranked: each has too many errors, or kappa is undefined."
    elif len(found.ranking) == 1:
        yield f"No other judge has the same cases and labels as {_names([best])}."
    elif found.undecided:
        yield from _cannot_tell(found, held_to)
    elif choice is None:
        one = next((one for one in found.ranking if one.name not in found.excluded), best)
        why = " ".join(one.gate.reasons if one.gate is not None else ()) or _standing(one)
        yield f"None is good enough. The best, {_names([one])}, would not pass the gate: {why}"
    else:
        yield from _use(found, choice, held_to)


def _use(found: Comparison, choice: Candidate, held_to: Candidate) -> Iterator[str]:
    verb = "Keep" if choice.name == found.present else "Use"
    against = "it" if choice is held_to else _names([held_to])
    unpriced = [one for one in found.passing if one.usd_per_1000 is None]
    if len(found.passing) == 1:
        yield f"{verb} {_names([choice])}: no other judge would pass the gate against {against}."
    elif found.cheapest is None:
        yield (
            f"{verb} {_names([choice])}: it scores highest. "
            f"These would pass the gate too: {_names(found.passing[1:])}."
        )
        yield "Their costs are unknown. To find the cheapest, give each: --cost NAME=DOLLARS"
    else:
        why = f"it is the cheapest judge that would pass the gate against {against}"
        if choice is held_to:
            why = "no cheaper judge would pass the gate against it"
        yield f"{verb} {_names([choice])}: {why}."
        if unpriced:
            yield f"That leaves out {_names(unpriced)}, of unknown cost (see --cost and --prices)."


def _cannot_tell(found: Comparison, held_to: Candidate) -> Iterator[str]:
    # The best judge's doubt is about the runner-up, whom the same labels would settle.
    one = next((one for one in found.undecided if one is not held_to), held_to)
    other = held_to if one is not held_to else next(o for o in found.ranking if o is not one)
    gate = one.gate
    command = found.swap_commands.get(one.name) or ("" if gate is None else gate.swap_command)
    yield (
        f"The labels are too few to tell whether {_names([one])} can replace {_names([other])}. "
        "Label the cases on which they differ: calibrate sample --swap"
    )
    if gate is not None:
        yield from gate.reasons[:1]
    if found.swap_commands and one is not held_to:
        yield f"With {_names([other])} as the accepted judge, run: {command}"
    elif command and not found.swap_commands:
        yield f"With both judges' verdicts on unlabelled cases in POOL, run: {command}"
    if found.choice:
        yield f"Until then, the safe choice is {_names([found.choice])}."


def _ranking(comparison: Comparison) -> Section:
    results = [one.result for one in comparison.ranking]
    names = distinct([result.name for result in results], 48)
    rows = [
        {
            "judge": name,
            "kappa": str(one.result.kappa),
            "held out": str(held.kappa) if (held := one.result.heldout) and one.measured else "-",
            "against the best": "best" if one is comparison.best else str(one.difference or "-"),
            **key_cells(one.result),
            "skipped": f"{one.result.unanswered or '-'}",
            "per 1,000": "-" if one.usd_per_1000 is None else dollars(one.usd_per_1000),
            "latency": "-" if one.seconds is None else f"{one.seconds:.2f} s",
            "gate": ", ".join(_remarks(one, comparison)),
        }
        for one, name in zip(comparison.ranking, names, strict=True)
    ]
    title = title_of(comparison.ranking[0].result, "All judges")
    return Section(title, table=table_of(rows, results), headed=True)


def _remarks(one: Candidate, comparison: Comparison) -> Iterator[str]:
    if one.name == comparison.present:
        yield "in use"
    yield "excluded" if one.name in comparison.excluded else _standing(one)
    if one.worse and not one.dropped:
        yield "worse"


def _standing(one: Candidate) -> str:
    if one.dropped:
        return f"dropped after {one.result.cases:,}"
    if one.gate is None:
        return "too many errors"
    if one.held_back_on:
        said = "cannot tell" if one.verdict is Verdict.INCONCLUSIVE else "fail"
        return f"{said} on {clip(one.held_back_on, 30)}"
    if any(v.rule == "floor" and v.verdict is Verdict.FAIL for v in one.gate.violations):
        return f"below {one.limits.min_kappa:.2f}"
    return "cannot tell" if one.verdict is Verdict.INCONCLUSIVE else str(one.verdict)


def _spent(candidates: Sequence[Candidate]) -> Iterator[str]:
    usages = [one.result.usage for one in candidates if one.result.usage]
    if calls := sum(usage.requests for usage in usages):
        costs = [usage.cost_usd for usage in usages]
        cost = None if None in costs else sum(filter(None, costs))
        yield f"Sent {count(calls, 'call')}, {dollars(cost)}."
    if dropped := sum(one.dropped for one in candidates):
        yield (
            f"Stopped calling {count(dropped, 'judge')} that fell clearly behind, so those figures "
            "are on fewer cases. --full runs every judge to the end."
        )
    yield from dict.fromkeys(doubt for usage in usages for doubt in usage.doubts)


def _caveats(comparison: Comparison) -> Iterator[Note]:
    if swapped := [one for one in comparison.ranking if one.by_swap]:
        text = f"For {_names(swapped)}, the difference is by swap labels, which kappa leaves out."
        yield Note("by_swap_labels", text)
    if (looks := max(len(one.result.looks) for one in comparison.ranking)) >= MANY_LOOKS:
        text = f"{looks} judges have been measured on the held-out cases, which flatters the best."
        yield Note("many_looks", text)


def _names(some: Sequence[Candidate]) -> str:
    more = f" and {len(some) - _MOST_NAMES:,} more" if len(some) > _MOST_NAMES else ""
    return ", ".join(clip(one.name, 60) for one in some[:_MOST_NAMES]) + more


def _comparison_data(comparison: Comparison) -> Json:
    return {
        "criterion": comparison.criterion,
        "best": comparison.best and comparison.best.name,
        "baseline": comparison.baseline and comparison.baseline.name,
        "not_worse": [one.name for one in comparison.not_worse],
        "passing": [one.name for one in comparison.passing],
        "cheapest": comparison.cheapest and comparison.cheapest.name,
        "choice": comparison.choice and comparison.choice.name,
        "too_few_labels": [one.name for one in comparison.undecided],
        "recommendation": " ".join(_advice(comparison)),
    }


def _candidate_data(one: Candidate) -> Json:
    return calibration_data(one.result) | {
        "difference": one.difference and asdict(one.difference),
        "worse": one.worse,
        "verdict": one.verdict,
        "dropped": one.dropped,
        "usd_per_1000": one.usd_per_1000,
        "seconds": one.seconds,
    }
