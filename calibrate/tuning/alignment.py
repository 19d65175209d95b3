"""Splitting cases and a budget for `align`, and scoring a revised judge against the present one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate.calibration.analysis import Analysis, group_names
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.stats.cuts import Gain, KappaScorer
from calibrate.stats.kappa import kappa_of_sums, varies

if TYPE_CHECKING:
    from calibrate.metrics.base import Metric

LEAST_HELD_OUT = 20
LEAST_TRAINING = 10
MOST_REPEATS = 3
SPARE = 0.05
"""Of the budget, for retries."""


@dataclass(frozen=True)
class Proposal:
    """One revision. `training_gain` picks among them, and is no evidence of a real gain."""

    reason: str
    training_gain: float


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Alignment(Analysis):
    """What came of trying to improve a rubric. Only a revision that won is offered."""

    training_cases: int
    held_out_cases: int
    budget: int
    requests: int = 0
    cost_usd: float | None = 0.0
    proposals: Sequence[Proposal] = ()
    gain: Gain | None = None
    """On the held-out cases, for the proposal that did best in training."""
    doubts: Sequence[str] = ()
    """Why the search could not be completed. Usually empty."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What to change in the judge. Empty unless the revision won."""
    diff: str | None = None
    judge: "Metric | None" = None
    """The revised judge, if it won."""

    @property
    def improved(self) -> bool:
        return bool(self.settings)

    @property
    def recommendation(self) -> str:
        if self.improved:
            return (
                "Read the diff, and apply it if it says what you mean (--save does, with no new "
                "call). Quote the held-out kappa: the training cases will flatter the new rubric."
            )
        if self.doubts:
            return "Keep the rubric. Mend the errors, or raise the budget, and try again."
        return "Keep the rubric. More labels or a stronger proposer may find what this did not."


@dataclass(frozen=True, eq=False)
class Split:
    """Which labelled cases serve for what, within a budget."""

    training: Ints
    screening: Ints
    """The training cases on which each proposal is tried once."""
    held_out: Ints
    repeats: int

    @classmethod
    def of(cls, result: Calibration, budget: int, proposals: int) -> "Split":
        """A group's side follows from its name alone, so no later run trains on held-out cases."""
        names, ids = group_names(result), result.human_labels.ids
        known = [case for case in result.answered.tolist() if ids[case] in result.texts]
        cases = np.array(sorted(known, key=lambda case: digest(["order", ids[case]])), np.intp)
        apart = np.array([digest(names[case])[0] < "8" for case in cases.tolist()], np.bool_)
        training, held_out = cases[~apart], cases[apart]
        if len(training) < LEAST_TRAINING or len(held_out) < LEAST_HELD_OUT:
            raise InputError(
                f"align needs {LEAST_TRAINING} labelled cases to learn from and {LEAST_HELD_OUT} "
                f"to hold out; {result.name}'s groups split into {len(training)} and "
                f"{len(held_out)}. Label more."
            )
        each = len(result.verdicts.order.counts())
        measurements = int((budget * (1 - SPARE) - proposals) / each)
        screened = min(len(training), max(LEAST_TRAINING, measurements // 2 // proposals))
        left = measurements - screened * proposals
        if left < LEAST_HELD_OUT:
            least = (LEAST_HELD_OUT + max(LEAST_HELD_OUT, LEAST_TRAINING * proposals)) * each
            raise InputError(
                f"a budget of {budget:,} calls is too small to try {proposals} proposals and test "
                f"one. Give at least {int((least + proposals) / (1 - SPARE)) + 1}."
            )
        held_out = held_out[:left]
        if not varies(result.human_labels.shares.take(held_out), result.distance):
            raise InputError("people gave all the held-out cases one label. Label some others.")
        repeats = min(MOST_REPEATS, result.repeats, left // len(held_out))
        return cls(training, training[:screened], held_out, repeats)


def held_out_gain(old: Calibration, new: Calibration, cases: Ints) -> Gain:
    scorer, before, after = _sides(old, new, cases)
    return scorer.gain(before, after)


def training_gain(old: Calibration, new: Calibration, cases: Ints) -> float:
    scorer, *sides = _sides(old, new, cases)
    weight = scorer.design.weights(len(cases))
    with np.errstate(invalid="ignore", divide="ignore"):  # so few cases may be of one class
        before, after = (np.nan_to_num(kappa_of_sums(weight @ scorer.rows(s))) for s in sides)
    return float(after - before)


def _sides(old: Calibration, new: Calibration, cases: Ints) -> tuple[KappaScorer, Floats, Floats]:
    """A case that the revision leaves unanswered counts against it."""
    human_labels, distance = old.human_labels, old.distance
    left = human_labels.shares.take(cases).expect(distance.left)
    scorer = KappaScorer(left, distance, human_labels.design.take(cases))
    before, after = (one.calls.take(cases) for one in (old, new))
    filled = np.where(after.counts[:, None], after.expect(distance.right), scorer.worst())
    return scorer, before.expect(distance.right), filled
