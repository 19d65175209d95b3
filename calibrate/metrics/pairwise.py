"""A metric that compares two answers, in both orders."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from calibrate.core.ask import Ask, Reply
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import NoVerdictError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.criteria import CriteriaMetric

PAIRWISE = Scale.parse("pairwise")
_SWAPPED = {"a": "b", "b": "a", "tie": "tie"}


@dataclass(frozen=True)
class Pairwise(CriteriaMetric):
    """Asks a model whether `actual_output` or `alternative_output` is better, in both orders.

    The score is 1 if `actual_output` wins in both orders, 0 if it loses in both, and otherwise 0.5.
    A tie passes at the default threshold. In a score's label, `a` always means `actual_output`,
    whichever answer was shown first.

    The other arguments are those of `JudgedMetric`.

    Args:
        criteria: What makes an answer better, in plain words.
        fields: The fields that the judge sees besides the two answers. By default it sees all that
            a case has, except `metadata`.
        verdict: With a `template`, the JMESPath of the verdict in the reply's JSON.
        includes: The text of each file that the template includes. By default they are read.
        template: A Jinja template that replaces the whole prompt. It is sent as written, with no
            schema. Its variables are `criteria`, `answer_a`, `answer_b` and the case's other
            fields.
        ties: Whether the judge may call a tie.

    Example:
        A judge that always prefers the first answer that it sees gives a tie.

        >>> from calibrate import assert_test
        >>> better = Pairwise("It solves the problem.", model=lambda prompt: "a")
        >>> case = Case(actual_output="Press Cancel.", alternative_output="No idea.")
        >>> assert_test(case, [better]).metrics[0].label
        'tie'
    """

    _: KW_ONLY
    ties: bool = True

    needs: ClassVar = ("actual_output", "alternative_output")
    prompt: ClassVar = "pairwise"
    version: ClassVar = "1"

    @property
    def labels(self) -> Scale:
        return PAIRWISE

    @property
    def _part_names(self) -> set[str]:
        return {*CONTENT, "answer_a", "answer_b"} - {*self.needs}

    @cached_property
    def _values(self) -> dict[str, float]:
        return {side: at for side, at in PAIRWISE.spellings.items() if self.ties or side != "tie"}

    async def measure(self, case: Case, ask: Ask) -> Score:
        parts = self._parts(case)
        a, b = parts.pop("actual_output"), parts.pop("alternative_output")
        ab = await self._judge({**parts, "answer_a": a, "answer_b": b}, ask)
        ba = await self._judge({**parts, "answer_a": b, "answer_b": a}, ask)
        if ba.label is not None:
            ba = verdict(_SWAPPED[ba.label], f"With a and b swapped: {ba.reason}")
        return both_ways(ab, ba)

    async def _judge(self, parts: dict[str, Any], ask: Ask) -> Score:
        def read(reply: Reply) -> Score:
            score = self._read(parts, reply)
            if score.label not in self._values:
                raise NoVerdictError("off_scale", "the judge called a tie, with ties turned off")
            return score

        try:
            return await ask(self._request(parts), read)
        except NoVerdictError as error:
            return Score.failed(error.kind, str(error))


def verdict(side: str, reason: str) -> Score:
    return Score.on(PAIRWISE, PAIRWISE.spellings[side], reason)


def both_ways(ab: Score, ba: Score) -> Score:
    """One score from a verdict in each order. A win that depends on the order is a tie."""
    if ab.value is None or ba.value is None:
        whole = ab if ab.value is None else ba
    elif ab.label == ba.label:
        whole = ab
    else:
        whole = verdict("tie", f"The verdict was {ab.label}, and {ba.label} in the other order.")
    return replace(whole, orders={"ab": ab, "ba": ba})
