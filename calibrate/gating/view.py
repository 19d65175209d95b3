"""The view of a gate's verdict: the answer first, then why, then what to do."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from calibrate.calibration import evidence
from calibrate.calibration.heldout_view import heldout_data, heldout_figures
from calibrate.calibration.ranking_view import Contexts
from calibrate.calibration.view import (
    NO_CONTEXT,
    ReportContext,
    calibration_data,
    compared_with,
    key_figures,
    notes_data,
    page_title,
)
from calibrate.core.verdict import Note, Verdict
from calibrate.gating import swap_rules
from calibrate.gating.change import Change
from calibrate.gating.change_view import change_figures, changed_lines, diff_lines, marked_edits
from calibrate.gating.page import GateEvidence, drop_level
from calibrate.gating.result import Acceptance, Excused, Gate, Gates, LockChange, MissingJudge
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.display import judge_rows
from calibrate.render.junit import Check, junit
from calibrate.render.labels import apart
from calibrate.render.terminal import terminal
from calibrate.render.text import capped, clip, count, figure, likely, named, usage_lines
from calibrate.render.view import TONES, Figure, Json, Section, TextTable, View, view_of
from calibrate.stats.interval import Estimate
from calibrate.stats.regression import Z

_ALWAYS_KNOWN = (
    *("name", "criterion", "scale", "weights", "cases", "repeats", "errors", "error_kinds"),
    *("not_applicable", "human_kappa", "humans", "confusion", "classes", "disagreement_count"),
    *("disagreements", "usage"),
)
"""The keys of the JSON that a run which stopped early has too. It chose its calls for being in
doubt, so its other figures would mislead."""
_OF_ANY_JUDGE = "criterion cases repeats errors unanswered kappa agreement human_kappa jitter usage"

_MOST_SLICES = 3


@view_of.register(Gate)
def gate_view(gate: Gate, context: ReportContext = NO_CONTEXT) -> View:
    result, why, changed = gate.result, _why(gate), changed_lines(gate.edits)
    page = GateEvidence.of(gate)
    return View(
        name=named(gate.name, gate.criterion),
        title=page_title(result),
        summary=_summary(gate),
        verdict=Excused.WAIVED if gate and gate.waiver else gate.verdict,
        tone=TONES[gate.verdict],
        headline=_headline(gate),
        lines=[*why, *changed],
        plain_lines=[
            *_plainly(gate),
            " ".join(why),
            *changed,
            *_to_settle(gate),
            *compared_with(result),
        ],
        diff=diff_lines(gate.edits),
        edits=marked_edits(gate.edits),
        figures=list(_figures(gate)),
        sections=list(page.sections()),
        charts=lambda: page.charts(result, context.history),
        listing=lambda: page.listing(result),
        remarks=[*_stopped(gate), *usage_lines(result.usage)],
        notes=_notes(gate),
        hints=_hints(gate),
        data=lambda: _gate_data(gate),
    )


@view_of.register(Gates)
def gates_view(
    gates: Gates, context_of: Contexts = lambda _: NO_CONTEXT, *, tabled: bool = False
) -> View:
    """One gate alone; or if there are several, or it is to be `tabled`, a table and then each."""
    parts = [gate_view(gate, context_of(gate.result)) for gate in gates]
    parts += map(_missing_view, gates.missing)
    whole: Json = {
        "data": lambda: {"verdict": gates.verdict, "judges": [part.data() for part in parts]},
        "rows": lambda: judge_rows(gates),
    }
    if len(parts) == 1 and not tabled:
        return replace(parts[0], notes=[*parts[0].notes, *gates.retirements], **whole)
    floors = {gate.limits.min_kappa for gate in gates}
    bars = [Bar(named(gate.name, gate.criterion), gate.kappa) for gate in gates]
    mark = evidence.floor_mark(*floors) if len(floors) == 1 else None
    chart = charts.intervals("kappa", bars, mark)
    rows = [[part.badge.upper(), part.name, part.summary] for part in parts]
    return View(
        title="Judge gate",
        verdict=gates.verdict,
        tone=TONES[gates.verdict],
        headline=f"{sum(map(bool, gates))} of {count(len(parts), 'gate')} passed.",
        sections=[
            Section("Kappa", caption="Guessing scores 0, and perfect agreement 1.", chart=chart),
            Section(
                "Each judge",
                table=TextTable(
                    ["verdict", "judge", "result"], rows, 3, parts=[part.title for part in parts]
                ),
            ),
        ],
        notes=gates.retirements,
        parts=parts,
        **whole,
    )


@view_of.register
def acceptance_view(done: Acceptance) -> View:
    parts = [_accepted(gate, refused=gate in done.refused) for gate in done.gates]
    parts += [View(name=clip(name, 60), verdict=LockChange.RETIRED) for name in done.retired]
    ending = "Wrote calibrate.lock. Commit it." if done.written else "calibrate.lock is unchanged."
    return View(
        title="calibrate.lock",
        headline=ending,
        parts=[*parts, View(summary=ending)],
        data=lambda: {
            "retired": done.retired,
            "lock_changed": done.written,
            "judges": [_gate_data(g) | {"accepted": g not in done.refused} for g in done.gates],
        },
    )


def junit_report(gates: Gates) -> str:
    outcomes: Json = {Verdict.PASS: None, Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}
    checks = [
        Check(view.name, outcomes[gate.verdict], " ".join(gate.reasons), terminal(view))
        for gate, view in zip(gates, map(gate_view, gates), strict=True)
    ]
    checks += [Check(one.name, "error", one.message) for one in gates.missing]
    return junit("calibrate gate", checks)


def _accepted(gate: Gate, refused: bool) -> View:
    view = gate_view(gate)
    if refused:
        return replace(view, hints=[*view.hints, "Not accepted."])
    lines = [f"Waived: {clip(reason, 900)}" for reason in gate.reasons] + changed_lines(gate.edits)
    kept = [note for note in view.notes if note.code != "no_baseline"]
    return replace(view, verdict=LockChange.ACCEPTED, lines=lines, diff=(), notes=kept, hints=())


def _missing_view(gone: MissingJudge) -> View:
    gate = {"verdict": Verdict.INCONCLUSIVE, "reasons": [gone.message], "stopped_early": False}
    return View(
        name=clip(gone.name, 60),
        verdict=Verdict.INCONCLUSIVE,
        tone=TONES[Verdict.INCONCLUSIVE],
        headline="This judge is gone.",
        lines=[gone.message],
        data=lambda: {"name": gone.name, **dict.fromkeys(_OF_ANY_JUDGE.split()), "gate": gate},
    )


def _summary(gate: Gate) -> str:
    if not len(gate.result.answered):
        return "not measured"
    digits = _digits(gate)
    kappa, change = (
        f"kappa {'about ' if gate.stopped_early else ''}{gate.kappa:z{digits}}",
        gate.change,
    )
    if change is None or change.was is None:
        return kappa
    if gate.stopped_early:
        return f"{kappa}, was {change.before.kappa.value:.2f}"
    if f"{change.now:.2f}" != f"{gate.kappa.value:.2f}":
        shared = count(len(change.shared), "shared case")
        return f"{kappa}; on {shared} {change.now:.2f}, was {change.was:.2f}"
    return f"{kappa}, was {change.was:.2f}"


def _digits(gate: Gate) -> str:
    return apart([gate.kappa.value], gate.limits.min_kappa)


def _to_settle(gate: Gate) -> Iterator[str]:
    """A page has no hints, and its reader may not be the one who can run them."""
    if gate.verdict is Verdict.FAIL:
        return
    if need := gate.need:
        yield (
            f"What would settle it: {gate.swap_command} --size {need.labels} chooses the cases to "
            "label. Label them, and run the gate again."
        )
    elif gate.verdict is Verdict.INCONCLUSIVE:
        yield from _hints(gate)


def _headline(gate: Gate) -> str:
    if gate.verdict is Verdict.INCONCLUSIVE:
        return "There is not enough evidence to pass this judge."
    if gate.verdict is Verdict.PASS:
        return "This judge passes" + (" under a waiver." if gate.waiver else ".")
    failed = {one.rule for one in gate.violations if one.verdict is Verdict.FAIL}
    worse = failed & {"regression", "recall_drop", "total_drop", "slice_drop"}
    return "This judge has got worse." if worse else "This judge does not meet the bar."


def _why(gate: Gate) -> list[str]:
    lines = [clip(reason, 900) for reason in gate.reasons]
    if gate.waiver is not None:
        lines.append(f"Waiver of {gate.waiver['date']}: {clip(gate.waiver['reason'], 300)}")
        lines += [f"Waived: {clip(waived, 300)}" for waived in gate.waiver["objections"]]
    elif not lines:
        lines.append(f"Clears the floor of {gate.limits.min_kappa:.2f}.")
    change, broken = gate.change, {one.rule for one in gate.violations}
    if change is None:
        return lines
    if gate.allowed_drop is not None and not broken & {"regression", swap_rules.UNSETTLED}:
        if not change.changed:
            lines.append(f"A drop of over {gate.allowed_drop:.2f} would fail.")
        elif not gate.waiver and gate.sides and (drop := gate.sides.drop):
            ruled_out = f"a drop of {gate.limits.ruled_out:g} is ruled out"
            lines.append(f"{swap_rules.measured(drop, gate.sides, gate.limits)}: {ruled_out}.")
    if not gate.stopped_early and "slice_drop" not in broken:
        slices = [f"Agreement on {clip(str(one), 160)}." for one in change.worse_slices]
        lines += capped(slices, _MOST_SLICES, "... ")
    return lines


def _was(gate: Gate) -> float | None:
    """The baseline's kappa, as the first line gives it."""
    if gate.change is None:
        return None
    early = gate.stopped_early or gate.change.was is None
    return gate.change.before.kappa.value if early else gate.change.was


