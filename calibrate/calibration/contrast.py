"""Whether one judge may take another's place, by the gold set and by any swap labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrate.calibration.analysis import on_same_labels
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats
from calibrate.core.scale import Scale, canonical
from calibrate.core.verdict import MAX_DROP, MAX_RECALL_DROP, Verdict
from calibrate.data.swap_labels import pool_weights, verdict_code
from calibrate.stats.drop import (
    RECALL_LEVEL,
    Drop,
    Sides,
    decide,
    default_rule_out,
    sign_test,
)
from calibrate.stats.interval import Design
from calibrate.stats.regression import TOLERANCE
from calibrate.stats.shares import Shares
from calibrate.stats.swap_plan import Need, labels_needed


@dataclass(frozen=True, eq=False)
class Contrast:
    """An old judge and a new one, on the same labels and scale. `of` puts them there."""

    before: Calibration
    after: Calibration

    @classmethod
    def of(cls, before: Calibration, after: Calibration) -> "Contrast":
        return cls(*on_same_labels(before, after))

    @cached_property
    def gold(self) -> Sides:
        """The labelled cases that the old judge answered."""
        people, after = self.after.reference, self.after
        every = Sides(people.shares, self.before.calls, after.calls, after.distance, people.design)
        return every.take(self.before.answered)

    @cached_property
    def swap(self) -> Sides | None:
        """The labels that were drawn for these two judges, once each stratum has some."""
        people, verdicts = self.after.reference, self._swap_verdicts
        if people.swap is None or not verdicts:
            return None
        drawn, labels = {case: people.swap.drawn[case] for case in verdicts}, people.swap.labels
        if (weights := pool_weights(drawn)) is None:
            return None
        labels = labels.take(labels.case.where(drawn.__contains__))
        own = replace(people, labels=labels, sampled={}, swap=None)
        stratum = np.unique([drawn[case].stratum for case in own.ids], return_inverse=True)[1]
        design = Design(own.cluster, np.array([weights[case] for case in own.ids]), stratum)
        before, after = map(_shares, np.array([verdicts[case] for case in own.ids]).T)
        distance = own.distance(self.after.scale)
        every = Sides(own.shares, before, after, distance, design, by_verdicts=True)
        by_id = np.argsort(list(own.ids))  # so that the rows' order cannot change the draws
        return every.take(by_id[before.counts[by_id] > 0])

    @property
    def swap_labels(self) -> int:
        """How many cases were labelled for these two judges."""
        return len(self._swap_verdicts)

    @cached_property
    def evidence(self) -> Sequence[Sides]:
        """Each set of labels that measures the drop, the most precise first."""
        swap = self.after.reference.swap
        both = [self.swap] if self.swap and swap and swap.alone else [self.gold, self.swap]
        drops = {sides: drop for sides in both if sides and (drop := sides.answered.drop)}
        return sorted(drops, key=lambda sides: drops[sides].high - drops[sides].low)

    @property
    def drop(self) -> Drop | None:
        """By the most precise labels, on the cases that both judges answered."""
        return self.evidence[0].answered.drop if self.evidence else None

    def verdict(
        self,
        max_drop: float = MAX_DROP,
        rule_out: float | None = None,
        max_recall_drop: float = MAX_RECALL_DROP,
    ) -> Verdict:
        """What the gate says of the drop in kappa and in recall. The floor is left aside."""
        rule_out = default_rule_out(max_drop) if rule_out is None else rule_out
        kappa, recall = self.on_kappa(max_drop, rule_out), self.on_recall(max_recall_drop)
        return Verdict.worst([kappa[0], recall[0]])

    def on_kappa(self, max_drop: float, rule_out: float) -> tuple[Verdict, Sides | None]:
        """The verdict, and the labels that gave it. A drop that any of them shows is a failure.

        A case that the new judge left unanswered counts at its best for that, and otherwise at
        its worst.
        """
        for sides in self.evidence:
            best = sides.extremes[0].drop
            if best and decide(best, max_drop, rule_out) is Verdict.FAIL:
                return Verdict.FAIL, sides
        if not self.evidence:
            return Verdict.INCONCLUSIVE, None
        worst = self.evidence[0].extremes[1].drop
        passes = worst and decide(worst, max_drop, rule_out) is Verdict.PASS
        return Verdict.PASS if passes else Verdict.INCONCLUSIVE, self.evidence[0]

    def on_recall(self, limit: float) -> tuple[Verdict, float]:
        """On a binary scale, whether recall of the failing label fell, and by how much."""
        worst = self.evidence[0].extremes[1].drop if self.evidence else None
        if self.after.scale.kind != "binary" or (worst and worst.high < 0):
            return Verdict.PASS, 0.0
        for at, verdict in enumerate((Verdict.FAIL, Verdict.INCONCLUSIVE)):
            for sides in self.evidence:
                losses = sides.extremes[at].recall_losses()
                fell = float(losses.sum())
                if fell > limit + TOLERANCE and sign_test(losses, sides.design[0]) < RECALL_LEVEL:
                    return verdict, fell
        return Verdict.PASS, 0.0

    def need(self, max_drop: float = MAX_DROP, rule_out: float | None = None) -> Need | None:
        """The labels that would settle it, if it has been measured at all."""
        rule_out = default_rule_out(max_drop) if rule_out is None else rule_out
        return labels_needed(self.evidence[0].answered, max_drop, rule_out) if self.drop else None

    @cached_property
    def _swap_verdicts(self) -> dict[str, tuple[float, float]]:
        """The two judges' verdicts on each case that was drawn for them. NaN for none."""
        if (swap := self.after.reference.swap) is None:
            return {}
        old, new = (_codes(side.identity, side.scale) for side in (self.before, self.after))
        found = {
            case: (old[first], new[second])
            for case, drawn in swap.drawn.items()
            for first, second in (drawn.verdicts, drawn.verdicts[::-1])
            if first in old and second in new
        }
        sides = enumerate((self.before, self.after))
        same = all(_still_says(side, {c: v[at] for c, v in found.items()}) for at, side in sides)
        return found if same else {}


def spelled(scale: Scale, value: float) -> str:
    """A verdict as a swap's labels record it: a rating to one decimal place, and none as blank."""
    return "" if math.isnan(value) else canonical(scale.label(round(value, 1)))


def _codes(judge: str, scale: Scale) -> dict[str, float]:
    tenths = np.arange(scale.low * 10, scale.high * 10 + 1) / 10
    values = {spelled(scale, v): v for v in tenths.tolist()} if scale.numeric else scale.spellings
    return {verdict_code(judge, label): v for label, v in {**values, "": math.nan}.items()}


def _still_says(result: Calibration, drawn: dict[str, float]) -> bool:
    """Only a name identifies a recorded judge, so its verdicts must be those that were drawn on."""
    if result.version is not None:
        return True
    rows = result.verdicts.take(result.verdicts.case.where(drawn.__contains__))
    said = {(rows.case[at], spelled(rows.scale, v)) for at, v in enumerate(rows.value.tolist())}
    return all((c, spelled(rows.scale, v)) in said for c, v in drawn.items() if not math.isnan(v))


def _shares(values: Floats) -> Shares:
    answered = np.flatnonzero(~np.isnan(values))
    return Shares.of(answered, values[answered], len(values))
