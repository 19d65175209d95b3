"""The gate's verdict on a judge."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from calibrate.calibration.findings import JudgeCall
from calibrate.calibration.result import Calibration
from calibrate.core.verdict import Note, Verdict
from calibrate.gating import rules, swap_rules
from calibrate.gating.change import Change, Edit
from calibrate.gating.limits import Limits, Violation
from calibrate.render.display import Checked, ResultSet
from calibrate.stats.drop import Sides
from calibrate.stats.interval import Estimate
from calibrate.stats.regression import allowed_drop
from calibrate.stats.swap_plan import Need, labels_needed


class Prediction(NamedTuple):
    """What a run that stopped early expects of the full one, and how many calls each takes."""

    kappa: float
    drop: float | None
    noise: float
    calls: int
    full_calls: int
    floored: float
    """The kappa that the floor applies to: that of the held-out cases, if there are any."""
    sides: Sides | None = None
    """For a changed judge, its predicted verdicts beside the baseline's."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Gate(Checked):
    """The gate's verdict on one judge, and why. It is true only for a pass.

    Args:
        result: The judge's calibration.
        limits: What it was held to.
        violations: What stands against a pass, each with its `rule` and `message`.
        change: The judge beside its baseline, with the cases that got `worse` and `better`.
        edits: What was changed in the judge.
        notes: What the reader should know of the comparison.
        prediction: For a run that stopped early, what it expects of the full one.
        waiver: The waiver that was honoured, with its `reason` and its `date`.
        total_drop: How far kappa is below that of the best judge accepted since the last waiver.
        swap_command: The command that chooses the labels to settle an inconclusive swap.
        baseline_calls: The baseline's calls on the cases that moved, with any stored reasons.

    Example:
        >>> from calibrate import agree, gate
        >>> labels = ["pass", "fail"] * 20
        >>> gate(agree(labels, ["pass"] * 40))[0].reasons
        ['Below the floor of 0.60.']
    """

    result: Calibration
    limits: Limits
    violations: Sequence[Violation]
    change: Change | None = None
    edits: Sequence[Edit] = ()
    notes: Sequence[Note] = ()
    prediction: Prediction | None = None
    waiver: Mapping[str, Any] | None = None
    total_drop: float = 0.0
    swap_command: str = ""
    baseline_calls: Mapping[str, Sequence[JudgeCall]] | None = None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def criterion(self) -> str | None:
        return self.result.criterion

    @property
    def verdict(self) -> Verdict:
        """Pass, fail or inconclusive."""
        return Verdict.worst(violation.verdict for violation in self.violations)

    @property
    def reasons(self) -> list[str]:
        """What stands against a pass, failures first."""
        ranked = sorted(self.violations, key=lambda violation: violation.verdict != "fail")
        return [violation.message for violation in ranked]

    @property
    def stopped_early(self) -> bool:
        return self.prediction is not None

    @property
    def kappa(self) -> Estimate:
        """Kappa with its interval; or, from a run that stopped early, its prediction alone."""
        return Estimate(self.prediction.kappa) if self.prediction else self.result.kappa

    @property
    def drop(self) -> float | None:
        """How far kappa fell from the baseline's, on the cases that both answered."""
        measured = self.prediction or self.change
        return None if measured is None else measured.drop

    @property
    def drop_low(self) -> float | None:
        """The 5th percentile of `drop`, over cases like these. By swap labels, the 2.5th."""
        return self.sides.drop.low if self.sides and self.sides.drop else None

    @property
    def drop_high(self) -> float | None:
        """Its 95th percentile. By swap labels, the 97.5th."""
        return self.sides.drop.high if self.sides and self.sides.drop else None

    @property
    def sides(self) -> Sides | None:
        """The labels and verdicts from which `drop` comes."""
        if self.prediction or self.change is None:
            return self.prediction.sides if self.prediction else None
        return next((sides.answered for sides in self.change.contrast.evidence), None)

    @property
    def need(self) -> Need | None:
        """For an inconclusive swap, the `labels` that would settle it, and the `pool` needed."""
        if self.sides is None or all(one.rule != swap_rules.UNSETTLED for one in self.violations):
            return None
        return labels_needed(self.sides, self.limits.max_drop, self.limits.ruled_out)

    @property
    def noise(self) -> float | None:
        """The standard error of `drop` from repeat noise."""
        measured = self.prediction or self.change
        return None if measured is None or measured.drop is None else measured.noise

    @property
    def allowed_drop(self) -> float | None:
        """Any larger drop fails."""
        if self.change and self.change.changed and self.sides and (drop := self.sides.drop):
            return max(self.limits.max_drop, drop.value - drop.low)
        return None if self.noise is None else allowed_drop(self.limits.max_drop, self.noise)

    @property
    def caveats(self) -> list[Note]:
        """What makes a pass weaker than it looks."""
        if self.verdict != "pass" or self.stopped_early:
            return []
        return list(rules.weak_pass(self.result, self.change, self.limits))


class MissingJudge(NamedTuple):
    """A judge that is gated at the base ref, and is gone from calibrate.toml."""

    name: str
    message: str


if TYPE_CHECKING:
    _AsOne = Gate
else:
    _AsOne = Checked


class Gates(ResultSet[Gate], _AsOne):
    """A `Gate` for each judge. With one, it has that one's attributes."""

    def __init__(
        self,
        judges: Iterable[Gate],
        missing: Sequence[MissingJudge] = (),
        retirements: Sequence[Note] = (),
    ) -> None:
        super().__init__(judges)
        self.missing, self.retirements = missing, retirements

    @property
    def verdict(self) -> Verdict:
        """The worst of the judges' verdicts."""
        gone = [Verdict.INCONCLUSIVE] if self.missing else []
        return Verdict.worst([*(one.verdict for one in self), *gone])


class Excused(StrEnum):
    """What a pass is shown as when it rests on a waiver."""

    WAIVED = "waived"


class LockChange(StrEnum):
    ACCEPTED = "accepted"
    RETIRED = "retired"


@dataclass(frozen=True, eq=False, repr=False)
class Acceptance(Checked):
    """What `accept` did. It is true only if no judge was refused.

    Args:
        gates: Each judge's gate.
        refused: The gates of the judges that were not accepted.
        retired: The names of the judges that were taken out of the lock.
        written: Whether calibrate.lock changed.
    """

    gates: Sequence[Gate]
    refused: Sequence[Gate]
    retired: Sequence[str]
    written: bool

    @property
    def verdict(self) -> Verdict:
        """A pass if every judge was accepted, and otherwise the worst of the refused."""
        unsure = [Verdict.INCONCLUSIVE] if self.refused else []
        return Verdict.worst([*(one.verdict for one in self.refused), *unsure])
