"""The charts, tables and notes behind a verdict on one judge."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np

from calibrate.calibration.bias import Probe, recorded_probers, run_probers
from calibrate.calibration.case_list import MOST_MAPPED, jitter_map
from calibrate.calibration.levels import MOST_LEVELS, Levels
from calibrate.calibration.result import Calibration
from calibrate.calibration.slices import Slice, slices
from calibrate.core.errors import listing
from calibrate.core.verdict import Note
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.labels import distinct
from calibrate.render.text import clip, count, figure
from calibrate.render.view import Section, TextTable
from calibrate.stats.interval import FEW_CLUSTERS, Estimate
from calibrate.stats.table import class_scores

_MOST_POINTS = 30
_MOST_SLICES = 10
_HELD_OUT, _PEOPLE = "On held-out cases", "Annotators"


def kappa_bars(
    kappa: Estimate, heldout: Estimate | None, baseline: Estimate | None, people: Estimate | None
) -> list[Bar]:
    own = [Bar("This judge", kappa), *([Bar(_HELD_OUT, heldout)] if heldout else [])]
    others = {"Baseline": baseline, _PEOPLE: people}
    return own + [Bar(name, one, muted=True) for name, one in others.items() if one is not None]


def kappa_section(bars: Sequence[Bar], floor: float) -> Section:
    text, names = "Agreement beyond what chance would give.", {bar.name for bar in bars}
    if _HELD_OUT in names:
        text += " The floor applies to the held-out cases."
    if _PEOPLE in names:
        text += " Annotators err too, so a good judge can score above their agreement."
    else:
        text += " A second annotator would show how well people agree with each other."
    chart = charts.intervals("kappa", bars, floor_mark(floor))
    return Section("Kappa against the floor", caption=text, chart=chart)


def floor_mark(floor: float) -> tuple[str, float]:
    return f"floor {floor:.2f}", floor


def confusion_section(result: Calibration) -> Iterator[Section]:
    shown, scale = Levels(result), result.scale
    counts, classes = shown.table, class_scores(shown.table)
    used = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    if not 0 < len(used) <= MOST_LEVELS:
        return
    used = used[::-1] if scale.kind == "binary" else used
    counts, scores = counts[np.ix_(used, used)], [classes[at] for at in used]
    names = [shown.names[at] for at in used]
    levels = distinct(names, 24)
    whole = abs(counts - counts.round()).max() < 1e-6
    words = [[format(cell, ",.0f" if whole else ",.1f") for cell in row] for row in counts]
    shades = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    rows = [
        [level, *row, figure(one.recall, ".0%")]
        for level, row, one in zip(levels, words, scores, strict=True)
    ]
    rows.append(["precision", *(figure(one.precision, ".0%") for one in scores), ""])
    picks = [[{"Label": label, "Verdict": verdict} for verdict in names] for label in names]
    diagonal = [(at, at) for at in range(len(levels))]
    yield Section(
        "Where they differ",
        caption="Cases by label and verdict. Outlined cells agree. Choose a cell to list its cases."
        + ("" if whole else " A case is split among its labels and calls."),
        chart=charts.grid(
            "confusion", [f"label {x}" for x in levels], levels, shades, words, "judge", diagonal
        ),
        table=TextTable(["label \\ judge", *levels, "recall"], rows, 1, shades.tolist(), picks),
    )


def verdict_charts(result: Calibration) -> Iterator[Section]:
    """What the judge's verdicts show, beyond their kappa."""
    if len(result.answered):
        yield from _jitter(result)
        yield from _scores(result)
        yield from slice_chart(slices(result), result.kappa)
        probes, _ = run_probers(recorded_probers(result, None))
        rows = [
            [
                name.replace("_", "-").capitalize(),
                f"{_finding(probe)} It {probe.meaning(result.scale.kind, 'the labels')}.",
            ]
            for name, probe in probes.items()
        ]
        yield from bias_section(probes, TextTable(["probe", "finding"], rows, text_columns=2))


