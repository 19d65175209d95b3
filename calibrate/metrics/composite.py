"""Metrics that are made of other metrics: their base class, and the `Panel` that combines them."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from statistics import fmean, median_low
from typing import Any, ClassVar, Literal, TypeVar

from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import InputError, NoVerdictError, listing
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric, in_order, one_of, plain
from calibrate.metrics.pairwise import both_ways, verdict
from calibrate.models import JudgeModel

T = TypeVar("T")
MAX_SEATS = 100

_Heard = Sequence[tuple[Metric, Score]]


@dataclass(frozen=True, kw_only=True)
class Composite(Metric):
    """A metric that measures with its members, one after another, each on its own model."""

    threshold: float = math.nan
    """Unless given, it follows from the thresholds of the members whose scores it reports."""

    raters: ClassVar[str | None] = None
    """The field whose members give their verdicts on the composite's own scale."""
    version: ClassVar[str | None] = "1"

    def __post_init__(self) -> None:
        for member in self.members:
            if not isinstance(member, Metric):
                raise InputError(
                    f"a {self.kind()} is made of metrics; got {member!r:.60}. "
                    "To use a function, decorate it with @metric."
                )
        if isinstance(self.threshold, float) and math.isnan(self.threshold):
            object.__setattr__(self, "threshold", self._usual_threshold())
        quoted = (case for metric in (self, *self.members) for case in metric.example_cases)
        object.__setattr__(self, "example_cases", tuple(dict.fromkeys(quoted)))
        super().__post_init__()

    @property
    @abstractmethod
    def members(self) -> Sequence[Metric]:
        """The metrics that it holds, in a fixed order."""

    @abstractmethod
    def _with(self, members: Sequence[Metric]) -> Metric:
        """The same, with others in its members' places."""

    @abstractmethod
    def _usual_threshold(self) -> float: ...

    @property
    def detects_harm(self) -> bool:  # type: ignore[override]
        return any(member.detects_harm for member in self.members)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return in_order(*(field for member in self.members for field in member.reads))

    @cached_property
    def models(self) -> tuple[JudgeModel, ...]:
        return tuple({id(m): m for member in self.members for m in member.models}.values())

    def missing(self, case: Case) -> list[str]:
        return list(dict.fromkeys(f for member in self.members for f in member.missing(case)))

    def check(self) -> None:
        for member in self.members:
            member.check()

    async def generate(self, ask: Ask) -> Definition:
        self.check()
        written = {}
        for member in self.members:  # a judge that sits twice writes its steps once
            if id(member) not in written:
                written[id(member)] = await member.generate(_for(member, ask))
        generated = [written[id(member)] for member in self.members]
        return {"members": generated} if any(generated) else {}

    def completed(self, generated: Definition) -> Metric:
        if not generated:
            return self
        pairs = zip(self.members, generated["members"], strict=True)
        return self._with([member.completed(own) for member, own in pairs])


def placed(member: Metric) -> Definition:
    """A member's part of a definition. Its threshold is in it, since that steers the whole."""
    return {"judge": plain(member), "threshold": float(member.threshold)}


async def consult(member: Metric, case: Case, ask: Ask) -> Score:
    """A member's score, or its error with its name."""
    try:
        score = await measured(member, case, _for(member, ask))
        if score.criteria:
            raise InputError(
                f"{member.name} judges {listing(score.criteria)}, and a member gives one verdict. "
                "Have it judge one criterion."
            )
        return score
    except NoVerdictError as error:
        return Score.failed(error.kind, f"{member.name}: {error}")


async def measured(metric: Metric, case: Case, ask: Ask) -> Score:
    """A metric's score. If it is the user's own code, the engine behind `ask` runs it."""
    invoke = getattr(ask, "invoke", None)
    return (invoke and await invoke(metric, case)) or await metric.measure(case, ask)


def with_working(score: Score, heard: Sequence[tuple[Metric, Score]]) -> Score:
    """`score`, with each consulted member's own in its steps."""
    steps: dict[str, Any] = {
        "members": [
            {"name": member.name, "score": own.value, "label": own.label, "reason": own.reason}
            | {"error": own.error, "steps": dict(own.steps)}
            for member, own in heard
        ]
    }
    if used := [own.steps["instrument"] for _, own in heard if "instrument" in own.steps]:
        steps["instrument"] = " and ".join(dict.fromkeys(used))
    return replace(score, steps=steps)


def _for(member: Metric, ask: Ask) -> Ask:
    async def own(request: Request, read: Callable[[Reply], T], model: Any = None) -> T:
        return await ask(request, read, model or member.judge_model)

    vars(own)["invoke"] = getattr(ask, "invoke", None)
    return own


