"""A forced acceptance, and the one change that it covers."""

from dataclasses import replace
from typing import Any

from calibrate.calibration.gold import GoldSet
from calibrate.core.identity import digest, pinned
from calibrate.gating.limits import Limits
from calibrate.gating.result import Gate
from calibrate.metrics.base import Metric, fingerprint
from calibrate.project.judges import Judge
from calibrate.project.lock import Locked

# These were objections to the old baseline. Against the new one they would be news.
_SPENT = {"regression", "coverage", "gold"}


def waive(gate: Gate, judge: Judge, gold: GoldSet, reason: str, date: str) -> dict[str, Any]:
    """The waiver for all that stands against `gate`, and all that was waived already."""
    before = gate.waiver or {"objections": [], "rules": []}
    return {
        "reason": reason,
        "date": date,
        "objections": [*before["objections"], *gate.reasons],
        "rules": sorted({*before["rules"], *(one.rule for one in gate.violations)} - _SPENT),
        "change": _change(judge.metric, gold, Limits.of(judge.config)),
    }


def standing_waiver(
    locked: Locked | None, metric: Metric, gold: GoldSet, limits: Limits
) -> dict[str, Any] | None:
    """The entry's waiver, if the judge, its limits, cases and labels are as they were then."""
    waiver = locked.waiver if locked else None
    return waiver if waiver and waiver["change"] == _change(metric, gold, limits) else None


def _change(metric: Metric, gold: GoldSet, limits: Limits) -> str:
    cases = {case.id: case.hash(metric.reads) for case in gold.cases}
    chosen = pinned(replace(limits, strict=False), ("min_kappa", "max_drop"))
    return digest(
        [
            fingerprint(metric),
            metric.threshold,
            metric.cuts,
            chosen,
            cases,
            gold.human_labels.by_case,
        ]
    )
