"""The base class of metrics that are made of other metrics."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric, in_order
from calibrate.metrics.settings import plain
from calibrate.models import JudgeModel

T = TypeVar("T")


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
        return await member.measure(case, _for(member, ask))
    except NoVerdictError as error:
        return Score.failed(error.kind, f"{member.name}: {error}")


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

    return own
