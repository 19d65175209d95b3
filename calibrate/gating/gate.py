"""The gate's entry points: has a judge got worse, and making it the baseline if not."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from calibrate.calibration.analysis import on_same_labels
from calibrate.calibration.bias import LIVE
from calibrate.calibration.locked_labels import swap_lines
from calibrate.calibration.result import Calibration, Calibrations
from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import FilePath
from calibrate.core.verdict import Note
from calibrate.engine.options import RunOptions, checked_repeats
from calibrate.engine.sync import synchronous
from calibrate.gating import rules
from calibrate.gating.baseline import BaseRevision, waive
from calibrate.gating.change import Change, edits
from calibrate.gating.earlier_gold import case_lines
from calibrate.gating.limits import Limits
from calibrate.gating.result import Acceptance, Gate, Gates
from calibrate.gating.rules import EVIDENCE
from calibrate.gating.run import GateRun, run_all
from calibrate.judging.runner import JudgeRun
from calibrate.metrics.criterion import criterion_of, full_name
from calibrate.metrics.identity import fingerprint, shown_definition
from calibrate.project.config import Project
from calibrate.project.criteria import dropped_criteria, judge_named
from calibrate.project.environment import addresses
from calibrate.project.judges import Judge, load_judges
from calibrate.project.lock import Lock, Locked, raw

JUST_LOOKED_AT = 24 * 3600.0
"""For how many seconds `accept` takes the last run of code that has no version."""


async def gate_async(
    judge: Calibration | Calibrations | str | Sequence[str] = (),
    baseline: Calibration | Calibrations | None = None,
    *,
    min_kappa: float | None = None,
    max_drop: float | None = None,
    rule_out: float | None = None,
    max_recall_drop: float | None = None,
    max_total_drop: float | None = None,
    max_slice_drop: float | None = None,
    max_unstable_share: float | None = None,
    max_flip_rate: float | None = None,
    min_recall: Mapping[str, float] | None = None,
    strict: bool = False,
    against: str | None = None,
    fresh: bool = False,
    full: bool = False,
    max_cost: float | None = None,
    max_calls: int | None = None,
    config: FilePath | None = None,
) -> Gates:
    """Fail a judge whose kappa is below the floor, or is shown to have dropped.

    A changed judge passes only if the labels rule out a large drop, and is otherwise inconclusive.
    For a judge of calibrate.toml, a limit that is not given here comes from there.

    Args:
        judge: What `agree` or `calibrate_judge` returned; or the name or names of judges in
            calibrate.toml, whose baseline is calibrate.lock. By default, all of those.
        baseline: The result to compare a result with. Without one, only the limits apply.
        min_kappa: The floor. By default 0.6.
        max_drop: The largest drop in kappa that passes even beyond noise. By default 0.05.
        rule_out: The drop that the labels must rule out for a changed judge. By default 0.2.
        max_recall_drop: The largest fall in TNR that passes even beyond noise. By default 0.1.
        max_total_drop: How far accepted drops may add up. By default, twice `max_drop`.
        max_slice_drop: The largest fall in agreement on a metadata slice. By default, no limit.
        max_unstable_share: The largest share of cases whose repeats may differ.
        max_flip_rate: The largest chance that two calls on one case differ.
        min_recall: The lowest recall for each class, as in `{"fail": 0.9}` for the TNR.
        strict: Make a pass that rests on noise or on few labels inconclusive.
        against: A git ref from which to take the baseline and the limits.
        fresh: Measure the judge again, even if it has not changed.
        full: Make every call, even when the verdict is already clear.
        max_cost: Stop at this many US dollars. The verdict is then inconclusive.
        max_calls: Stop at this many requests.
        config: The calibrate.toml to read. By default, the nearest one.

    Returns:
        A `Gate` for each judge. `check()` raises `AssertionError` unless all pass.

    Example:
        >>> from calibrate import agree
        >>> labels = ["pass"] * 20 + ["fail"] * 20
        >>> old, new = agree(labels, labels), agree(labels, ["pass"] * 35 + ["fail"] * 5)
        >>> gate(new, baseline=old).verdict
        'fail'
    """
    limits = {
        "min_kappa": min_kappa,
        "max_drop": max_drop,
        "rule_out": rule_out,
        "max_recall_drop": max_recall_drop,
        "max_total_drop": max_total_drop,
        "max_slice_drop": max_slice_drop,
        "max_unstable_share": max_unstable_share,
        "max_flip_rate": max_flip_rate,
        "min_recall": min_recall,
        "strict": strict,
    }
    if isinstance(judge, Calibration | Calibrations):
        if against or fresh or config:
            raise InputError("against, fresh and config are for a judge of calibrate.toml.")
        baselines = None if baseline is None else _each(baseline)
        return gate_results(_each(judge), baselines, Limits.of(None, **limits))
    names = [judge] if isinstance(judge, str) else judge
    named = isinstance(names, Sequence) and all(isinstance(name, str) for name in names)
    if baseline is not None or not named:
        raise InputError(
            "gate takes a result of calibrate_judge or agree, with another as its baseline; "
            "or the names of judges in calibrate.toml, whose baseline is the lock."
        )
    judges = load_judges(Project.load(config), names)[0]
    options = RunOptions(max_cost=max_cost, max_calls=max_calls)
    return await gate_judges(judges, limits, options, against, not names, fresh=fresh, full=full)


gate = synchronous(gate_async)


def gate_results(
    results: Sequence[Calibration], baselines: Sequence[Calibration] | None, limits: Limits
) -> Gates:
    """Gate finished results, each against the baseline for its criterion."""
    gates = []
    for result in results:
        limits.check_names(result.scale)
        if result.min_kappa != limits.min_kappa:
            result = replace(result, min_kappa=limits.min_kappa)
        change, edited, command = None, [], ""
        notes = [Note("no_baseline", "No baseline, so only the floor applies.")]
        if baselines is not None:
            baseline = _baseline_for(result, baselines, alone=len(results) == 1)
            same = baseline.version is not None and baseline.version == result.version
            change, notes = Change(*on_same_labels(baseline, result), changed=not same), []
            command = _swap_command(result, baseline)
            known = baseline.definition is not None and result.definition is not None
            edited = list(edits({"judge": baseline.name}, {"judge": result.name}))
            edited = list(edits(baseline.definition, result.definition)) if known else edited
        found = rules.violations(result, change, limits)
        gates.append(
            Gate(
                result=result,
                limits=limits,
                violations=found,
                change=change,
                edits=edited,
                notes=notes,
                total_drop=max(0.0, change.drop or 0.0) if change else 0.0,
                swap_command=command,
            )
        )
    return Gates(gates)


def _swap_command(result: Calibration, baseline: Calibration) -> str:
    """With the labels, so that no gold case is drawn and so taken out of kappa."""
    new, old = (result.name, baseline.name) if result.name != baseline.name else ("NEW", "OLD")
    words = ["--verdicts", "POOL", "--judge", new, "--baseline", old, "--labels", "LABELS"]
    words += ["--criterion", result.criterion] if result.criterion else []
    return shlex.join(["calibrate", "sample", *words])


async def gate_judges(
    judges: Sequence[Judge],
    limits: Mapping[str, Any],
    options: RunOptions,
    ref: str | None,
    whole: bool,
    *,
    fresh: bool,
    full: bool,
) -> Gates:
    """Gate judges. No criterion of theirs may have gone since `ref`; nor, if `whole`, a judge."""
    project = judges[0].project
    lock = Lock.load(project.lock)
    against = None if ref is None else BaseRevision.load(ref, project)
    planned = [GateRun.of(judge, lock, against, **limits) for judge in judges]
    gates = [gate for gate, _ in await run_all(planned, lock, options, fresh=fresh, full=full)]
    return Gates(gates, *(against.gone(judges, lock, whole) if against else ()))


def gate_recorded(
    results: Sequence[Calibration], names: Sequence[str], baseline: str | None, limits: Limits
) -> Gates:
    """Gate recorded judges against the one called `baseline`, itself only if it is in `names`."""
    old = None if baseline is None else [one for one in results if one.name == baseline]
    if baseline is not None and not old:
        raise unknown("judge", baseline, {one.name: None for one in results}, "--baseline")
    new = [one for one in results if one.name != baseline or one.name in names]
    if not new:
        raise InputError(f"there is no judge to gate but the baseline, {baseline!r}.")
    return gate_results(new, old, limits)


def _each(results: object) -> list[Calibration]:
    if not isinstance(results, Calibration | Calibrations):
        raise InputError(f"baseline is a result of calibrate_judge or agree; got {results!r:.60}.")
    return list(results) if isinstance(results, Calibrations) else [results]


def _baseline_for(result: Calibration, among: Sequence[Calibration], alone: bool) -> Calibration:
    fitting = [
        one
        for one in among
        if one.criterion == result.criterion
        or (alone and None in (one.criterion, result.criterion))
    ]
    if len(fitting) != 1:
        raise InputError(
            f"{result.name} needs one baseline for the criterion {result.criterion!r}, and there "
            f"are {len(fitting)}."
        )
    return fitting[0]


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
    options = replace(options, latest=JUST_LOOKED_AT)
    project, names = Project.load(config), [judge] if isinstance(judge, str) else judge
    lock, base = Lock.load(project.lock), against and BaseRevision.load(against, project)
    retired = _to_retire(project, lock, base or None, names) if force else []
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
        full_name(plan.judge.metric): _entry(plan, gate, run, today, waiver)
        for plan, (gate, run) in zip(planned, done, strict=True)
        if _acceptable(gate, force)
    }
    gates = [gate for gate, _ in done]
    retirement = {"date": today, "reason": reason}
    former = {full_name(one.metric): lock.key(one.metric) for one in judges}
    written = _write(project, entries, dict.fromkeys(retired, retirement), former)
    refused = [one for one in gates if not _acceptable(one, force)]
    return Acceptance(gates, refused, retired, written)


accept = synchronous(accept_async)


def _to_retire(
    project: Project, lock: Lock, base: BaseRevision | None, names: Sequence[str]
) -> list[str]:
    """Of the judges and criteria that are gone from calibrate.toml, those named, or all."""
    tables = {n: judge_named(project, n) for n in (*lock.judges, *(base.judges if base else ()))}
    gone = {name for name, table in tables.items() if table not in project.judges}
    asked = {judge_named(project, name) for name in names} or project.judges.keys()
    if present := [name for name in project.judges if name in asked]:
        metrics = [judge.metric for judge in load_judges(project, present)[0]]
        for one in (lock, base.lock) if base else (lock,):
            gone |= dropped_criteria(project, one, metrics)
    holders = {name: name.rpartition(".")[0] for name in gone}
    if not names:
        return sorted(gone | set(holders.values()) - {"", *project.judges})
    named = {name for name, holder in holders.items() if name in names or holder in names}
    return sorted(named | {holders[name] for name in named} & set(names) - set(project.judges))


def _acceptable(gate: Gate, forced: bool) -> bool:
    """A pass, or with force anything that was at least measured."""
    measured = all(violation.rule != EVIDENCE for violation in gate.violations)
    return gate.result.kappa.value is not None and (bool(gate) or (forced and measured))


def _write(
    project: Project, entries: dict[str, Locked], retired: dict[str, Any], former: dict[str, str]
) -> bool:
    # Read again, since another judge may have been accepted while this run was calling.
    lock = Lock.load(project.lock)
    judges = {name: locked for name, locked in lock.judges.items() if name not in retired}
    gone = lock.retired | retired
    for name, entry in entries.items():
        if former[name] != name and former[name] in judges:
            judges[name] = judges.pop(former[name])
        if (old := judges.get(name)) is not None:
            if _says_no_more(entry, old):
                continue
            kappa = old.figures["kappa"]
            step = {"accepted": old.accepted, "kappa": kappa, "checksum": old.checksum}
            entry = replace(entry, earlier=[*old.earlier, step])
        judges[name] = entry
        gone.pop(name, None)
    if (updated := Lock(judges, gone)) != lock:
        updated.save(project.lock)
    return updated != lock


def _says_no_more(entry: Locked, old: Locked) -> bool:
    """An entry that has no labels is not rewritten only to add them."""
    if not any("labels" in line for line in old.cases.values()):
        bare = {
            case: {k: line[k] for k in ("hash", "scores")} for case, line in entry.cases.items()
        }
        entry = replace(entry, cases=bare)
    return replace(entry, accepted=old.accepted, earlier=old.earlier).checksum == old.checksum


def _entry(plan: GateRun, gate: Gate, run: JudgeRun, today: str, reason: str | None) -> Locked:
    metric, result, gold = run.metric, gate.result, plan.gold
    waiver = gate.waiver if reason is None else waive(gate, plan.judge, gold, reason, today)
    labelled = result.scale.kind != "binary" or (metric.labels or result.scale).kind != "binary"
    lines: list[Any] = [
        (case, line | {"scores": []}) for case, line in case_lines(gold, metric.reads).items()
    ]
    for at, _, score in run.measurements:
        lines[at][1]["scores"].append(raw(score, labelled))
    biased = waiver is not None and "bias" in waiver["rules"]
    figures: dict[str, Any] = {
        "kappa": result.kappa.value,
        "low": result.kappa.low,
        "high": result.kappa.high,
        "agreement": result.agreement.value,
        "unstable_share": result.jitter.unstable_share if result.jitter else None,
        "usd_per_1000": run.unit_cost.usd_per_1000,
        "seconds": run.unit_cost.seconds,
    }
    if gold.criterion and not criterion_of(metric):  # should it come to judge several
        figures["criterion"] = gold.criterion
    if result.heldout is not None:
        figures |= {"heldout_kappa": result.heldout.kappa.value, "looks": list(result.looks)}
    return Locked(
        accepted=today,
        fingerprint=fingerprint(metric),
        definition=shown_definition(metric),
        generated=run.sampler.generated or {},
        reads=list(metric.reads),
        threshold=metric.threshold,
        cuts=None if metric.cuts is None else list(metric.cuts),
        models=run.sampler.usage.answered_as,
        sampled_at=run.sampled_at,
        figures={k: round(v, 6) if isinstance(v, float) else v for k, v in figures.items()},
        waiver=None if waiver is None else dict(waiver),
        max_bias={} if biased else {k: v for k, v in gate.limits.max_bias.items() if k in LIVE},
        earlier=[],
        addresses=addresses(metric),
        swap=swap_lines(gold.reference),
        total_drop=0.0 if reason else round(gate.total_drop, 6),
        cases=dict(sorted(lines, key=lambda line: line[0])),
    )