def _finding(probe: Probe) -> str:
    if probe.flagged:
        return "⚠ Bias."
    # A judge that guesses differs from people beyond noise, without leaning either way.
    apart = not (probe.effect.low or 0) <= 0 <= (probe.effect.high or 0)
    return f"Noise{' or its other mistakes' if apart else ''} could explain it."


def history_sections(past: Sequence[tuple[datetime, Estimate]], floor: float) -> Iterator[Section]:
    if len(shown := past[-_MOST_POINTS:]) > 1:
        text = f"The last {count(len(shown), 'measurement')}, each with its interval."
        yield Section("Kappa over time", caption=text, chart=charts.over_time(shown, floor))


def slice_chart(found: Sequence[Slice], kappa: Estimate) -> Iterator[Section]:
    if not found:
        return
    shown, weak = found[:_MOST_SLICES], sum(one.flagged for one in found)
    several = len({one.key for one in shown}) > 1
    bars = [
        Bar(
            str(one) if several else one.value,
            one.kappa,
            pick={"Slice": str(one)},
            flagged=one.flagged,
        )
        for one in shown
    ]
    keys = ", ".join(dict.fromkeys(f"“{one.key}”" for one in shown))
    lowest = f" The lowest {len(shown)} of {len(found)}." if len(shown) < len(found) else ""
    finding = f"⚠ marks {count(weak, 'slice')} that" if weak else "No slice"
    overall = kappa.value or 0.0
    yield Section(
        "By slice",
        caption=f"Cases by {keys}.{lowest} {finding} "
        f"{'fall' if weak > 1 else 'falls'} below the rest by more than noise. "
        "Choose a name to list its cases.",
        chart=charts.intervals("slices", bars, (f"overall {overall:.2f}", overall)),
    )


def bias_section(probes: Mapping[str, Probe], table: TextTable) -> Iterator[Section]:
    bars = [Bar(name.replace("_", "-").capitalize(), one.effect) for name, one in probes.items()]
    if bars:
        yield Section(
            "Bias",
            caption="Noise alone makes gaps too, so not every gap is a bias.",
            chart=charts.intervals("probes", bars, ("no bias", 0), "effect", ".2f", (-0.2, 0.2)),
            table=table,
        )


def _jitter(result: Calibration) -> Iterator[Section]:
    if (jitter := result.jitter) is None or not (unstable := jitter.unstable_ids):
        return
    text = (
        f"{count(len(unstable), 'case')} changed verdict between calls"
        + ("; these are the flakiest" if len(unstable) > MOST_MAPPED else "")
        + f". Two calls differ {jitter.flip_rate:.0%} of the time."
    )
    if jitter.vote_kappa:
        voters = max(jitter.vote_kappa)
        text += f" A vote of {voters} gives kappa {figure(jitter.vote_kappa[voters])}."
    chart = jitter_map(result, result.findings(unstable[:MOST_MAPPED]))
    yield Section("Asked again", caption=text, chart=chart)


def _scores(result: Calibration) -> Iterator[Section]:
    verdicts, scale = result.verdicts, result.scale
    if verdicts.score is not None:
        scores, case = verdicts.score[result.counted], result.calls.case
        weight = result.calls.share * result.reference.design.weights(result.cases)[case]
        good = result.reference.shares.mean()[case]
        sides = {
            f"labelled {scale.levels[1]}": (scores, weight * good),
            f"labelled {scale.levels[0]}": (scores, weight * (1 - good)),
        }
        yield Section(
            "Scores against the threshold",
            caption="The judge is right in the top right and the bottom left. "
            f"AUC {figure(result.auc)}: 1 would mean that some threshold separates them fully.",
            chart=charts.histogram("scores", sides, verdicts.threshold, "cases"),
        )
    elif scale.kind == "ordinal":
        shown = Levels(result, charted=True)
        table, text = shown.table / shown.table.sum(), "The share of each rating."
        if (result.calls.value * 2 % 1).any():
            text = "The share of each rating, to the nearest half."
        if (linked := result.association) is not None:
            side = "above" if linked.bias > 0 else "below"
            text += f" The judge runs {abs(linked.bias):.2f} {side} the labels on average."
        shares = {"labels": table.sum(axis=1), "judge": table.sum(axis=0)}
        yield Section(
            "How the scale is used",
            caption=text,
            chart=charts.paired_bars("scores", shown.names, shares, "rating"),
        )


