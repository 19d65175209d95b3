"""Gating one judge of calibrate.toml: measure what is missing, then apply the rules."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from calibrate.calibration.bias import LIVE, recorded_probers, run_probers
from calibrate.calibration.gold import GoldSet, gold_of
from calibrate.calibration.history import record_calibration
from calibrate.calibration.looks import with_looks
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import calibration_of
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import MissingKeyError
from calibrate.core.verdict import Note, Verdict
from calibrate.diagnostics.probe import LiveProbes, call_probes
from calibrate.engine.options import RunOptions
from calibrate.gating import early_stop, rules
from calibrate.gating.against import RefCheck
from calibrate.gating.baseline import BaseRevision, Terms, change_since, has_changed, waiver_lapsed
from calibrate.gating.change import Change, Edit, edits
from calibrate.gating.definitions import comparable
from calibrate.gating.earlier_gold import case_lines, differences
from calibrate.gating.limits import Limits, Violation
from calibrate.gating.result import Gate, Prediction
from calibrate.gating.samples import resumed
from calibrate.gating.saved import page_record, with_reasons
from calibrate.judging.runner import JudgeRun, JudgeRunner, each_judge
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import full_name
from calibrate.metrics.identity import fingerprint, shown_definition
from calibrate.project.environment import assume_addresses
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked
from calibrate.render.text import figure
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
        if accepted := lock.entry(judge.metric):
            assume_addresses(judge.metric, accepted.addresses)
        terms = Terms.of(judge, gold, Limits.of(judge.config, **limits), lock, against)
        terms.limits.check_names(gold.reference.scale)
        return cls(judge, gold, terms)

    async def run(
        self, runner: JudgeRunner, *, fresh: bool, full: bool, need_key: bool = False
    ) -> tuple[Gate, JudgeRun]:
        """The verdict, and its samples. A call with no key is inconclusive, unless `need_key`."""
        gold, terms = self.gold, self.terms
        run = await resumed(runner, self.judge, gold, terms, fresh=fresh)
        stopped, blocked, biases = None, rules.unusable(self._result(run)), []
        try:
            if blocked is None:
                stopped = await self._measure(run, full or runner.session.options.batch)
                biases = await self._biases(runner, run, fresh)
        except MissingKeyError as error:
            if need_key:
                raise
            missing = run.measurements.missing(terms.repeats)
            accept = f"accept --against {terms.against.ref}" if terms.against else "accept"
            blocked = rules.no_evidence(
                f"The lock lacks {f'{missing:,} verdicts' if missing else 'the live probes'}, and "
                f"{error} Or run `calibrate {accept}` where there is a key, and commit the lock."
            )
        if run.sampler.usage.unmeasured:  # a budget, not the judge, left these unanswered
            stopped, blocked = None, rules.no_evidence(run.sampler.usage.doubts[0])
        gate = self._decide(run, stopped, blocked, biases)
        if gate and terms.against:
            check = RefCheck(terms.against, self.judge, gold, terms, gate, run)
            gate = await check.on_earlier_gold()
            if gate and not need_key:  # `accept` is about to write the lock
                working = runner.lock.entry(self.judge.metric)
                gate = replace(gate, violations=check.on_the_lock(working))
        return gate, run

    async def _measure(self, run: JudgeRun, full: bool) -> _Stopped | None:
        gold, terms, stopped = self.gold, self.terms, None
        whole = self._result(run)
        empty = replace(whole, verdicts=whole.verdicts.take(np.zeros(0, np.intp)))
        missing = run.measurements.missing(terms.repeats)
        if missing and not (full or run.locked or terms.waiver):
            plan = empty, self._change(empty, run), terms.limits, terms.repeats
            ids, position = gold.reference.ids, run.measurements.by_id.position

            async def call(cases: Ints, repeats: Ints) -> Floats:
                jobs = [(position(ids[c]), r) for c, r in zip(cases, repeats.tolist(), strict=True)]
                await run.measure(jobs, advance)
                values = run.ratings(empty.scale, gold.criterion, jobs).value
                # A pair shown both ways has two verdicts a call; half a level ends the predicting.
                return values if len(values) == len(jobs) else np.full(len(jobs), 0.5)

            if early_stop.may_stop(*plan):
                with run.progress(missing) as advance:
                    stopped = await early_stop.run_until_clear(
                        call, *plan, lambda: run.sampler.cacheable
                    )
            # The provider has answered as another model, so the other rule applies.
            if (planned := plan[1]) and not planned.changed and edits_since(terms.baseline, run):
                stopped = None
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
        result = self._result(run)
        return await bias_violations(result, limits, run.metric, runner, fresh=fresh)

    def _decide(
        self,
        run: JudgeRun,
        stopped: _Stopped | None,
        blocked: Violation | None,
        biases: list[Violation],
    ) -> Gate:
        terms, root = self.terms, self.judge.project.root
        result = with_looks(self._result(run), run.metric, root, terms.baseline)
        change, waiver = self._change(result, run), terms.waiver
        if blocked:
            found = [blocked]
        elif stopped:
            found = [*stopped[1], *map(rules.no_evidence, run.sampler.usage.doubts)]
        else:
            found = rules.violations(result, change, terms.limits) + biases
        if change and terms.baseline and not blocked and waiver_lapsed(terms.baseline, change):
            waiver = None
            if terms.replaced:
                message = "The waiver has lapsed: the judge is now worse than when it was given."
                found.append(Violation("regression", Verdict.INCONCLUSIVE, message))
        measured = stopped[0] if stopped else change
        total = change.earlier + (measured.drop or 0.0) if change and measured else 0.0
        if terms.replaced:
            change = change_since(terms.replaced, result, self.gold, changed=True)
        return Gate(
            result=result,
            limits=terms.limits,
            violations=[one for one in found if not waiver or one.rule not in waiver["rules"]],
            change=change,
            edits=edits_since(terms.replaced or terms.baseline, run),
            notes=[*terms.notes, *origins(terms, run, result), *self._relabelled(change)],
            prediction=stopped and stopped[0],
            waiver=waiver,
            total_drop=max(0.0, total),
            swap_command=swap_command(self.judge, terms.against),
        )

    def _relabelled(self, change: Change | None) -> Iterator[Note]:
        """Both sides are scored on today's labels, which would hide what relabelling did."""
        if change is None or (baseline := self.terms.baseline) is None or self.terms.against:
            return
        was, now = figure(baseline.figures["kappa"]), figure(change.before.kappa.value)
        if was != now and (
            listed := differences(baseline.cases, case_lines(self.gold, baseline.reads))
        ):
            text = (
                f"Since it was accepted: {listed}. The baseline scored {was} then, and {now} now."
            )
            yield Note("gold_changed", text)

    def _result(self, run: JudgeRun) -> Calibration:
        return calibration_of(run, self.gold, self.terms.limits.min_kappa)

    def _change(self, result: Calibration, run: JudgeRun) -> Change | None:
        if (baseline := self.terms.baseline) is None:
            return None
        changed = has_changed(baseline, run.metric) or bool(edits_since(baseline, run))
        return self.terms.change(result, self.gold, changed)


