"""The outcome of measuring one case once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

from calibrate.core.errors import NoVerdictError
from calibrate.core.scale import Scale

NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, slots=True)
class Score:
    """A score in [0, 1], higher being better, or the reason why there is none.

    With no `value`, the score is an error of the kind in `error`, or else not applicable.

    Args:
        value: The score, from 0 to 1, or None where there is none.
        label: The verdict on the metric's own scale.
        reason: Why, in words.
        error: The kind of error, if the measurement failed.
        steps: The metric's working, as JSON-like values.
        orders: For a pair shown both ways round, the verdict in the order `ab` and in `ba`.
        criteria: For a measurement of several criteria at once, the score on each.
        cost_usd: What your own code paid for this score, in US dollars, if it knows.

    Example:
        >>> Score(None, criteria={"correct": Score(1.0), "concise": Score(0.25)}).value is None
        True
    """

    value: float | None
    label: str | None = None
    reason: str = ""
    error: str | None = None
    steps: Mapping[str, Any] = field(default_factory=dict)
    orders: Mapping[str, "Score"] = field(default_factory=dict)
    criteria: Mapping[str, "Score"] = field(default_factory=dict)
    cost_usd: float | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        cost = self.cost_usd
        if cost is not None and not (isinstance(cost, int | float) and 0 <= cost < inf):
            raise NoVerdictError("unreadable", f"cost_usd is a number, 0 or more; got {cost!r:.60}")
        if self.value is not None and not 0 <= self.value <= 1:
            raise NoVerdictError("off_scale", f"a score lies in [0, 1]; got {self.value}")
        if self.value is not None and self.error is not None:
            raise ValueError("a score has a value or an error, never both")
        if self.criteria and (self.value is not None or self.error is not None or self.orders):
            raise ValueError("a score of several criteria has no value or error of its own")

    @classmethod
    def on(cls, scale: Scale, value: float, reason: str = "") -> "Score":
        """The score for a verdict on a scale."""
        return cls(scale.score(value), scale.label(value), reason)

    @classmethod
    def failed(cls, kind: str, message: str) -> "Score":
        return cls(None, reason=message, error=kind)

    @classmethod
    def not_applicable(cls, reason: str) -> "Score":
        return cls(None, reason=reason)

    @property
    def problem(self) -> str:
        """Why there is no value: an error's kind or `not_applicable`. Empty where there is one."""
        return "" if self.value is not None else self.error or NOT_APPLICABLE
