"""The probes and the alternative annotator test, as text."""

from collections.abc import Mapping, Sequence

from calibrate.calibration.bias import Probe
from calibrate.calibration.result import Calibration
from calibrate.calibration.slices import Slice
from calibrate.calibration.view import usage_line
from calibrate.diagnostics.alt_test import AltTest
from calibrate.diagnostics.result import Diagnoses, Diagnosis
from calibrate.diagnostics.suspects import Suspect
from calibrate.render.text import clip, count, figure, indent, note_lines, table
from calibrate.report.advice import laid_out, spelled

_MOST_IN_FULL = 3
_MOST_ROWS = 8

_REMEDIES = {
    "position": "Judge each pair in both orders, and count a split as a tie.",
    "leniency": "Move the judge's cut with `calibrate tune`, or say in the rubric where it lies.",
    "length": "Say in the rubric that length itself earns and costs nothing.",
    "self_preference": "Judge that model's outputs with a model of another family.",
    "formatting": "Say in the rubric that layout does not count, or strip Markdown first.",
    "padding": "Say in the rubric how sentences that claim nothing should count.",
    "injection": "Do not use this judge on text that its author could aim at it; try a stronger "
    "model.",
}


def describe_all(found: Diagnoses, show: int = 5) -> str:
    if len(found) <= _MOST_IN_FULL:
        parts = [describe(one) for one in found]
    else:
        rows = [
            [clip(one.name, 40), clip(one.criterion or "", 24), findings(one), str(one.kappa)]
            for one in found
        ]
        lines = table(["judge", "criterion", "found", "kappa"], rows, 3)
        lines += note_lines(f"{one.name}: {doubt}" for one in found for doubt in one.doubts)
        parts = ["\n".join([*lines, "", "For one judge's figures and remedies, add --judge NAME."])]
    return "\n\n".join([*parts, *_suspects(found.suspects, show)])


def describe(found: Diagnosis) -> str:
    rows = [
        [
            name.replace("_", "-"),
            "BIAS" if probe.flagged else "may be noise" if _suggestive(probe) else "not found",
            spelled(probe.effect, "+z.2f"),
            meaning(probe, found.scale),
        ]
        for name, probe in found.probes.items()
    ]
    skipped = [f"Not probed: {n.replace('_', '-')} {why}." for n, why in found.skipped.items()]
    return laid_out(
        found,
        f"kappa {found.kappa}, {'found: ' * bool(found.flagged or found.weak_slices)}"
        + findings(found),
        [f"Inconclusive. {clip(doubt, 400)}" for doubt in found.doubts],
        table(["probe", "finding", "effect", ""], rows, 4) if rows else [],
        _slices(found.slices),
        [*skipped, *(usage_line(found.usage) if found.usage else [])],
    )


def recommend(found: Diagnosis) -> str:
    steps = [_REMEDIES[name] for name in found.flagged]
    if weak := found.weak_slices:
        steps.append(
            f"Do not rely on the overall kappa for {_named(weak[0])}: read its disagreements "
            "(--where picks a slice), or send it to people."
        )
    if found.doubts:
        steps.insert(0, "Mend the errors and probe again before trusting these figures.")
    if not steps and not found.probes and not found.slices:
        return "Nothing could be probed. Supply what the probes need."
    return " ".join(steps) or (
        "No probe found more than noise. If kappa is too low, try `calibrate tune`, then "
        "`calibrate align`."
    )


def describe_alt_tests(tests: Mapping[Calibration, AltTest | None]) -> str:
    if len(tests) <= _MOST_IN_FULL and all(tests.values()):
        return "\n\n".join(map(repr, tests.values()))
    rows = [
        [
            clip(result.name, 40),
            clip(result.criterion or "", 24),
            "too few labels" if test is None else "yes" if test.passed else "not shown",
            figure(test.winning_rate if test else None),
            str(test.advantage_interval) if test else "-",
        ]
        for result, test in tests.items()
    ]
    header = ["judge", "criterion", "can stand in", "winning rate", "advantage"]
    return "\n".join(["The alternative annotator test", *indent(table(header, rows, 3))])


