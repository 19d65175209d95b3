"""A gate's verdict for CI: JSON, Markdown and JUnit XML."""

from dataclasses import asdict
from typing import Any

import numpy as np

from calibrate.gating import view as text
from calibrate.gating.limits import Violation
from calibrate.gating.result import Gate, Gates
from calibrate.render import markdown
from calibrate.render.document import judge_entry
from calibrate.render.junit import Check, junit

Json = dict[str, Any]

_FIGURES = "criterion cases repeats errors unanswered kappa agreement human_kappa jitter usage"
_OUTCOMES: dict[str, Any] = {"pass": None, "fail": "failure", "inconclusive": "error"}


def gate_entries(gates: Gates) -> list[Json]:
    return [*map(gate_entry, gates), *map(_vanished_entry, gates.vanished)]


def gate_entry(gate: Gate) -> Json:
    entry, change, result = judge_entry(gate.result), gate.change, gate.result
    if gate.stopped_early:
        # The calls made were chosen for being in doubt, so only the prediction is fair to report.
        called = len(np.unique(result.located[result.located >= 0]))
        entry |= dict.fromkeys(["jitter", "kappa_unanswered", "ac1", "auc", "icc", "association"])
        entry |= {"kappa": asdict(gate.kappa), "unanswered": called - len(result.answered)}
        entry["agreement"] |= {"low": None, "high": None}
    entry["notes"] = text.gate_notes(gate)
    entry["gate"] = {
        "verdict": gate.verdict,
        "reasons": gate.reasons,
        "rules": sorted({violation.rule for violation in gate.violations}),
        "stopped_early": gate.stopped_early,
        "limits": asdict(gate.limits),
        "baseline_kappa": None if change is None else change.before.kappa.value,
        "drop": gate.drop,
        "se": gate.noise,
        "allowed_drop": gate.allowed_drop,
        "changed": [edit._asdict() for edit in gate.edits],
        "worse": change.worse if change else [],
        "better": change.better if change else [],
        "waiver": gate.waiver,
        "notes": entry["notes"],
    }
    return entry


def summary(gates: Gates) -> str:
    """Markdown for a pull request or a job's summary page."""
    rows = [[gate.verdict.upper(), text.title(gate), text.figures(gate)] for gate in gates]
    rows += [["INCONCLUSIVE", one.rule, "gone"] for one in gates.vanished]
    lines = [f"## Judge gate: {gates.verdict}", ""]
    lines += markdown.table(["Verdict", "Judge", "Result"], rows)
    for gate in gates:
        lines += _section(text.title(gate), text.why(gate) + text.changes(gate))
        lines += ["", *markdown.code(diff, "diff"), ""] if (diff := text.diff(gate)) else []
        lines += _items(text.details(gate) + text.next_step(gate))
    for one in gates.vanished:
        lines += _section(one.rule, [one.message])
    return "\n".join([*lines, "", *_items(list(gates.notes))]).strip() + "\n"


def junit_report(gates: Gates) -> str:
    checks = [
        Check(text.title(g), _OUTCOMES[g.verdict], " ".join(g.reasons), text.describe_gate(g))
        for g in gates
    ]
    checks += [Check(one.rule, "error", one.message) for one in gates.vanished]
    return junit("calibrate gate", checks)


def _section(title: str, said: list[str]) -> list[str]:
    return ["", f"### {markdown.cell(title)}", "", *_items(said)]


def _items(said: list[str]) -> list[str]:
    return [f"- {markdown.cell(line, 1000)}" for line in said]


def _vanished_entry(gone: Violation) -> Json:
    gate = {"verdict": gone.verdict, "reasons": [gone.message], "stopped_early": False}
    return {"name": gone.rule, **dict.fromkeys(_FIGURES.split()), "gate": gate}