def notes(result: Calibration) -> list[Note]:
    return [*judge_notes(result), *scale_notes(result), *label_notes(result)]


def judge_notes(result: Calibration) -> Iterator[Note]:
    """About this judge's calls."""
    verdicts = result.verdicts
    if result.errors:
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in sorted(result.error_kinds.items()))
        shown = verdicts.problem.where(result.error_kinds.__contains__)
        shown &= ~verdicts.case.where(result.reference.split.hidden.__contains__)
        failed = shown.argmax()
        text = f"{count(result.errors, 'call')} gave no valid verdict ({kinds})."
        if shown[failed] and (example := verdicts.reason[failed]):
            text += f" On {clip(verdicts.case[failed], 40)}: {clip(example, 220)}"
        yield Note("errors", text)
    if result.not_applicable:
        text = f"{count(result.not_applicable, 'call')} found the metric not applicable."
        yield Note("not_applicable", text)
    if result.unanswered:
        text = f"Kappa leaves out {count(result.unanswered, 'unanswered case')}."
        if bounds := result.kappa_range:
            text += f" With them it is {bounds[0]:.2f} at worst and {bounds[1]:.2f} at best."
        yield Note("unanswered", text)
    if unlabelled := len(np.unique(verdicts.case.codes[result.located < 0])):
        text = f"Kappa leaves out {count(unlabelled, 'judged case')} with no label."
        yield Note("unlabelled", text)
    if (usage := result.usage) is None:
        return
    if usage.seeded and result.repeats > 1:
        text = "Jitter was not really measured: a fixed seed makes every repeat alike."
        yield Note("repeats_alike", text)
    if usage.repeated_responses:
        yield Note(
            "repeats_alike",
            f"Jitter was not really measured: {count(usage.repeated_responses, 'repeat')} "
            "came back with an earlier response's id, as from a proxy's cache.",
        )
    yield from usage.notes


def scale_notes(result: Calibration) -> Iterator[Note]:
    """Where the judge's values and the labels do not line up."""
    if result.mismatch:
        yield Note("mismatch", result.mismatch)
    table = result.confusion
    own = np.flatnonzero((table.sum(axis=1) == 0) & (table.sum(axis=0) > 0))
    if len(own) and result.scale.kind in ("nominal", "pairwise"):
        classes = listing(result.scale.levels[level] for level in own)
        yield Note("own_classes", f"Only the judge uses {classes}, which counts as disagreement.")


def label_notes(result: Calibration) -> Iterator[Note]:
    """About the input, and so the same for every judge that shares it."""
    people = result.reference
    yield from result.notes
    if quoted := result.quoted_cases:
        yield Note(
            "quoted",
            f"Left out {count(len(quoted), 'case')} that the prompt quotes: {listing(quoted, 3)}."
            + ("" if people.split.test else " If it got them wrong before, the rest flatter it."),
        )
    if (best := people.best_possible) and (best.value or 0) < result.min_kappa:
        are = "are" if (best.high or 0) < result.min_kappa else "may be"
        yield Note(
            "noisy_labels",
            f"The labels {are} too noisy for any judge to reach {result.min_kappa:.2f}: a perfect "
            f"one would score about {best}. Sharpen the annotators' guide, or adjudicate.",
        )
    if blank := len(people.labels) - len(people.given):
        yield Note("empty_labels", f"Left out {count(blank, 'empty label')}.")
    if people.weight is not None:
        text = "Cases count by their sampling `weight`. If it is no such thing, rename it."
        yield Note("weighted", text)
    if people.cluster is not None and (groups := int(people.cluster.max()) + 1) < result.cases:
        wide = " With so few, they are deliberately wide." if groups < FEW_CLUSTERS else ""
        yield Note("groups", f"Intervals allow for cases coming in {count(groups, 'group')}.{wide}")
