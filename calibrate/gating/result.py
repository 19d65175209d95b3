"""The gate's verdict on a judge."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from calibrate.calibration.result import Calibration, ResultSet
from calibrate.gating import rules
from calibrate.gating.change import Change
from calibrate.gating.edits import Edit
from calibrate.gating.limits import Limits, Verdict, Violation
from calibrate.render.display import Displayable
from calibrate.stats.interval import Estimate
from calibrate.stats.regression import allowed_drop


class Prediction(NamedTuple):
    """What a run that stopped early expects of the full one, and how many calls each takes."""

    kappa: float
    drop: float | None
    noise: float
    calls: int
    full_calls: int


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Gate(Displayable):
    """Pass, fail or inconclusive, and why. `check()` makes it an assertion."""

    result: Calibration
    limits: Limits
    violations: Sequence[Violation]
    change: Change | None = None
    """None where there is no baseline."""
    edits: Sequence[Edit] = ()
    """What was changed in the judge."""
    notes: Sequence[str] = ()
    prediction: Prediction | None = None
    waiver: Mapping[str, Any] | None = None
    """The waiver that was honoured, with its `reason`, its `date` and the `objections` to it."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def criterion(self) -> str | None:
        return self.result.criterion

    @property
    def verdict(self) -> Verdict:
        return worst(violation.verdict for violation in self.violations)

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
    def noise(self) -> float | None:
        """The standard error of `drop` from repeat noise."""
        measured = self.prediction or self.change
        return None if measured is None or measured.drop is None else measured.noise

    @property
    def allowed_drop(self) -> float | None:
        """Any larger drop fails."""
        return None if self.noise is None else allowed_drop(self.limits.max_drop, self.noise)

    @property
    def caveats(self) -> list[str]:
        """What makes a pass weaker than it looks."""
        if self.verdict != "pass" or self.stopped_early:
            return []
        return rules.weak_pass(self.result, self.change, self.limits)

    def check(self) -> None:
        """Raise `AssertionError`, with the reasons, unless the verdict is a pass."""
        __tracebackhide__ = True
        if self.verdict != "pass":
            raise AssertionError(repr(self))

    def to_dict(self) -> dict[str, Any]:
        """This judge's entry in the `--json` document."""
        from calibrate.report.gate_files import gate_entry

        return gate_entry(self)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        from calibrate.gating.view import describe_gate

        return describe_gate(self)


@dataclass(frozen=True, eq=False, repr=False)
class Gates(ResultSet[Gate]):
    """A `Gate` for each judge. The verdict of them all is the worst one."""

    vanished: Sequence[Violation] = ()
    """For each judge that a change has removed, an objection whose `rule` is its name."""
    notes: Sequence[str] = ()

    @property
    def verdict(self) -> Verdict:
        return worst([*(one.verdict for one in self), *(one.verdict for one in self.vanished)])

    def check(self) -> None:
        """Raise `AssertionError`, with the reasons, unless every judge passes."""
        __tracebackhide__ = True
        if self.verdict != "pass":
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        from calibrate.gating.view import describe_gates

        return describe_gates(self)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=("pass", "inconclusive", "fail").index, default="pass")
