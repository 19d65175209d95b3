"""Making a judge's present samples its baseline."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from calibrate.calibration.bias import LIVE
from calibrate.core.errors import InputError
from calibrate.core.inputs import FilePath
from calibrate.engine.options import RunOptions, checked_repeats
from calibrate.engine.sync import synchronous
from calibrate.gating.baseline import BaseRevision
from calibrate.gating.result import Acceptance, Gate
from calibrate.gating.rules import EVIDENCE
from calibrate.gating.run import GateRun, run_all
from calibrate.gating.waivers import waive
from calibrate.judging.judge_run import JudgeRun
from calibrate.metrics.base import fingerprint
from calibrate.project.config import Project
from calibrate.project.judges import load_judges
from calibrate.project.lock import Lock, Locked, raw


async def accept_async(
    judge: str | Sequence[str] = (),
    *,
    force: bool = False,
    reason: str | None = None,
    against: str | None = None,
    repeats: int | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    batch: bool = False,
    scheduler: str | None = None,
    config: FilePath | None = None,
) -> Acceptance:
    """Make each judge, as it is now, the baseline in calibrate.lock. It must pass a full gate.

    Args:
        judge: The judge or judges of calibrate.toml to accept. By default, all.
        force: Accept a judge that does not pass, or retire one that is gone from calibrate.toml.
        reason: Why, for `force`. It is kept in the lock as a waiver.
        against: A git ref from which to take the baseline and the limits.
        repeats: How many times to judge each case. By default, the judge's own setting.
        concurrency: How many calls to make at once. By default it adapts to the provider.
        max_cost: Stop at this many US dollars. A run that stops is not accepted.
        max_calls: Stop at this many requests.
        batch: Call through the provider's batch API.
        scheduler: The address of a Dask scheduler, for local models and Python judges.
        config: The calibrate.toml to read. By default, the nearest one.

    Returns:
        What was accepted, refused and retired. It is true only if nothing was refused.

    Example:
        >>> accept("grounded").check()  # doctest: +SKIP
    """
    if force != bool(reason and reason.strip()):
        raise InputError(
            "--force and --reason TEXT go together: a waiver records why it was given."
        )
    options = RunOptions(max_cost=max_cost, max_calls=max_calls, batch=batch, scheduler=scheduler)
    project, names = Project.load(config), [judge] if isinstance(judge, str) else judge
    lock, base = Lock.load(project.lock), against and BaseRevision.load(against, project)
    gone = {*lock.judges, *(base.judges if base else ())} - set(project.judges)
    retired = sorted(gone & set(names) if names else gone) if force else []
    kept = [name for name in names if name not in retired]
    judges = load_judges(project, kept)[0] if kept or not names else []
    times = None if repeats is None else checked_repeats(repeats)
    planned = [
        GateRun.of(one.with_settings(repeats=times, concurrency=concurrency), lock, base or None)
        for one in judges
    ]
    done = await run_all(planned, lock, options, fresh=False, full=True, need_key=True)
    today, waiver = f"{datetime.now(UTC):%Y-%m-%d}", reason if force else None
    entries = {
        gate.name: _entry(plan, gate, run, today, waiver)
        for plan, (gate, run) in zip(planned, done, strict=True)
        if _acceptable(gate, force)
    }
    gates = [gate for gate, _ in done]
    written = _write(
        project, entries, {name: {"date": today, "reason": reason} for name in retired}
    )
    return Acceptance(gates, [one for one in gates if one.name not in entries], retired, written)


accept = synchronous(accept_async)


def _acceptable(gate: Gate, forced: bool) -> bool:
    """A pass, or with force anything that was at least measured."""
    measured = all(violation.rule != EVIDENCE for violation in gate.violations)
    return gate.result.kappa.value is not None and (bool(gate) or (forced and measured))


def _write(project: Project, entries: dict[str, Locked], retired: dict[str, Any]) -> bool:
    # Read again, since another judge may have been accepted while this run was calling.
    lock = Lock.load(project.lock)
    judges = {name: locked for name, locked in lock.judges.items() if name not in retired}
    gone = lock.retired | retired
    for name, entry in entries.items():
        if (old := judges.get(name)) is not None:
            if replace(entry, accepted=old.accepted, earlier=old.earlier).checksum == old.checksum:
                continue
            step = {
                "accepted": old.accepted,
                "kappa": old.figures["kappa"],
                "checksum": old.checksum,
            }
            entry = replace(entry, earlier=[*old.earlier, step])
        judges[name] = entry
        gone.pop(name, None)
    if (updated := Lock(judges, gone)) != lock:
        updated.save(project.lock)
    return updated != lock


def _entry(plan: GateRun, gate: Gate, run: JudgeRun, today: str, reason: str | None) -> Locked:
    metric, result, gold = run.metric, gate.result, plan.gold
    waiver = gate.waiver if reason is None else waive(gate, plan.judge, gold, reason, today)
    labelled = result.scale.kind != "binary" or (metric.labels or result.scale).kind != "binary"
    lines: list[Any] = [(c.id, {"hash": c.hash(metric.reads), "scores": []}) for c in gold.cases]
    for at, _, score in run.measurements:
        lines[at][1]["scores"].append(raw(score, labelled))
    biased = waiver is not None and "bias" in waiver["rules"]
    figures = {
        "kappa": result.kappa.value,
        "low": result.kappa.low,
        "high": result.kappa.high,
        "agreement": result.agreement.value,
        "unstable_share": result.jitter.unstable_share if result.jitter else None,
        "usd_per_1000": run.unit_cost.usd_per_1000,
        "seconds": run.unit_cost.seconds,
    }
    return Locked(
        accepted=today,
        fingerprint=fingerprint(metric),
        definition=metric.definition(),
        generated=run.sampler.generated or {},
        reads=list(metric.reads),
        threshold=metric.threshold,
        cuts=None if metric.cuts is None else list(metric.cuts),
        models=run.sampler.usage.answered_as,
        sampled_at=run.sampled_at,
        figures={k: v if v is None else round(v, 6) for k, v in figures.items()},
        waiver=None if waiver is None else dict(waiver),
        max_bias={} if biased else {k: v for k, v in gate.limits.max_bias.items() if k in LIVE},
        earlier=[],
        cases=dict(sorted(lines, key=lambda line: line[0])),
    )
