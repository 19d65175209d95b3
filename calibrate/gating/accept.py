"""Making a judge's present samples its baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from calibrate.diagnostics.result import LIVE
from calibrate.engine.options import RunOptions
from calibrate.gating.baseline import BaseRevision
from calibrate.gating.result import Gate
from calibrate.gating.rules import EVIDENCE
from calibrate.gating.run import GateRun, run_all
from calibrate.gating.waivers import waive
from calibrate.judging.runner import Samples
from calibrate.project.config import Project
from calibrate.project.judges import load_judges
from calibrate.project.lock import Lock, Locked, raw


class Acceptance(NamedTuple):
    gates: Sequence[Gate]
    refused: Sequence[Gate]
    retired: Sequence[str]
    written: bool


async def accept_judges(
    project: Project,
    names: Sequence[str],
    settings: Mapping[str, Any],
    options: RunOptions,
    ref: str | None,
    reason: str | None,
) -> Acceptance:
    """Lock each judge that passes a full gate. A `reason` waives a failure, or retires a judge."""
    lock, against = (
        Lock.load(project.lock),
        None if ref is None else BaseRevision.load(ref, project),
    )
    gone = {*lock.judges, *(against.judges if against else ())} - set(project.judges)
    retired = sorted(gone & set(names) if names else gone) if reason else []
    kept = [name for name in names if name not in retired]
    judges = load_judges(project, kept)[0] if kept or not names else []
    gatings = [GateRun.of(judge.with_settings(**settings), lock, against) for judge in judges]
    done = await run_all(gatings, options, fresh=False, full=True, need_key=True)
    accepted = [
        (gating, gate, samples)
        for gating, (gate, samples) in zip(gatings, done, strict=True)
        if _acceptable(gate, forced=bool(reason))
    ]
    gates = [gate for gate, _ in done]
    refused = [gate for gate in gates if not _acceptable(gate, forced=bool(reason))]
    return Acceptance(gates, refused, retired, _write(project, accepted, retired, reason))


def _acceptable(gate: Gate, forced: bool) -> bool:
    """A pass, or with force anything that was at least measured."""
    measured = all(violation.rule != EVIDENCE for violation in gate.violations)
    return gate.result.kappa.value is not None and (bool(gate) or (forced and measured))


def _write(
    project: Project,
    accepted: Sequence[tuple[GateRun, Gate, Samples]],
    retired: Sequence[str],
    reason: str | None,
) -> bool:
    # Read again, since another judge may have been accepted while this run was calling.
    lock, today = Lock.load(project.lock), f"{datetime.now(UTC):%Y-%m-%d}"
    judges = {name: locked for name, locked in lock.judges.items() if name not in retired}
    gone = lock.retired | {name: {"date": today, "reason": reason} for name in retired}
    for gating, gate, samples in accepted:
        entry = _entry(gating, gate, samples, today, reason)
        if (old := judges.get(gate.name)) is not None:
            if replace(entry, accepted=old.accepted, earlier=old.earlier).checksum == old.checksum:
                continue
            step = {
                "accepted": old.accepted,
                "kappa": old.figures["kappa"],
                "checksum": old.checksum,
            }
            entry = replace(entry, earlier=[*old.earlier, step])
        judges[gate.name] = entry
        gone.pop(gate.name, None)
    if (updated := Lock(judges, gone)) != lock:
        updated.save(project.lock)
    return updated != lock


def _entry(gating: GateRun, gate: Gate, samples: Samples, today: str, reason: str | None) -> Locked:
    metric, result, gold = gating.judge.metric, gate.result, gating.gold
    waiver = gating.waiver if reason is None else waive(gate, gating.judge, gold, reason, today)
    labelled = result.scale.kind != "binary" or (metric.labels or result.scale).kind != "binary"
    cases: dict[str, Any] = {c.id: {"hash": c.hash(metric.reads), "scores": []} for c in gold.cases}
    for (case, _), score in sorted(samples.scores.items(), key=lambda item: item[0]):
        cases[case]["scores"].append(raw(score, labelled))
    biased = waiver is not None and "bias" in waiver["rules"]
    figures = {
        "kappa": result.kappa.value,
        "low": result.kappa.low,
        "high": result.kappa.high,
        "agreement": result.agreement.value,
        "unstable_share": result.jitter.unstable_share if result.jitter else None,
        **samples.rates,
    }
    return Locked(
        accepted=today,
        fingerprint=samples.fingerprint,
        definition=metric.definition(),
        generated=samples.sampler.generated or {},
        reads=list(metric.reads),
        threshold=metric.threshold,
        cuts=None if metric.cuts is None else list(metric.cuts),
        models={asked: sorted(names) for asked, names in samples.sampler.usage.models.items()},
        sampled_at=samples.sampled_at,
        figures={k: v if v is None else round(v, 6) for k, v in figures.items()},
        waiver=waiver,
        max_bias={} if biased else {k: v for k, v in gate.limits.max_bias.items() if k in LIVE},
        earlier=[],
        cases=dict(sorted(cases.items())),
    )