def _plainly(gate: Gate) -> Iterator[str]:
    if len(gate.result.answered) and gate.kappa.value is not None:
        was, kappa = _was(gate), figure(gate.kappa.value, _digits(gate))
        yield (
            "On a scale where guessing scores 0 and perfect agreement with the labels 1 (kappa), "
            f"it scores {'about ' if gate.stopped_early else ''}{kappa}."
            + ("" if was is None else f" The baseline scores {was:.2f}.")
        )


def _figures(gate: Gate) -> Iterator[Figure]:
    kappa = gate.kappa if len(gate.result.answered) else Estimate()
    value = figure(kappa.value, _digits(gate))
    yield Figure("Kappa", value, "predicted" if gate.stopped_early else likely(kappa))
    if gate.change is None:
        yield Figure("Floor", f"{gate.limits.min_kappa:.2f}", "no baseline yet")
        yield Figure("Labelled cases", f"{gate.result.cases:,}")
    else:
        yield from _drop_figures(gate, gate.change)
        yield from change_figures(gate.change)
    yield from heldout_figures(gate.result, gate.prediction and gate.prediction.floored)
    if not gate.stopped_early:
        yield from key_figures(gate.result)


def _drop_figures(gate: Gate, change: Change) -> Iterator[Figure]:
    was, whole = _was(gate), change.before.kappa
    shared = f"on {count(len(change.shared), 'shared case')}"
    yield Figure(
        "Baseline", figure(was), likely(whole) if figure(was) == figure(whole.value) else shared
    )
    if gate.drop is not None:
        ends = Estimate(gate.drop, gate.drop_low, gate.drop_high) if change.changed else Estimate()
        level = "" if ends.low is None else f" ({drop_level(gate)})"
        yield Figure("Drop", figure(gate.drop), likely(ends) + level)


