"""The views of the probes and of the alternative annotator test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from calibrate.calibration.analysis import MOST_IN_TEXT, analysis_data, analysis_view, overview
from calibrate.calibration.bias import Probe
from calibrate.calibration.evidence import bias_section, slice_chart
from calibrate.calibration.result import Calibration
from calibrate.calibration.slices import Slice
from calibrate.core.verdict import Note
from calibrate.diagnostics.alt_test import AltTest
from calibrate.diagnostics.result import Diagnoses, Diagnosis, Suspect
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.display import judges_data
from calibrate.render.text import clip, count, figure, usage_lines
from calibrate.render.view import Section, TextTable, View, flattened, usage_data, view_of
from calibrate.stats.interval import Estimate

_MOST_ROWS = 8


@view_of.register
def diagnosis_view(found: Diagnosis) -> View:
    rows = [
        [name.replace("_", "-"), _finding(one), f"{one.effect:+z.2f}", one.meaning(found.scale)]
        for name, one in found.probes.items()
    ]
    skipped = [f"Not probed: {n.replace('_', '-')} {why}." for n, why in found.skipped.items()]
    extras = {"flagged": found.flagged, "usage": usage_data(found.usage)}
    prefix = "found: " if found.flagged or found.weak_slices else ""
    return analysis_view(
        found,
        f"kappa {found.kappa}, {prefix}{_findings(found)}",
        found.doubts,
        sections=[
            *bias_section(found.probes, TextTable(["probe", "finding", "effect", ""], rows, 4)),
            *(
                replace(chart, table=_slice_table(found.slices))
                for chart in slice_chart(found.slices, found.kappa)
            ),
        ],
        remarks=[*skipped, *usage_lines(found.usage)],
        data=lambda: analysis_data(found) | extras,
        rows=lambda: (flattened(asdict(one)) for one in found.probes.values()),
    )


@view_of.register
def diagnoses_view(found: Diagnoses) -> View:
    rows = [
        [clip(one.name, 40), clip(one.criterion or "", 24), _findings(one), str(one.kappa)]
        for one in found
    ]
    table = TextTable(["judge", "criterion", "found", "kappa"], rows, 3)
    notes = [Note("inconclusive", f"{one.name}: {doubt}") for one in found for doubt in one.doubts]
    return replace(
        overview(found, table, notes),
        examples=lambda most: _suspects(found.suspects, most),
        data=lambda: judges_data(found) | {"suspect_labels": list(map(asdict, found.suspects))},
    )


@view_of.register
def alt_test_view(test: AltTest) -> View:
    rows = [
        [
            clip(one.annotator, 24),
            f"{one.cases:,}",
            figure(one.advantage),
            figure(one.annotator_advantage),
            f"{one.p:.3f}",
            "yes" if one.won else "no",
        ]
        for one in sorted(test.annotators, key=lambda one: -one.p)[:_MOST_ROWS]
    ]
    header = ["annotator", "cases", "judge as good", "annotator as good", "p", "won"]
    bars = [Bar("Mean", test.advantage_interval)]
    bars += [Bar(one.annotator, Estimate(one.advantage), True) for one in test.annotators[:12]]
    advantage = Section(
        "Advantage",
        caption="The share of cases on which the judge does at least as well as each annotator.",
        chart=charts.intervals("advantage", bars, None, "share of cases", ".0%"),
        table=TextTable(header, rows),
    )
    return analysis_view(
        test,
        f"{'can' if test.passed else 'is not shown to'} stand in for an annotator",
        lines=[
            f"Winning rate {test.winning_rate:.2f} at epsilon {test.epsilon:g}; 0.50 is needed. "
            f"Advantage probability {test.advantage_interval}."
        ],
        sections=[advantage],
    )


def alt_test_views(tests: Mapping[Calibration, AltTest | None]) -> list[View]:
    """Each test in full; or a table, if they are many or the labels cannot carry one."""
    if len(tests) <= MOST_IN_TEXT and all(tests.values()):
        return list(map(view_of, tests.values()))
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
    table = TextTable(["judge", "criterion", "can stand in", "winning rate", "advantage"], rows, 3)
    return [View(name="The alternative annotator test", sections=[Section("Judges", table=table)])]


def _findings(found: Diagnosis) -> str:
    named = [f"{name.replace('_', '-')} bias" for name in found.flagged]
    if weak := found.weak_slices:
        more = f" and {len(weak) - 1} more" if len(weak) > 1 else ""
        named.append(f"weak on {clip(str(weak[0]), 60)}{more}")
    return ", ".join(named) or ("no bias found" if found.probes else "no bias probed")


def _finding(probe: Probe) -> str:
    if probe.flagged:
        return "BIAS"
    suggestive = probe.size > 0 and not (probe.effect.low or 0) <= 0 <= (probe.effect.high or 0)
    return "may be noise" if suggestive else "not found"


def _slice_table(found: Sequence[Slice]) -> TextTable:
    rows = [
        [
            clip(str(one), 60),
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
    return TextTable(header, rows, 2)


def _suspects(found: Sequence[Suspect], most: int) -> Iterator[Section]:
    lines = [
        f"{clip(one.id, 60)}  {clip(one.annotator, 24)} said {clip(one.label, 30)}; "
        f"{count(one.calls, 'call')} of {count(one.judges, 'judge')}"
        + (f" and {count(one.peers, 'other annotator')}" if one.peers else "")
        + f" point to {clip(one.verdict, 30)}"
        for one in found[:most]
    ]
    advice = "Have a person look at each again (--json lists all). Never just copy the verdict."
    if found:
        yield Section(f"{count(len(found), 'label')} may be wrong:", [*lines, advice], headed=True)
