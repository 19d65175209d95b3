"""What tuning and aligning found, as text."""

from typing import TYPE_CHECKING

from calibrate.render.text import clip, count, dollars, figure, indent, note_lines, table
from calibrate.report.advice import laid_out, spelled
from calibrate.tuning.panels import PanelChoice, Panels
from calibrate.tuning.thresholds import Tuning, Tunings

if TYPE_CHECKING:
    from calibrate.tuning.alignment import Alignment

_MOST_IN_FULL = 3
_MOST_NOTES = 12


def describe_all(found: Tunings) -> str:
    if len(found) <= _MOST_IN_FULL:
        parts = [describe(one) for one in found]
    else:
        rows = [
            [
                clip(one.name, 40),
                clip(one.criterion or "", 24),
                _setting(one) or "keep",
                figure(one.kappa.value),
                figure(one.gain.after.value if one.gain else None),
                spelled(one.gain.difference, "+z.2f") if one.gain else "-",
            ]
            for one in found
        ]
        lines = table(["judge", "criterion", "cut", "kappa", "held out", "gain"], rows, 3)
        lines += note_lines(note for one in found for note in one.notes)[:_MOST_NOTES]
        parts = ["\n".join([*lines, "", "For one judge's figures, add --judge NAME."])]
    return "\n\n".join([*parts, *map(describe_panels, found.panels)])


def describe(found: Tuning) -> str:
    answer, why = f"kappa {found.kappa}, no cut to move", []
    if gain := found.gain:
        answer = f"kappa {gain.before}, no clear gain from another cut"
        if gain.clear:
            answer = f"kappa {figure(gain.before.value)} -> {gain.after} with {_setting(found)}"
        why = [
            f"A cut fitted on other cases changes kappa by {spelled(gain.difference, '+.2f')}, "
            f"over {count(found.cases, 'held-out case')}."
        ]
    if found.by_votes:
        why = ["The judge gives no score, so the share of a case's calls that pass stands in."]
    return laid_out(found, answer, why, *_chances(found), _bands(found))


def recommend(found: Tuning) -> str:
    steps = ["Keep the judge's cut." if found.gain else "There is no cut to tune."]
    if found.improved:
        steps = [
            f"Set {_setting(found)} (--save writes it to calibrate.toml). Quote the held-out "
            "kappa: on these same cases it will read a little higher."
        ]
    if band := found.band:
        steps.append(
            f"Send scores from {band.low:g} up to {band.high:g} to a person: that is "
            f"{1 - band.coverage:.0%} of cases, and the rest agree {band.agreement.value:.0%} of "
            "the time."
        )
    elif found.bands and (found.agreement.value or 0) < found.target:
        steps.append(f"No band of up to half the cases brings agreement to {found.target:.0%}.")
    return " ".join(steps)


def describe_panels(found: Panels) -> str:
    def cost(panel: PanelChoice) -> str:
        if found.unit == "usd":
            return f"{dollars(panel.cost)} per 1,000"
        return f"{count(int(panel.cost), 'call')} a case"

    def members(panel: PanelChoice) -> str:
        return " + ".join(clip(name, 40) for name in panel.judges)

    rows = [
        [members(one), cost(one), str(one.kappa), spelled(one.gain, "+z.2f") if one.gain else ""]
        for one in found.sizes
    ]
    lines = table(["best of each size", "cost", "held-out kappa", "gain"], rows)
    advice = f"Use {members(found.best)} alone: no panel is clearly better."
    if len(found.best.judges) > 1:
        advice = f"Let these vote, if the gain is worth {cost(found.best)}: {members(found.best)}."
    title = f"Panels on {clip(found.criterion, 40)}" if found.criterion else "Panels"
    return "\n".join([f"{title}, each judge at its present cut", *indent([*lines, "", advice])])


def describe_alignment(found: "Alignment") -> str:
    gain, answer = found.gain, "no revision won"
    tried = [
        f"{one.training_gain:+z.2f} in training: {clip(one.reason, 200)}" for one in found.proposals
    ]
    why = [
        f"Tried {count(len(tried), 'revision')}, from the disagreements on "
        f"{count(found.training_cases, 'training case')}.",
        *indent(tried),
    ]
    if gain:
        why.append(
            f"On {count(found.held_out_cases, 'held-out case')}, the best changes kappa by "
            f"{spelled(gain.difference, '+.2f')}."
        )
    if gain and found.improved:
        answer = f"held-out kappa {figure(gain.before.value)} -> {gain.after}"
    why.append(f"Sent {found.requests:,} of {found.budget:,} calls, {dollars(found.cost_usd)}.")
    doubts = [f"Inconclusive. {clip(doubt, 400)}" for doubt in found.doubts]
    return laid_out(found, answer, doubts, why) + f"\n\n{found.diff}" * bool(found.diff)


def recommend_alignment(found: "Alignment") -> str:
    if found.improved:
        return (
            "Read the diff, and apply it if it says what you mean (--save does, with no new call). "
            "Quote the held-out kappa: the training cases will flatter the new rubric."
        )
    if found.doubts:
        return "Keep the rubric. Mend the errors, or raise the budget, and try again."
    return "Keep the rubric. More labels or a stronger proposer may find what this did not."


def _setting(found: Tuning) -> str:
    if found.cuts:
        return f"cuts = [{', '.join(f'{cut:.10g}' for cut in found.cuts)}]"
    return "" if found.threshold is None else f"threshold = {found.threshold:.10g}"


def _chances(found: Tuning) -> list[list[str]]:
    if (best := found.chance) is None:
        return []
    fits = [[one.method, spelled(one.brier, ".3f"), f"{one.ece:.3f}"] for one in found.calibrations]
    curve = [
        [f"{point.predicted:.0%}", spelled(point.observed, ".0%"), f"{point.share:.0%}"]
        for point in best.curve
    ]
    return [
        table(["score to chance", "Brier score", "ECE"], fits),
        table([f"{best.method} says", "people pass", "of cases"], curve),
    ]


def _bands(found: Tuning) -> list[str]:
    rows = [
        [f"{one.low:g} up to {one.high:g}", f"{one.coverage:.0%}", spelled(one.agreement, ".0%")]
        for one in found.bands
    ]
    none = ["none, present cut", "100%", spelled(found.agreement, ".0%")]
    return table(["scores to review", "coverage", "agreement"], [none, *rows]) if rows else []
