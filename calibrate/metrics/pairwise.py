"""Which of two answers is better, asked both ways round."""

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
    """1 if `actual_output` beats `alternative_output` in both orders, 0 if it loses both, else ½.

    The judge sees the two as `answer_a` and `answer_b`, as does a `template` of your own. In
    every score, `a` means `actual_output`, whichever was shown first.
    """

    _: KW_ONLY
    ties: bool = True
    """Whether the judge may call a tie."""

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
