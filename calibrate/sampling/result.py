"""A corrected pass rate; and the rates of several parts of the traffic, with their differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from calibrate.calibration.analysis import Analysis
from calibrate.stats.interval import Estimate

OWN, CARRIED, OPINION = "post-stratified", "Rogan-Gladen", "the judge's opinion"
"""How a rate was found: from labels on those cases, from labels on others, or from none."""

_WIDE = 0.1


@dataclass(frozen=True)
class Flag:
    """Something that has changed, and what it was."""

    code: str
    """`rate_moved`, `mix_moved`, `another_model` or `design_contradicted`."""
    text: str


@dataclass(frozen=True, kw_only=True)
class Rate(Estimate):
    """The share of some traffic that people would pass. With `OPINION`, the judge's own share."""

    method: str
    judge_rate: float | None
    cases: int
    independent_cases: float
    """How many independent cases would fix `judge_rate` as well, given their groups."""
    labelled: int
    period: str | None = None
    """The days that the cases span, where their times are known."""
    models: Sequence[str] = ()
    flags: Sequence[Flag] = ()
    doubts: Sequence[str] = ()
    """Why the figure cannot be relied on. Usually empty."""


@dataclass(frozen=True, kw_only=True)
class Difference(Estimate):
    """One part's pass rate less another's."""

    before: str
    after: str
    judge_value: float | None
    """The difference between the judge's own rates."""
    corrected: bool
    """False where labels are lacking, so that it is only the judge's opinion."""
    pairs: int = 0
    """How many pairs of cases it rests on. 0 where the parts are compared as wholes."""

    @property
    def settled(self) -> bool:
        """Whether its interval leaves out zero."""
        return not (self.low or 0) <= 0 <= (self.high or 0)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PassRate(Analysis):
    """How much of the traffic people would pass."""

    pass_rate: Rate
    """Over the answered cases. Its interval also holds the unanswered, whichever way they went."""
    judge_rate: float
    """What the judge passed, uncorrected."""
    design: str
    method: str
    labelled: int
    unlabelled: int
    unanswered: int
    sensitivity: float | None
    specificity: float | None
    doubts: Sequence[str] = ()
    """Why these figures cannot be relied on. Usually empty."""

    @property
    def flags(self) -> Sequence[Flag]:
        return self.pass_rate.flags

    @property
    def recommendation(self) -> str:
        if self.doubts and self.flags:
            return "Label some of this traffic before reporting a pass rate: calibrate sample"
        if self.doubts:
            return "Get the missing verdicts before reporting a pass rate."
        found = self.pass_rate
        steps = [f"Report {found:.1%}. Uncorrected, the judge gives {self.judge_rate:.1%}."]
        if self.method == CARRIED:
            steps.append(
                "It holds if the judge errs on the traffic as it does on the labelled cases."
            )
        if (found.high or 0) - (found.low or 0) > _WIDE:
            steps.append("To narrow it, label more of the traffic: calibrate sample")
        return " ".join(steps)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Rates(Analysis):
    """The pass rate of each part of the traffic, such as a version or a week.

    `estimate` returns it when it is given `by`.

    Args:
        name: The judge's name.
        criterion: What was rated, if the labels name it.
        notes: What was inferred or left out in reading the input.
        by: The metadata key, or the period, that splits the traffic.
        rates: Each part's `value`, `low` and `high`, with its `method` and `flags`, by name.
        differences: For two parts, `before` and `after`, the second's rate less the first's.
        doubts: Why some of these figures cannot be relied on. Usually empty.
        command: What would choose more cases to label.

    Example:
        >>> from calibrate import agree, estimate
        >>> cases = [{"id": n, "metadata": {"version": "ab"[n % 2]}} for n in range(200)]
        >>> result = agree({n: n % 2 or n % 4 == 0 for n in range(80)}, [1] * 200, cases=cases)
        >>> estimate(result, by="version", design="random").differences[0].value
        0.5
    """

    by: str
    rates: Mapping[str, Rate]
    differences: Sequence[Difference]
    doubts: Sequence[str] = ()
    command: str = ""

    @property
    def flags(self) -> Sequence[Flag]:
        return [flag for rate in self.rates.values() for flag in rate.flags]

    @property
    def recommendation(self) -> str:
        command = self.command or f"calibrate sample --by {self.by} --size 100"
        methods = {rate.method for rate in self.rates.values()}
        if OPINION in methods or not all(one.corrected for one in self.differences):
            return f"To correct the judge's opinion, label some cases of each: {command}"
        if self.doubts:
            return f"Report no figure that is inconclusive. To settle it, label more: {command}"
        if CARRIED in methods:
            return (
                "The rates hold if the judge errs on this traffic as it does on the labelled "
                f"cases. To check, label some of each: {command}"
            )
        if all(one.settled for one in self.differences):
            return "Report these figures with their intervals."
        return f"To narrow the intervals, label more: {command}"