def swap_command(judge: Judge, against: BaseRevision | None = None) -> str:
    """What draws the labels that tell this judge from its baseline."""
    words = ["calibrate", "sample", full_name(judge.metric), "--swap"]
    own = judge.project.judges[judge.metric.name]
    for key in ("model", "base_url"):
        if (given := getattr(judge.config, key)) not in (None, getattr(own, key)):
            words += [f"--{key.replace('_', '-')}", given]
    return shlex.join([*words, *(["--against", against.ref] if against else [])])


async def run_all(
    planned: Sequence[GateRun], lock: Lock, options: RunOptions, **how: bool
) -> list[tuple[Gate, JudgeRun]]:
    """Run each gate, and add it to the history."""

    async def one(runner: JudgeRunner, at: int) -> tuple[Gate, JudgeRun]:
        gate, run = await planned[at].run(runner, **how)
        plan = planned[at]
        if gate.change and (locked := plan.terms.replaced or plan.terms.baseline):
            calls = with_reasons(gate.change.moved_calls, locked, gate.result, runner.root)
            gate = replace(gate, baseline_calls=calls)
        page = page_record(gate, plan.judge, plan.gold, lock)
        record_calibration(gate.result, runner.root, gate.to_dict()["gate"] | {"page": page})
        return gate, run

    return await each_judge([plan.judge for plan in planned], one, options, lock)


def edits_since(baseline: Locked | None, run: JudgeRun) -> list[Edit]:
    if baseline is None:
        return []
    metric, sampler = run.metric, run.sampler
    before: dict[str, Any] = {"threshold": baseline.threshold, "cuts": baseline.cuts}
    after: dict[str, Any] = {"threshold": metric.threshold, "cuts": metric.cuts and [*metric.cuts]}
    if (own := fingerprint(metric)) is None or baseline.fingerprint != own:
        then, now = comparable(baseline.definition, shown_definition(metric))
        before |= then | baseline.generated
        after |= now | (sampler.generated or {})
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
    if run.sampler.code and not run.locked and "imports" not in (baseline.definition or {}):
        text = "The lock does not yet list this judge's files, so it is measured once more."
        yield Note("files_unknown", f"{text} To record them: calibrate accept")
    if run.locked is not None:
        day = f"{datetime.fromtimestamp(run.sampled_at, UTC):%Y-%m-%d}"
        said = f"The new samples are those in the working lock, of {day}"
        if (run.sampled_at, run.locked.fingerprint) == (baseline.sampled_at, baseline.fingerprint):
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
