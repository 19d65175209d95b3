"""A metric that compares an agent's tool calls with the expected ones."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic_core import to_jsonable_python

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import NoVerdictError, listing
from calibrate.core.score import Score
from calibrate.metrics.base import Metric
from calibrate.metrics.settings import one_of
from calibrate.tracing.values import revealed

MAX_PAIRS = 1_000_000

_Call = dict[str, Any]
_Fits = Sequence[Sequence[int]]
"""For each expected call, the places of the calls that would do for it."""


@dataclass(frozen=True, kw_only=True)
class ToolCorrectness(Metric):
    """Scores the share of `expected_tools` that are in `tools_called`. It needs no model.

    Each call that was made can match only one expected call.

    The other arguments are those of `Metric`.

    Args:
        threshold: The lowest score that passes. By default every expected call must be made.
        arguments: With `subset` a call must have the expected arguments and may have more, with
            `exact` it may have no others, and with `ignore` they are not compared.
        outputs: Whether the calls' outputs must match too.
        ordered: Whether the calls must be in the expected order.
        allow_extra: Whether unexpected calls leave the score as it is. If no call was expected at
            all, they always count against it.

    Example:
        >>> from calibrate import assert_test
        >>> case = Case(tools_called=["lookup"], expected_tools=["lookup", "refund"])
        >>> assert_test(case, [ToolCorrectness(threshold=0.5)]).metrics[0].score
        0.5
    """

    threshold: float = 1.0
    arguments: Literal["subset", "exact", "ignore"] = "subset"
    outputs: bool = False
    ordered: bool = False
    allow_extra: bool = True

    needs: ClassVar = ("tools_called", "expected_tools")
    may_read: ClassVar = ()
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("arguments", self.arguments, ("subset", "exact", "ignore"))

    async def measure(self, case: Case, ask: Ask) -> Score:
        expected, called = (
            to_jsonable_python([revealed(vars(call)) for call in calls or ()])
            for calls in (case.expected_tools, case.tools_called)
        )
        if len(expected) * len(called) > MAX_PAIRS:
            raise NoVerdictError("too_large", f"over {MAX_PAIRS:,} pairs of calls to compare")
        fits = [[at for at, call in enumerate(called) if self._fits(e, call)] for e in expected]
        pairs = _in_order(fits) if self.ordered else _in_any_order(fits)
        made = set(pairs.values())
        extra = [call["name"] for at, call in enumerate(called) if at not in made]
        counted = extra if not (self.allow_extra and expected) else []
        missed: dict[str, list[str]] = {}
        for at, call in enumerate(expected):
            if at not in pairs:
                missed.setdefault(_fault(call, fits[at], made, extra), []).append(call["name"])
        faults = missed | ({"not expected": counted} if counted else {})
        total = max(len(expected), len(pairs) + len(counted))
        reason = f"Made {len(pairs)} of {len(expected)} expected calls."
        reason += "".join(f" {why.capitalize()}: {listing(of)}." for why, of in faults.items())
        steps = {"missed": missed, "extra": extra}
        return Score(len(pairs) / total if total else 1.0, reason=reason, steps=steps)

    def _fits(self, expected: _Call, call: _Call) -> bool:
        if expected["name"] != call["name"]:
            return False
        if self.outputs and not _same(expected.get("output"), call.get("output")):
            return False
        wanted, given = expected["arguments"], call["arguments"]
        if self.arguments == "subset":
            given = {key: given[key] for key in wanted if key in given}
        return self.arguments == "ignore" or _same(wanted, given)


def _fault(expected: _Call, fits: Sequence[int], made: set[int], extra: list[str]) -> str:
    if not made.issuperset(fits):
        return "out of order"
    return "called differently" if expected["name"] in extra else "not called"


def _same(a: Any, b: Any) -> bool:
    """Equality as JSON has it, where true is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def _in_any_order(fits: _Fits) -> dict[int, int]:
    """A largest matching, by augmenting paths: a loose expectation must not take a strict one's."""
    pairs: dict[int, int] = {}
    owner: dict[int, int] = {}
    for start in range(len(fits)):
        reached_by: dict[int, int] = {}
        queue, free = deque([start]), None
        while queue and free is None:
            expected = queue.popleft()
            for call in fits[expected]:
                if call not in reached_by:
                    reached_by[call] = expected
                    if call not in owner:
                        free = call
                        break
                    queue.append(owner[call])
        while free is not None:
            expected = owner[free] = reached_by[free]
            pairs[expected], free = free, pairs.get(expected)
    return pairs


def _in_order(fits: _Fits) -> dict[int, int]:
    """A longest common subsequence, by the method of Hunt and Szymanski (1977)."""
    ends: list[int] = []
    chains: list[Any] = []
    for expected, calls in enumerate(fits):
        for call in reversed(calls):
            length = bisect_left(ends, call)
            if ends[length : length + 1] != [call]:
                ends[length : length + 1] = [call]
                chains[length : length + 1] = [(expected, call, length and chains[length - 1])]
    pairs, link = {}, chains and chains[-1]
    while link:
        expected, pairs[expected], link = link
    return pairs
