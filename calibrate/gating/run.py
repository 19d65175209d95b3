"""One configured judge's way through the gate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrate.calibration.gold import GoldSet
from calibrate.calibration.history import record_calibration
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import each_judge
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError, MissingKeyError
from calibrate.core.ratings import Ratings
from calibrate.engine.options import RunOptions
from calibrate.engine.session import Session
from calibrate.gating import early_stop as early
from calibrate.gating import rules
from calibrate.gating.baseline import BaseRevision, differences
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits, Violation
from calibrate.gating.provenance import edits_since, origins
from calibrate.gating.result import Gate, Prediction
from calibrate.gating.waivers import standing_waiver
from calibrate.judging.runner import Samples, locked_result
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked


@dataclass
class GateRun:
    """A judge, its gold set and what it is held to. Making one checks the input; `run` calls."""

    judge: Judge
    gold: GoldSet
    limits: Limits
    repeats: int
    working: Locked | None
    """Its entry in the working tree's lock."""
    against: BaseRevision | None

    @classmethod
    def of(cls, judge: Judge, lock: Lock, against: BaseRevision | None, **limits: Any) -> "GateRun":
        config, working = judge.config, lock.judges.get(judge.metric.name)
        return cls(
            judge, judge.gold(), Limits.of(config, **limits), config.repeats, working, against
        )

    def __post_init__(self) -> None:
        metric, against, working = self.judge.metric, self.against, self.working
        self.waiver = standing_waiver(working, metric, self.gold, self.limits)
        self.baseline = against.lock.judges.get(metric.name) if against else working
        if against and working and self.waiver:
            replaced = [earlier["checksum"] for earlier in working.earlier]
            if self.baseline is None or self.baseline.checksum in replaced:
                self.baseline, self.against = working, None
            elif self.baseline.checksum != working.checksum:
                self.waiver = None  # the ref has moved on since the waiver was given
        self.notes: list[str] = []
        if self.against and (then := self.against.judges.get(metric.name)):
            held = self.limits.stricter(Limits.of(then)), max(self.repeats, then.repeats)
            if held != (self.limits, self.repeats):
                self.notes.append(f"Held to the stricter limits of {self.against.ref}.")
            self.limits, self.repeats = held
        self.limits.check_names(self.gold.human_labels.scale)

    async def run(
        self, session: Session, *, fresh: bool, full: bool, need_key: bool = False
    ) -> tuple[Gate, Samples]:
        """The verdict, and its samples. A call with no key is inconclusive, unless `need_key`."""
        locks = [self.working, self.baseline]
        samples = Samples(session, self.judge.metric, self.gold.cases, locks, fresh=fresh)
        stopped, blocked, biases = None, rules.unusable(samples.result(self.gold, {})), []
        try:
            if blocked is None:
                stopped = await self._measure(samples, full or session.options.batch)
                biases = await self._biases(samples, fresh)
        except MissingKeyError as error:
            if need_key:
                raise
            missing = len(samples.missing(self.repeats))
            message = (
                f"The lock lacks {f'{missing:,} verdicts' if missing else 'the live probes'}, and "
                f"{error} Or run `calibrate accept` where there is a key, and commit the lock."
            )
            blocked = _evidence(message)
        if samples.sampler.usage.unmeasured:  # a budget, not the judge, left these unanswered
            stopped, blocked = None, _evidence(samples.sampler.usage.doubts[0])
        gate = self._decide(samples, stopped, blocked, biases)
        if gate.verdict == "pass" and self.against:
            gate = await self._on_earlier_gold(gate, samples, self.against)
        return gate, samples

    async def _measure(
        self, samples: Samples, full: bool
    ) -> tuple[Prediction, list[Violation]] | None:
        await samples.recall(samples.missing(self.repeats))
        if not (missing := samples.missing(self.repeats)):
            samples.sampler.finish()
            return None
        gold, metric, stopped = self.gold, self.judge.metric, None
        empty = samples.result(gold, {})
        terms = empty, self._change(empty, gold), self.limits, self.repeats

        async def call(cases: Ints, repeats: Ints) -> Floats:
            jobs = [
                (gold.human_labels.ids[c], r) for c, r in zip(cases, repeats.tolist(), strict=True)
            ]
            await samples.draw(jobs, advance)
            drawn = [(*job, samples.scores[job]) for job in jobs]
            values = Ratings.from_scores(
                "", drawn, empty.scale, metric.threshold, metric.cuts
            ).value
            # A pair shown both ways has two verdicts a call; half a level ends the predicting.
            return values if len(values) == len(jobs) else np.full(len(jobs), 0.5)

        with samples.progress(len(missing)) as advance:
            if not (full or samples.locked or self.waiver) and early.may_stop(*terms):
                stopped = await early.run_until_clear(call, *terms)
            if stopped is None:
                await samples.draw(missing, advance)
        samples.sampler.finish()
        return stopped

    async def _biases(self, samples: Samples, fresh: bool) -> list[Violation]:
        """Objections under `max_bias`. Live probes that the lock has settled are not called."""
        met = samples.locked.max_bias if samples.locked else {}
        waived = bool(samples.locked and self.waiver and "bias" in self.waiver["rules"])
        limits = {k: v for k, v in self.limits.max_bias.items() if v < met.get(k, math.inf)}
        if waived or not limits:
            return []
        from calibrate.diagnostics.probe import check_limits

        sampler, result = samples.sampler, samples.result(self.gold)
        failures, doubts = await check_limits(
            result,
            limits,
            sampler.metric,
            sampler.session,
            fresh=fresh,
            generated=sampler.generated,
        )
        found = [Violation("bias", "fail", failure) for failure in failures]
        return found + [Violation("bias", "inconclusive", doubt) for doubt in doubts]

    def _decide(
        self,
        samples: Samples,
        stopped: tuple[Prediction, list[Violation]] | None,
        blocked: Violation | None,
        biases: list[Violation],
    ) -> Gate:
        result = samples.result(self.gold)
        change, edited = self._change(result, self.gold), edits_since(self.baseline, samples)
        changed = bool(edited) or samples.fingerprint is None
        if blocked:
            found = [blocked]
        elif stopped:
            found = [*stopped[1], *map(_evidence, samples.sampler.usage.doubts)]
        else:
            found = rules.violations(result, change, self.limits, changed) + biases
        waived = self.waiver["rules"] if self.waiver else ()
        return Gate(
            result=result,
            limits=self.limits,
            violations=[violation for violation in found if violation.rule not in waived],
            change=change,
            edits=edited,
            notes=[
                *self.notes,
                *origins(self.baseline, self.against, samples, result, self.repeats),
            ],
            prediction=stopped and stopped[0],
            waiver=self.waiver,
        )

    async def _on_earlier_gold(self, gate: Gate, samples: Samples, against: BaseRevision) -> Gate:
        """A pass that the ref's own cases and labels would not give is inconclusive."""
        try:
            then = against.gold(self.judge)
            if then is None or not (listed := "; ".join(differences(then, self.gold))):
                return gate
            result = await samples.on_other_cases(then, self.repeats, self.baseline)
            change = self._change(result, then)
            found = rules.violations(result, change, self.limits, changed=False)
        except InputError as error:
            listed = "the cases or labels changed"
            found = [Violation("gold", "inconclusive", f"They cannot be read: {error}")]
        # Labels that were too few to judge by are rightly added to, and excuse nothing.
        found = [one for one in found if one.rule not in ("few_labels", "strict", rules.EVIDENCE)]
        if not found:
            return replace(gate, notes=[*gate.notes, f"Since {against.ref}: {listed}."])
        message = (
            f"It passes only because, since {against.ref}, {listed}. On that ref's cases and "
            f"labels: {' '.join(one.message for one in found)}"
        )
        return replace(gate, violations=[Violation("gold", "inconclusive", message)])

    def _change(self, result: Calibration, gold: GoldSet) -> Change | None:
        if self.baseline is None:
            return None
        return Change(locked_result(self.baseline, result.name, gold), result)


async def run_all(
    gatings: Sequence[GateRun], options: RunOptions, **how: bool
) -> list[tuple[Gate, Samples]]:
    judges = [gating.judge for gating in gatings]
    options.check(judge.metric for judge in judges)

    async def one(at: int) -> tuple[Gate, Samples]:
        root = judges[at].project.root
        async with Session(root, judges[at].config.concurrency, options) as session:
            gate, samples = await gatings[at].run(session, **how)
        record_calibration(gate.result, root, gate.to_dict())
        return gate, samples

    return await each_judge(judges, one, options)


def _evidence(missing: str) -> Violation:
    return Violation(rules.EVIDENCE, "inconclusive", missing)