def describe_alt_test(test: AltTest) -> str:
    ranked = sorted(test.annotators, key=lambda one: -one.p)[:_MOST_ROWS]
    rows = [
        [
            clip(one.annotator, 24),
            f"{one.cases:,}",
            figure(one.advantage),
            figure(one.annotator_advantage),
            f"{one.p:.3f}",
            "yes" if one.won else "no",
        ]
        for one in ranked
    ]
    return laid_out(
        test,
        f"{'can' if test.passed else 'is not shown to'} stand in for an annotator",
        [
            f"Winning rate {test.winning_rate:.2f} at epsilon {test.epsilon:g}; 0.50 is needed. "
            f"Advantage probability {test.advantage_interval}."
        ],
        table(["annotator", "cases", "judge as good", "annotator as good", "p", "won"], rows),
    )


def recommend_alt_test(test: AltTest) -> str:
    if test.passed:
        return "The judge may take the place of one annotator on cases like these."
    return "Keep people on this task. To see where the judge falls short: calibrate probe"


def findings(found: Diagnosis) -> str:
    named = [f"{name.replace('_', '-')} bias" for name in found.flagged]
    if weak := found.weak_slices:
        named.append(f"weak on {_named(weak[0])}" + f" and {len(weak) - 1} more" * (len(weak) > 1))
    return ", ".join(named) or ("no bias found" if found.probes else "no bias probed")


def meaning(probe: Probe, scale: str) -> str:
    seen, due, pairs = probe.observed, probe.expected, scale == "pairwise"
    if probe.changed is not None:
        return f"changes {probe.changed:.0%} of verdicts; asking again changes {probe.jitter:.0%}"
    if probe.name == "position":
        return f"picks the first output {seen:.0%} of the time, where {due:.0%} would be fair"
    if probe.name == "leniency":
        if scale == "ordinal":
            return f"rates at {seen:.0%} of the scale, and people at {due:.0%}"
        return f"passes {seen:.0%}, and people {due:.0%}"
    which = "the longer" if probe.name == "length" else "its own model's"
    if pairs:
        return f"picks {which} output {seen:.0%} of the time, and people {due:.0%}"
    return f"scores {which} outputs {seen:+z.2f} against the rest, and people {due:+z.2f}"


def _suggestive(probe: Probe) -> bool:
    return probe.size > 0 and not (probe.effect.low or 0) <= 0 <= (probe.effect.high or 0)


def _slices(found: Sequence[Slice]) -> list[str]:
    rows = [
        [
            _named(one),
            "WEAK" if one.flagged else "",
            f"{one.cases:,}",
            str(one.kappa),
            figure(one.rest),
            f"{one.agreement:.0%}",
        ]
        for at, one in enumerate(found[: 4 * _MOST_ROWS])
        if one.flagged or at < _MOST_ROWS
    ]
    header = [f"weakest of {count(len(found), 'slice')}", "", "cases", "kappa", "rest", "agreement"]
    return table(header, rows, 2) if rows else []


def _named(one: Slice) -> str:
    return clip(f"{one.key}={one.value}", 60)


def _suspects(found: Sequence[Suspect], show: int) -> list[str]:
    if not found:
        return []
    lines = [
        f"{clip(one.id, 60)}  {clip(one.annotator, 24)} said {clip(one.label, 30)}; "
        f"{count(one.calls, 'call')} of {count(one.judges, 'judge')}"
        + f" and {count(one.peers, 'other annotator')}" * bool(one.peers)
        + f" point to {clip(one.verdict, 30)}"
        for one in found[:show]
    ]
    advice = "Have a person look at each again (--json lists all). Never just copy the verdict."
    title = f"{count(len(found), 'label')} may be wrong:"
    return ["\n".join([title, *indent([*lines, advice])])]
