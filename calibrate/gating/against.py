"""What `--against` holds against a pass: the ref's cases and labels, and a weakened lock."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from calibrate.calibration.gold import GoldSet
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import calibration_of
from calibrate.core.errors import InputError, MissingKeyError, listing
from calibrate.core.verdict import Note, Verdict
from calibrate.gating import rules
from calibrate.gating.baseline import BaseRevision, Terms, locked_result
from calibrate.gating.change import Change
from calibrate.gating.earlier_gold import (
    LockedGold,
    case_lines,
    described,
    differences,
    measurements_of,
    without_labels,
)
from calibrate.gating.limits import Violation
from calibrate.gating.quoting import without_credit
from calibrate.gating.result import Gate
from calibrate.judging.runner import JudgeRun
from calibrate.judging.status import is_judge_of, version_of
from calibrate.metrics.identity import fingerprint
from calibrate.project.judges import Judge
from calibrate.project.lock import FILE, Locked
from calibrate.render.text import count, figure

# Labels that were too few to judge by are rightly added to, and excuse nothing.
_MENDED_BY_MORE = ("few_labels", "strict", "coverage", rules.EVIDENCE)
_SLACK = 0.01


@dataclass(frozen=True)
class RefCheck:
    """A gate that passed on today's cases and labels, and the ref that it is held to."""

    against: BaseRevision
    judge: Judge
    gold: GoldSet
    terms: Terms
    gate: Gate
    run: JudgeRun

    async def on_earlier_gold(self) -> Gate:
        """A pass that the ref's own cases and labels would not give is inconclusive."""
        gate, ref = self.gate, self.against.ref
        try:
            earlier = await self._earlier()
        except InputError as error:
            return self._refused("the cases or labels changed", f"They cannot be read: {error}")
        for listed, change, result in earlier:
            if found := self._violations(result, change):
                return self._refused(listed, " ".join(one.message for one in found))
        if not earlier:
            return gate
        listed, _, result = earlier[0]
        text = f"Since {ref}: {listed}."
        if (was := figure(result.kappa.value)) != (now := figure(gate.kappa.value)):
            text += f" Kappa is {was} on that ref's cases and labels, and {now} on today's."
        return replace(gate, notes=[*gate.notes, Note("gold_changed", text)])

    @property
    def _changed(self) -> bool:
        return self.gate.change is not None and self.gate.change.changed

    @property
    def _same_scores(self) -> bool:
        """Whether the baseline's raw scores are this judge's too."""
        own, baseline = fingerprint(self.run.metric), self.terms.baseline
        return baseline is not None and (not self._changed or (own or "") == baseline.fingerprint)

    async def _earlier(self) -> list[tuple[str, Change | None, Calibration]]:
        """The judge on the ref's gold set as git has it and as the lock does, if not today's."""
        then = self.against.gold(self.judge, self.gold.reference.split.quoted)
        baseline, runs = self.terms.baseline, [self.run]
        found = []
        if then and (listed := differences(described(then), described(self.gold))):
            runs.append(await self._run_on(then))
            result = calibration_of(runs[-1], then, self.terms.limits.min_kappa)
            found.append((listed, self.terms.change(result, then, self._changed), result))
        elif then and then.reference.swap:
            result = replace(self.gate.result, reference=then.reference)
            change = self.terms.change(result, then, self._changed)
            if change and change.contrast.swap_labels:
                found.append(("the swap's labels changed", change, result))
        tracked = self.against.holds_gold(self.judge)
        if baseline is None or (tracked and not self._changed):
            return found
        baseline = without_labels(baseline, then or self.gold)
        known = case_lines(then or self.gold, baseline.reads)
        recalled = LockedGold.of(baseline, known, tracked=tracked)
        if listed := differences(recalled.lines, known):
            listed = differences(recalled.lines, case_lines(self.gold, baseline.reads)) or listed
            found.append((listed, *self._on_locked(recalled, runs)))
        return found

    async def _run_on(self, gold: GoldSet) -> JudgeRun:
        """The same judge on another gold set. Where a call has no key, the case is unanswered."""
        other = self.run.carried_to(gold.cases, gold.reference.ids)
        if self.terms.baseline and is_judge_of(self.terms.baseline, self.run.metric):
            other.measurements.add_locked(self.terms.baseline)
        with suppress(MissingKeyError):
            await other.complete(self.terms.repeats)
        return other

    def _on_locked(self, recalled: LockedGold, runs: list[JudgeRun]) -> tuple[Change, Calibration]:
        if (gone := recalled.unlabelled) and not self._same_scores:
            raise InputError(
                f"the lock there lists {count(len(gone), 'case')} that are now gone or edited "
                f"({listing(gone)}). Accept the old judge on today's cases first."
            )
        gold, metric, locked = recalled.gold(self.gold), self.run.metric, recalled.locked
        accepted = list(recalled.accepted_scores())
        measured = recalled.scores_in(run.measurements for run in runs)
        scores = measurements_of(gold, chain(accepted if self._same_scores else (), measured))
        scale = gold.reference.scale
        verdicts = scores.ratings(metric.name, scale, metric.threshold, metric.cuts, gold.criterion)
        after = replace(self.gate.result, reference=gold.reference, verdicts=verdicts, texts={})
        before = locked_result(locked, metric.name, gold, measurements_of(gold, accepted))
        return Change(before, after, self._changed, locked.total_drop), after

    def _violations(self, result: Calibration, change: Change | None) -> list[Violation]:
        """New swap labels may settle what the ref's labels leave open, but overturn nothing."""
        limits, baseline, today = self.terms.limits, self.terms.baseline, self.gold.reference
        result = without_credit(result, change.before if change else None, today.split.quoted)
        change = change and replace(change, after=result)
        found = rules.violations(result, change, limits)
        if change and today.swap and all(one.verdict is not Verdict.FAIL for one in found):
            groups = {**today.groups, **result.reference.groups}
            people = replace(result.reference, swap=today.swap, groups=groups)
            before, after = (replace(one, reference=people) for one in (change.before, result))
            found = rules.violations(after, replace(change, before=before, after=after), limits)
        waiver = baseline.waiver if baseline and not self._changed else None
        spared = (*_MENDED_BY_MORE, *(waiver["rules"] if waiver else ()))
        return [one for one in found if one.rule not in spared]

    def _refused(self, listed: str, why: str) -> Gate:
        message = (
            f"It passes only because, since {self.against.ref}, {listed}. On that ref's cases and "
            f"labels: {why}"
        )
        return replace(self.gate, violations=[Violation("gold", Verdict.INCONCLUSIVE, message)])

    def on_the_lock(self, working: Locked | None) -> list[Violation]:
        """Once merged, the working lock is the next change's baseline. It may not be weaker."""
        name, ref = self.gate.name, self.against.ref
        remedy = f"Restore it from there, or run: calibrate accept {name} --against {ref}"
        return [
            Violation("lock", Verdict.INCONCLUSIVE, f"{FILE} {fault} at {ref}. {remedy}")
            for fault in self._faults(working)
        ][:1]

    def _faults(self, working: Locked | None) -> Iterator[str]:
        baseline, name, limits = self.terms.baseline, self.gate.name, self.terms.limits
        if baseline is None or (working and working.checksum == baseline.checksum):
            return
        if working is None:
            yield "has lost the baseline that this judge has"
            return
        before, after = (locked_result(one, name, self.gold) for one in (baseline, working))
        change = Change(before, after)
        lost = np.setdiff1d(change.before.answered, change.after.located)
        if len(lost):
            yield f"has lost the verdicts on {count(len(lost), 'case')} that it has"
        drop = change.contrast.drop.value if change.contrast.drop else 0.0
        if version_of(working) != version_of(self.run.metric) and drop > limits.max_drop:
            yield "holds another judge, which is worse than the baseline"
        if working.total_drop < baseline.total_drop + drop - _SLACK:
            yield "forgets part of the drop that has added up since the best judge accepted"