def _stopped(gate: Gate) -> Iterator[str]:
    if (predicted := gate.prediction) is not None:
        yield (
            f"Stopped early, after {predicted.calls:,} of {predicted.full_calls:,} calls, so "
            "these figures are predictions. --full makes every call."
        )


def _notes(gate: Gate) -> list[Note]:
    found = [*gate.notes, *gate.caveats]
    if len(gate.result.verdicts):
        by_design = ("unanswered",) if gate.stopped_early else ()
        found += [note for note in evidence.notes(gate.result) if note.code not in by_design]
    was = gate.change.was if gate.change and not gate.change.changed else None
    if was and gate.noise and 0 <= was - gate.limits.min_kappa < Z * gate.noise:
        text = "The baseline is within repeat noise of the floor, so a rerun may fail it."
        found.append(Note("near_floor", text))
    return found


def _hints(gate: Gate) -> list[str]:
    usage, force = gate.result.usage, f"calibrate accept {gate.name} --force --reason TEXT"
    if gate.verdict is Verdict.FAIL:
        if usage is None:
            return ["See the cases: add --html FILE"]
        see = f"See the cases: calibrate report {gate.name} --open"
        return [see, f"To keep it anyway: {force}"]
    if gate.need:
        return [f"To settle it: {gate.swap_command} --size {gate.need.labels}"]
    if any(violation.rule == "gold" for violation in gate.violations):
        return [f"If that is meant: {force}"]
    if gate and gate.change and gate.edits and usage and (usage.replies or gate.stopped_early):
        return [f"Make this the baseline: calibrate accept {gate.name}"]
    return []


def _gate_data(gate: Gate) -> Json:
    entry, change, result = calibration_data(gate.result), gate.change, gate.result
    if gate.stopped_early:
        called = len(np.unique(result.located[result.located >= 0]))
        entry = {key: value if key in _ALWAYS_KNOWN else None for key, value in entry.items()} | {
            "kappa": asdict(gate.kappa),
            **heldout_data(result, gate.prediction and gate.prediction.floored),
            "agreement": asdict(Estimate(result.agreement.value)),
            "unanswered": called - len(result.answered),
        }
    said = notes_data(_notes(gate))
    slices = change.worse_slices if change and not gate.stopped_early else []
    entry["gate"] = {
        "verdict": gate.verdict,
        "reasons": gate.reasons,
        "rules": sorted({violation.rule for violation in gate.violations}),
        "stopped_early": gate.stopped_early,
        "limits": asdict(gate.limits.in_full()),
        "baseline_kappa": None if change is None else change.before.kappa.value,
        "drop": gate.drop,
        "drop_low": gate.drop_low,
        "drop_high": gate.drop_high,
        "total_drop": gate.total_drop,
        "swap_labels": change.contrast.swap_labels if change else 0,
        "labels_needed": gate.need and gate.need.labels,
        "worse_slices": [one._asdict() for one in slices],
        "se": gate.noise,
        "allowed_drop": gate.allowed_drop,
        "changed": [edit._asdict() for edit in gate.edits],
        "worse": change.worse if change else [],
        "better": change.better if change else [],
        "waiver": gate.waiver,
        "notes": said["notes"],
    }
    return entry | said
