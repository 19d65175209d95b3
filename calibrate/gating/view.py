"""A gate's verdict as text: the answer first, then why, then what to do."""

import json
from collections.abc import Sequence
from difflib import unified_diff

from calibrate.calibration.notes import judge_notes, label_notes, scale_notes
from calibrate.calibration.view import usage_line
from calibrate.core.scale import Scale
from calibrate.gating.change import Change
from calibrate.gating.edits import Edit
from calibrate.gating.result import Gate, Gates
from calibrate.render.text import clip, count, indent, note_lines
from calibrate.stats.regression import Z

_MOST_IDS = 5
_MOST_DIFF_LINES = 24
_SHORT = 60


def describe_gates(gates: Gates) -> str:
    gone = [f"INCONCLUSIVE  {clip(one.rule, 60)}\n  {one.message}" for one in gates.vanished]
    return "\n\n".join([*map(describe_gate, gates), *gone, *gates.notes])


def describe_acceptance(
    gates: Sequence[Gate], refused: Sequence[Gate], retired: Sequence[str], written: bool
) -> str:
    parts = []
    for gate in gates:
        if gate in refused:
            parts.append(f"{describe_gate(gate)}\n  Not accepted.")
            continue
        lines = [*(f"Waived: {clip(reason, 900)}" for reason in gate.reasons), *changes(gate)]
        lines += [line for line in details(gate) if "only the floor" not in line]
        parts.append("\n".join([f"ACCEPTED  {title(gate)}  {figures(gate)}", *indent(lines)]))
    parts += [f"RETIRED  {clip(name, 60)}" for name in retired]
    ending = "Wrote calibrate.lock. Commit it." if written else "calibrate.lock is unchanged."
    return "\n\n".join([*parts, ending])


def describe_gate(gate: Gate) -> str:
    lines = [*why(gate), *changes(gate), *indent(diff(gate)), *details(gate), *next_step(gate)]
    return "\n".join([f"{gate.verdict.upper()}  {title(gate)}  {figures(gate)}", *indent(lines)])


def title(gate: Gate) -> str:
    return clip(gate.name, 60) + (f" on {clip(gate.criterion, 40)}" if gate.criterion else "")


def figures(gate: Gate) -> str:
    if not len(gate.result.answered):
        return "not measured"
    kappa = f"kappa {'about ' * gate.stopped_early}{gate.kappa}"
    change = gate.change
    if change is None or change.was is None:
        return kappa
    if gate.stopped_early:
        return f"{kappa}, was {change.before.kappa.value:.2f}"
    if f"{change.now:.2f}" != f"{gate.kappa.value:.2f}":
        shared = count(len(change.shared), "shared case")
        return f"{kappa}; on {shared} {change.now:.2f}, was {change.was:.2f}"
    return f"{kappa}, was {change.was:.2f}"


def why(gate: Gate) -> list[str]:
    lines = [clip(reason, 900) for reason in gate.reasons]
    if gate.waiver is not None:
        lines.append(f"Waiver of {gate.waiver['date']}: {clip(gate.waiver['reason'], 300)}")
        lines += [f"Waived: {clip(violation, 300)}" for violation in gate.waiver["objections"]]
    elif not lines:
        lines.append(f"Clears the floor of {gate.limits.min_kappa:.2f}.")
    if gate.allowed_drop is not None and all(o.rule != "regression" for o in gate.violations):
        lines.append(f"A drop of over {gate.allowed_drop:.2f} would fail.")
    return lines


def changes(gate: Gate) -> list[str]:
    """A line for each setting that changed. Longer texts are left to `diff`."""
    return [
        f"Changed: {clip(edit.setting, 80)}"
        + ("" if _is_long(edit) else f" {_shown(edit.before)} -> {_shown(edit.after)}")
        for edit in gate.edits
    ]