@dataclass(frozen=True)
class Panel(Composite):
    """Combines several judges, or several samples of one judge, into one verdict.

    If any judge ends in an error, so does the panel.

    The other arguments are those of `Metric`.

    Args:
        judges: The metrics to combine.
        samples: How many times each judge is asked. A panel takes 2 to 100 verdicts in all.
        combine: `mean` averages the scores. `vote` passes a case if more than half of the judges
            do, each by its own threshold. On a shared ordinal scale a vote takes the median, and
            among classes the most common one.
        threshold: The lowest score that passes. By default it is 0.5 for a vote on pass or fail,
            and otherwise the mean of the judges' thresholds.

    Example:
        >>> from calibrate import assert_test
        >>> from calibrate.metrics import Contains
        >>> panel = Panel([Contains("30"), Contains("days"), Contains("receipt")])
        >>> assert_test(Case(actual_output="30 days"), [panel]).outcome
        'passed'
    """

    judges: Sequence[Metric]
    _: KW_ONLY
    samples: int = 1
    combine: Literal["vote", "mean"] = "vote"

    raters: ClassVar = "judges"

    def __post_init__(self) -> None:
        judges = self.judges if isinstance(self.judges, Sequence) else [self.judges]
        object.__setattr__(self, "judges", tuple(judges))
        one_of("combine", self.combine, ("vote", "mean"))
        if not (isinstance(self.samples, int) and 2 <= len(judges) * self.samples <= MAX_SEATS):
            raise InputError(
                f"a panel takes 2 to {MAX_SEATS} verdicts; got {len(judges)} judges and "
                f"samples = {self.samples!r}."
            )
        super().__post_init__()
        scales = {judge.labels for judge in judges}
        named = any(scale and scale.kind in ("nominal", "pairwise") for scale in scales)
        if named and (len(scales) > 1 or self.combine == "mean"):
            raise InputError(
                "judges that name a class or compare a pair can only vote, and on one scale; "
                f"got {self.combine} over {listing(sorted(map(str, scales)))}."
            )

    @property
    def members(self) -> Sequence[Metric]:
        return self.judges

    def _with(self, members: Sequence[Metric]) -> Metric:
        return replace(self, judges=members)

    def _usual_threshold(self) -> float:
        counts_passes = self.combine == "vote" and (self.labels or Scale.binary()).kind == "binary"
        return 0.5 if counts_passes else round(fmean(j.threshold for j in self.judges), 12)

    @property
    def labels(self) -> Scale | None:
        first = self.judges[0].labels
        return first if all(judge.labels == first for judge in self.judges) else None

    def settings(self) -> Definition:
        judges = list(map(placed, self.judges))
        return {"judges": judges, "samples": self.samples, "combine": self.combine}

    async def measure(self, case: Case, ask: Ask) -> Score:
        heard = []
        for judge in list(self.judges) * self.samples:
            heard.append((judge, score := await consult(judge, case, ask)))
            if score.error and not score.orders:
                break  # the rest would be paid for in vain
        if all(score.orders for _, score in heard):
            orders = ([(j, score.orders[order]) for j, score in heard] for order in ("ab", "ba"))
            return with_working(both_ways(*map(self._decide, orders)), heard)
        return with_working(self._decide(heard), heard)

    def _decide(self, heard: _Heard) -> Score:
        for _, score in heard:
            if score.error:
                return Score.failed(score.error, score.reason)
        given = [(judge, score) for judge, score in heard if score.value is not None]
        if len(given) * 2 <= len(heard):
            return Score.not_applicable(next(s.reason for _, s in heard if s.value is None))
        values, scale = [score.value or 0.0 for _, score in given], self.labels
        if self.combine == "mean":
            shown = ", ".join(f"{value:.2f}" for value in values)
            return Score(fmean(values), reason=f"The mean of {shown}.")
        if scale is None or scale.kind == "binary":
            passes = [judge.passes(score) for judge, score in given]
            passed = sum(passes) * 2 > len(passes)
            why = given[passes.index(passed)][1].reason
            reason = f"{sum(passes)} of {len(passes)} passed it. {why}".strip()
            return Score.on(scale or Scale.binary(), float(passed), reason)
        return _commonest([score for _, score in given], values, scale)


def _commonest(scores: list[Score], values: list[float], scale: Scale) -> Score:
    votes = Counter(score.label for score in scores).most_common()
    tally = "Votes: " + ", ".join(f"{count} for {label}" for label, count in votes) + "."
    if scale.kind == "ordinal":
        chosen = scores[values.index(median_low(values))]
    elif len(votes) == 1 or votes[0][1] > votes[1][1]:
        chosen = next(score for score in scores if score.label == votes[0][0])
    else:
        return verdict("tie", tally) if scale.kind == "pairwise" else Score.failed("tied", tally)
    return Score(chosen.value, chosen.label, f"{tally} {chosen.reason}".strip())
