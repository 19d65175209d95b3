"""What a gate is comparing: how the judge has changed, and where each side's samples came from."""

from datetime import UTC, datetime
from typing import Any

from calibrate.calibration.result import Calibration
from calibrate.gating.baseline import BaseRevision
from calibrate.gating.edits import Edit, edits
from calibrate.judging.runner import Samples
from calibrate.project.lock import Locked


def edits_since(baseline: Locked | None, samples: Samples) -> list[Edit]:
    if baseline is None:
        return []
    metric, sampler = samples.metric, samples.sampler
    before: dict[str, Any] = {"threshold": baseline.threshold, "cuts": baseline.cuts}
    after: dict[str, Any] = {"threshold": metric.threshold, "cuts": metric.cuts and [*metric.cuts]}
    if baseline.fingerprint != samples.fingerprint:
        before |= (baseline.definition or {}) | baseline.generated
        after |= (metric.definition() or {}) | (sampler.generated or {})
    for asked in baseline.models.keys() & sampler.usage.models.keys():
        before[f"{asked} answered as"] = ", ".join(baseline.models[asked])
        after[f"{asked} answered as"] = ", ".join(sorted(sampler.usage.models[asked]))
    return list(edits(before, after))


def origins(
    baseline: Locked | None,
    against: BaseRevision | None,
    samples: Samples,
    result: Calibration,
    repeats: int,
) -> list[str]:
    if baseline is None and against:
        return [f"{against.ref} has no lock for this judge, so only the floor applies."]
    if baseline is None:
        return ["No lock yet, so only the floor applies. Set a baseline: calibrate accept"]
    notes = []
    if samples.locked is not None:
        day = f"{datetime.fromtimestamp(samples.sampled_at, UTC):%Y-%m-%d}"
        said = f"The new samples are those in the working lock, of {day}"
        if samples.sampled_at == baseline.sampled_at:
            said = f"The judge was not re-measured: both sides are its samples of {day}"
        added = len({case for case, _ in samples.scores.keys() - samples.from_lock})
        more = f", with new calls for {added:,} of the cases" * bool(added)
        notes.append(f"{said}{more}. --fresh measures again.")
    first = next(iter(baseline.earlier), None)
    if first and not samples.missing(repeats) and (kappa := result.kappa.value) is not None:
        notes.append(
            f"Since the first acceptance, on {first['accepted']}, kappa has gone from "
            f"{first['kappa']:.2f} to {kappa:.2f} ({kappa - first['kappa']:+z.2f})."
        )
    return notes