def diff(gate: Gate) -> list[str]:
    lines = []
    for edit in filter(_is_long, gate.edits):
        before, after = (_shown(side, 10**6).splitlines() for side in edit[1:])
        lines += [line for line in list(unified_diff(before, after, n=1))[2:] if line[:2] != "@@"]
    more = [f"... and {len(lines) - _MOST_DIFF_LINES:,} more lines"]
    shown = [f"{line[0]} {clip(line[1:], 400)}" for line in lines[:_MOST_DIFF_LINES]]
    return shown + more * (len(lines) > _MOST_DIFF_LINES)


def details(gate: Gate) -> list[str]:
    lines = _worse(gate.change) if gate.change else []
    if (predicted := gate.prediction) is not None:
        lines.append(
            f"Stopped early, after {predicted.calls:,} of {predicted.full_calls:,} calls, so "
            "these figures are predictions. --full makes every call."
        )
    lines += usage_line(gate.result.usage) if gate.result.usage else []
    return lines + note_lines(gate_notes(gate))


def gate_notes(gate: Gate) -> list[str]:
    found = [*gate.notes, *gate.caveats]
    if len(gate.result.verdicts):
        partial = gate.stopped_early
        found += [n for n in judge_notes(gate.result) if not (partial and "unanswered" in n)]
        found += [*scale_notes(gate.result), *label_notes(gate.result)]
    was = gate.change.was if gate.change else None
    if was and gate.noise and 0 <= was - gate.limits.min_kappa < Z * gate.noise:
        found.append("The baseline is within repeat noise of the floor, so a rerun may fail it.")
    return found


def next_step(gate: Gate) -> list[str]:
    live = gate.result.usage is not None
    if gate.verdict == "fail":
        see = f"calibrate report {gate.name} --open" if live else "add --html FILE"
        force = f"To keep it anyway: calibrate accept {gate.name} --force --reason TEXT"
        return [f"See the cases: {see}", *[force] * live]
    if any(violation.rule == "gold" for violation in gate.violations):
        return [f"If that is meant: calibrate accept {gate.name} --force --reason TEXT"]
    unsaved = live and gate.result.usage and (gate.result.usage.replies or gate.stopped_early)
    if gate.verdict == "pass" and gate.change and unsaved and gate.edits:
        return [f"Make this the baseline: calibrate accept {gate.name}"]
    return []


def _worse(change: Change) -> list[str]:
    if not (worse := change.worse):
        return [f"No case got worse, and {len(change.better):,} got better."] * bool(change.better)
    ways: dict[str, int] = {}
    for (label, verdict), cases in change.directions.items():
        way = _way(change.after.scale, label, verdict)
        ways[way] = ways.get(way, 0) + cases
    way = max(sorted(ways), key=ways.__getitem__)
    share = "" if len(worse) == 1 else " all" if len(ways) == 1 else f" {ways[way]:,} of them"
    ids = ", ".join(clip(case, 40) for case in worse[:_MOST_IDS]) + ", ..." * (
        len(worse) > _MOST_IDS
    )
    return [
        f"{count(len(worse), 'case')} got worse,{share} by {way}: {ids}",
        *[f"{count(len(change.better), 'case')} got better."] * bool(change.better),
    ]


def _way(scale: Scale, label: str, verdict: str) -> str:
    higher = scale.levels.index(verdict) > scale.levels.index(label)
    if scale.kind == "binary":
        return "{} an answer that people {}".format(
            *(("passing", "failed") if higher else ("failing", "passed"))
        )
    if scale.kind == "ordinal":
        return f"rating {'higher' if higher else 'lower'} than people"
    return f"saying {clip(verdict, 30)} where people said {clip(label, 30)}"


def _is_long(edit: Edit) -> bool:
    texts = [_shown(side, 10**6) for side in edit[1:]]
    return any(len(text) > _SHORT or "\n" in text for text in texts)


def _shown(value: object, most: int = _SHORT) -> str:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "(not set)" if value is None else text[:most]
