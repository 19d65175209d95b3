"""Gating one judge of calibrate.toml: measure what is missing, then apply the rules."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from calibrate.calibration.bias import LIVE, recorded_probers, run_probers
from calibrate.calibration.gold import GoldSet, gold_of
from calibrate.calibration.history import record_calibration
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import calibration_of
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError, MissingKeyError
from calibrate.core.verdict import Note, Verdict
from calibrate.diagnostics.probe import LiveProbes, call_probes
from calibrate.engine.options import RunOptions
from calibrate.gating import early_stop, rules
from calibrate.gating.baseline import BaseRevision, Terms, differences, locked_result
from calibrate.gating.change import Change, Edit, edits
from calibrate.gating.result import Gate, Prediction
from calibrate.gating.rules import Limits, Violation
from calibrate.judging.runner import JudgeRun, JudgeRunner, each_judge
from calibrate.metrics.base import Metric, fingerprint
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked
from calibrate.stats.interval import LEVEL

_Stopped = tuple[Prediction, list[Violation]]


@dataclass(frozen=True)
class GateRun:
    """A judge, its gold set and what it is held to. `of` checks the input, and `run` calls."""

    judge: Judge
    gold: GoldSet
    terms: Terms

    @classmethod
    def of(cls, judge: Judge, lock: Lock, against: BaseRevision | None, **limits: Any) -> "GateRun":
        gold = gold_of(judge)
        terms = Terms.of(judge, gold, Limits.of(judge.config, **limits), lock, against)
        terms.limits.check_names(gold.reference.scale)
        return cls(judge, gold, terms)

    async def run(
        self, runner: JudgeRunner, *, fresh: bool, full: bool, need_key: bool = False
    ) -> tuple[Gate, JudgeRun]:
        """The verdict, and its samples. A call with no key is inconclusive, unless `need_key`."""
        gold, terms = self.gold, self.terms
        metric, ids = self.judge.metric, gold.reference.ids
        run = runner.resume(metric, gold.cases, ids, fresh=fresh, baseline=terms.baseline)
        stopped, blocked, biases = None, rules.unusable(self._result(run, gold)), []
        try:
            if blocked is None:
                stopped = await self._measure(run, full or runner.session.options.batch)
                biases = await self._biases(runner, run, fresh)
        except MissingKeyError as error:
            if need_key:
                raise
            missing = run.measurements.missing(terms.repeats)
            blocked = rules.no_evidence(
                f"The lock lacks {f'{missing:,} verdicts' if missing else 'the live probes'}, and "
                f"{error} Or run `calibrate accept` where there is a key, and commit the lock."
            )
        if run.sampler.usage.unmeasured:  # a budget, not the judge, left these unanswered
            stopped, blocked = None, rules.no_evidence(run.sampler.usage.doubts[0])
        gate = self._decide(run, stopped, blocked, biases)
        if gate and terms.against:
            gate = await self._on_earlier_gold(gate, run, terms.against)
        return gate, run

    async def _measure(self, run: JudgeRun, full: bool) -> _Stopped | None:
        gold, terms, stopped = self.gold, self.terms, None
        empty = self._result(run, gold)
        await run.recall(terms.repeats)
        missing = run.measurements.missing(terms.repeats)
        if missing and not (full or run.locked or terms.waiver):
            plan = empty, self._change(empty, gold), terms.limits, terms.repeats
            ids, position = gold.reference.ids, run.measurements.by_id.position

            async def call(cases: Ints, repeats: Ints) -> Floats:
                jobs = [(position(ids[c]), r) for c, r in zip(cases, repeats.tolist(), strict=True)]
                await run.measure(jobs, advance)
                values = run.ratings(empty.scale, gold.criterion, jobs).value
                # A pair shown both ways has two verdicts a call; half a level ends the predicting.
                return values if len(values) == len(jobs) else np.full(len(jobs), 0.5)

            if early_stop.may_stop(*plan):
                with run.progress(missing) as advance:
                    stopped = await early_stop.run_until_clear(call, *plan)
        if stopped:
            run.sampler.finish()
        else:
            await run.complete(terms.repeats)
        return stopped

    async def _biases(self, runner: JudgeRunner, run: JudgeRun, fresh: bool) -> list[Violation]:
        """Violations of `max_bias`. Live probes that the lock has settled are not called."""
        met, waiver = run.locked.max_bias if run.locked else {}, self.terms.waiver
        limits = {k: v for k, v in self.terms.limits.max_bias.items() if v < met.get(k, math.inf)}
        if not limits or (run.locked and waiver and "bias" in waiver["rules"]):
            return []
        result = self._result(run, self.gold)
        return await bias_violations(result, limits, run.metric, runner, fresh=fresh)

    def _decide(
        self,
        run: JudgeRun,
        stopped: _Stopped | None,
        blocked: Violation | None,
        biases: list[Violation],
    ) -> Gate:
        result, terms = self._result(run, self.gold), self.terms
        change, edited = self._change(result, self.gold), edits_since(terms.baseline, run)
        changed = bool(edited) or fingerprint(run.metric) is None
        if blocked:
            found = [blocked]
        elif stopped:
            found = [*stopped[1], *map(rules.no_evidence, run.sampler.usage.doubts)]
        else:
            found = rules.violations(result, change, terms.limits, changed) + biases
        return Gate(
            result=result,
            limits=terms.limits,
            violations=[one for one in found if one.rule not in terms.waived],
            change=change,
            edits=edited,
            notes=[*terms.notes, *origins(terms, run, result)],
            prediction=stopped and stopped[0],
            waiver=terms.waiver,
        )

    async def _on_earlier_gold(self, gate: Gate, run: JudgeRun, against: BaseRevision) -> Gate:
        """A pass that the ref's own cases and labels would not give is inconclusive."""
        try:
            then = against.gold(self.judge)
            if then is None or not (listed := "; ".join(differences(then, self.gold))):
                return gate
            result = await self._on_other_cases(run, then)
            change = self._change(result, then)
            found = rules.violations(result, change, self.terms.limits, changed=False)
        except InputError as error:
            listed = "the cases or labels changed"
            found = [Violation("gold", Verdict.INCONCLUSIVE, f"They cannot be read: {error}")]
        # Labels that were too few to judge by are rightly added to, and excuse nothing.
        found = [one for one in found if one.rule not in ("few_labels", "strict", rules.EVIDENCE)]
        if not found:
            note = Note("gold_changed", f"Since {against.ref}: {listed}.")
            return replace(gate, notes=[*gate.notes, note])
        message = (
            f"It passes only because, since {against.ref}, {listed}. On that ref's cases and "
            f"labels: {' '.join(one.message for one in found)}"
        )
        return replace(gate, violations=[Violation("gold", Verdict.INCONCLUSIVE, message)])

    async def _on_other_cases(self, run: JudgeRun, gold: GoldSet) -> Calibration:
        """The same judge on another gold set. Where a call has no key, the case is unanswered."""
        other, baseline = run.carried_to(gold.cases, gold.reference.ids), self.terms.baseline
        if baseline and baseline.fingerprint and baseline.fingerprint == fingerprint(run.metric):
            other.measurements.add_locked(baseline)
        with suppress(MissingKeyError):
            await other.complete(self.terms.repeats)
        return self._result(other, gold)

    def _result(self, run: JudgeRun, gold: GoldSet) -> Calibration:
        return calibration_of(run, gold, self.terms.limits.min_kappa)

    def _change(self, result: Calibration, gold: GoldSet) -> Change | None:
        baseline = self.terms.baseline
        return Change(locked_result(baseline, result.name, gold), result) if baseline else None


