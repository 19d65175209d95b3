"""What a gate is comparing: how the judge has changed, and where each side's samples came from."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from calibrate.calibration.result import Calibration
from calibrate.core.verdict import Note
from calibrate.gating.baseline import Terms
from calibrate.gating.edits import Edit, edits
from calibrate.judging.judge_run import JudgeRun
from calibrate.metrics.base import fingerprint
from calibrate.project.lock import Locked


def edits_since(baseline: Locked | None, run: JudgeRun) -> list[Edit]:
    if baseline is None:
        return []
    metric, sampler = run.metric, run.sampler
    before: dict[str, Any] = {"threshold": baseline.threshold, "cuts": baseline.cuts}
    after: dict[str, Any] = {"threshold": metric.threshold, "cuts": metric.cuts and [*metric.cuts]}
    if baseline.fingerprint != fingerprint(metric):
        before |= (baseline.definition or {}) | baseline.generated
        after |= (metric.definition() or {}) | (sampler.generated or {})
    for asked in baseline.models.keys() & sampler.usage.models.keys():
        before[f"{asked} answered as"] = ", ".join(baseline.models[asked])
        after[f"{asked} answered as"] = ", ".join(sorted(sampler.usage.models[asked]))
    return list(edits(before, after))


def origins(terms: Terms, run: JudgeRun, result: Calibration) -> Iterator[Note]:
    if (baseline := terms.baseline) is None:
        text = "No lock yet, so only the floor applies. Set a baseline: calibrate accept"
        if terms.against:
            text = f"{terms.against.ref} has no lock for this judge, so only the floor applies."
        yield Note("no_baseline", text)
        return
    if run.locked is not None:
        day = f"{datetime.fromtimestamp(run.sampled_at, UTC):%Y-%m-%d}"
        said = f"The new samples are those in the working lock, of {day}"
        if run.sampled_at == baseline.sampled_at:
            said = f"The judge was not re-measured: both sides are its samples of {day}"
        if added := int((run.measurements.counts() > run.from_lock).sum()):
            said += f", with new calls for {added:,} of the cases"
        yield Note("from_lock", f"{said}. --fresh measures again.")
    first, complete = (
        next(iter(baseline.earlier), None),
        not run.measurements.missing(terms.repeats),
    )
    if first and complete and (kappa := result.kappa.value) is not None:
        yield Note(
            "since_first",
            f"Since the first acceptance, on {first['accepted']}, kappa has gone from "
            f"{first['kappa']:.2f} to {kappa:.2f} ({kappa - first['kappa']:+z.2f}).",
        )
