"""A gate's verdict."""

from collections.abc import Iterator

from calibrate.calibration.case_list import problem_cases
from calibrate.calibration.evidence import floor_mark, history_panels, kappa_panel, verdict_panels
from calibrate.calibration.ranking_view import Settings
from calibrate.gating import view as gate_text
from calibrate.gating.result import Gate, Gates
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import count, figure
from calibrate.render.view import VERDICT_TONES, Panel, Tile, View, title
from calibrate.report.views.calibration import Setting, span
from calibrate.stats.interval import Estimate


def gate_view(gate: Gate, setting: Setting) -> View:
    result, change, floor = gate.result, gate.change, gate.limits.min_kappa
    panels = [
        kappa_panel(gate.kappa, floor, change.before.kappa if change else None, result.human_kappa)
    ]
    if diff := gate_text.diff(gate):
        panels.append(Panel("What changed in the judge", verbatim="\n".join(diff)))
    # A run that stopped early chose its calls by their outcome, so it gives no other figure.
    panels += [] if gate.stopped_early else verdict_panels(result)
    return View(
        name=title(gate.name, gate.criterion),
        tone=VERDICT_TONES[gate.verdict],
        badge=gate.verdict.capitalize(),
        headline=_headline(gate),
        lines=[*_plainly(gate), " ".join(gate_text.why(gate)), *gate_text.changes(gate)],
        tiles=list(_tiles(gate)),
        panels=[*panels, *history_panels(setting.history, floor)],
        notes=[line.removeprefix("Note: ") for line in gate_text.details(gate)],
        listing=problem_cases(result, change, partial=gate.stopped_early),
    )


def gates_view(gates: Gates, setting: Settings) -> View:
    passed, total = sum(map(bool, gates)), len(gates) + len(gates.vanished)
    ranked = sorted(gates, key=lambda gate: ("fail", "inconclusive", "pass").index(gate.verdict))
    floors = {gate.limits.min_kappa for gate in gates}
    bars = [Bar(title(gate.name, gate.criterion), gate.kappa) for gate in ranked]
    chart = charts.intervals("kappa", bars, floor_mark(*floors) if len(floors) == 1 else None)
    return View(
        name=count(len({gate.name for gate in gates}), "judge"),
        tone=VERDICT_TONES[gates.verdict],
        badge=gates.verdict.capitalize(),
        headline=f"{passed} of {count(total, 'gate')} passed.",
        lines=[
            *(
                f"{title(gate.name, gate.criterion)}: {gate.reasons[0]}"
                for gate in ranked
                if not gate
            ),
            *(f"{gone.rule}: {gone.message}" for gone in gates.vanished),
        ],
        panels=[Panel("Kappa", "Guessing scores 0, and perfect agreement 1.", chart)],
        notes=gates.notes,
        parts=lambda: [gate_view(gate, setting(gate.result)) for gate in ranked],
    )


def _headline(gate: Gate) -> str:
    if gate.verdict == "inconclusive":
        return "There is not enough evidence to pass this judge."
    if gate.verdict == "pass":
        return "This judge passes" + (" under a waiver." if gate.waiver else ".")
    worse = any(one.rule == "regression" and one.verdict == "fail" for one in gate.violations)
    return "This judge has got worse." if worse else "This judge does not meet the bar."


def _plainly(gate: Gate) -> Iterator[str]:
    if len(gate.result.answered) and gate.kappa.value is not None:
        was = gate.change.before.kappa.value if gate.change else None
        yield (
            "On a scale where guessing scores 0 and perfect agreement with the labels 1 (kappa), "
            f"it scores {'about ' * gate.stopped_early}{gate.kappa.value:.2f}."
            + ("" if was is None else f" The baseline scores {was:.2f}.")
        )


def _tiles(gate: Gate) -> Iterator[Tile]:
    kappa = gate.kappa if len(gate.result.answered) else Estimate()
    yield Tile("Kappa", figure(kappa.value), "predicted" if gate.stopped_early else span(kappa))
    if (change := gate.change) is not None:
        yield Tile("Baseline", figure(change.before.kappa.value), span(change.before.kappa))
        seen = f"of {count(len(change.shared), 'case')}"
        yield Tile("Got worse", f"{len(change.worse):,}", seen)
        yield Tile("Got better", f"{len(change.better):,}", seen)
    else:
        yield Tile("Floor", f"{gate.limits.min_kappa:.2f}", "no baseline yet")
        yield Tile("Labelled cases", f"{gate.result.cases:,}")