async def run_all(
    planned: Sequence[GateRun], lock: Lock, options: RunOptions, **how: bool
) -> list[tuple[Gate, JudgeRun]]:
    """Run each gate, and add it to the history."""

    async def one(runner: JudgeRunner, at: int) -> tuple[Gate, JudgeRun]:
        gate, run = await planned[at].run(runner, **how)
        record_calibration(gate.result, runner.root, gate.to_dict()["gate"])
        return gate, run

    return await each_judge([plan.judge for plan in planned], one, options, lock)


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
    first = next(iter(baseline.earlier), None)
    complete = not run.measurements.missing(terms.repeats)
    if first and complete and (kappa := result.kappa.value) is not None:
        yield Note(
            "since_first",
            f"Since the first acceptance, on {first['accepted']}, kappa has gone from "
            f"{first['kappa']:.2f} to {kappa:.2f} ({kappa - first['kappa']:+z.2f}).",
        )


async def bias_violations(
    result: Calibration,
    limits: Mapping[str, float],
    metric: Metric,
    runner: JudgeRunner,
    *,
    fresh: bool = False,
) -> list[Violation]:
    """A bias over its limit fails if noise does not explain it, and is otherwise inconclusive."""
    probers, failures, doubts = dict(recorded_probers(result, None)), [], list[str]()
    if edits := [name for name in LIVE if name in limits]:
        live = LiveProbes(fresh=fresh)
        called, doubts, _ = await call_probes(runner, metric, result, edits, live)
        probers |= called
    probes, skipped = run_probers({name: probers[name] for name in limits if name in probers})
    for name, limit in limits.items():
        if (found := probes.get(name)) is None:
            why = skipped.get(name, "does not apply to this scale")
            doubts.append(f"max_bias limits {name}, but that probe {why}.")
        elif found.size > limit + 1e-12:
            over = f"The {name} bias is {found.size:.2f}, over its limit of {limit:g}"
            if found.p <= LEVEL:
                failures.append(f"{over}. See: calibrate probe{' --live' if name in LIVE else ''}")
            else:
                doubts.append(f"{over}, but noise could explain it.")
    return [
        *(Violation("bias", Verdict.FAIL, failure) for failure in failures),
        *(Violation("bias", Verdict.INCONCLUSIVE, doubt) for doubt in doubts),
    ]
