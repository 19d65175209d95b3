"""Checks on an agent's tool calls, which need no model."""

import re
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal

from pydantic_core import to_jsonable_python

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError, NoVerdictError, listing
from calibrate.core.identity import digest
from calibrate.core.score import Score
from calibrate.metrics.base import Metric, one_of
from calibrate.tracing.values import revealed

MAX_PAIRS = 1_000_000

_Call = dict[str, Any]
_Fits = Sequence[Sequence[int]]
"""For each expected call, the places of the calls that would do for it."""
_LONGEST_CYCLE = 20
_WORD = re.compile(r"\w+")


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


@dataclass(frozen=True, kw_only=True)
class AgentLoopDetection(Metric):
    """Scores 0 if an agent is stuck in a loop in `tools_called` or `turns`, and otherwise 1.

    A loop is a repeated call, a cycle of calls made twice, or stagnation: a run of similar replies,
    or of similar calls to one tool with the same output. Calls are the same only if their names,
    arguments and outputs are, so polling that makes progress is not a loop.

    The other arguments are those of `Metric`.

    Args:
        limit: How many identical calls, or similar steps in a row, make a loop. At least 2.
        similarity: The share of words that a step must have in common with the one before it to
            count as similar.

    Example:
        >>> from calibrate import assert_test
        >>> assert_test(Case(tools_called=["lookup", "refund"]), [AgentLoopDetection()]).outcome
        'passed'
    """

    limit: int = 3
    similarity: float = 0.8

    needs_one_of: ClassVar = ("tools_called", "turns")
    may_read: ClassVar = ()
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.limit >= 2 and 0 < self.similarity <= 1):
            raise InputError(
                "limit is 2 or more, and similarity above 0 and at most 1; "
                f"got {self.limit!r} and {self.similarity!r}."
            )

    async def measure(self, case: Case, ask: Ask) -> Score:
        calls = case.content(["tools_called"]).get("tools_called", [])
        keys = list(map(digest, calls))
        names = {key: call["name"] for key, call in zip(keys, calls, strict=True)}
        replies = [turn.content for turn in case.turns or () if turn.role == "assistant"]
        steps = {
            "repeated": [
                f"{names[key]} was called {times} times alike."
                for key, times in Counter(keys).items()
                if times >= self.limit
            ],
            "stagnation": [
                *self._stagnant([("The replies", None, reply) for reply in replies if reply]),
                *self._stagnant(
                    [
                        (f"Calls to {c['name']}", c.get("output"), str([*c["arguments"].values()]))
                        for c in calls
                    ]
                ),
            ],
            "cycles": [
                f"It went round {' > '.join(names[key] for key in cycle)} twice."
                for cycle in [_cycle(keys)]
                if cycle
            ],
        }
        found = [loop for loops in steps.values() for loop in loops]
        reason = " ".join(found[:3]) or f"No loop in {len(calls)} calls and {len(replies)} replies."
        return Score(float(not found), reason=reason, steps=steps)

    def _stagnant(self, steps: Sequence[tuple[str, Any, str]]) -> Iterator[str]:
        """Steps are (what, outcome, text)."""
        run = 1
        for before, step in pairwise(steps):
            alike = before[:2] == step[:2] and _overlap(before[2], step[2]) >= self.similarity
            run = run + 1 if alike else 1
            if run == self.limit:
                yield f"{step[0]} hardly changed {run} times in a row."


def _overlap(a: str, b: str) -> float:
    """The Jaccard index of two texts' words."""
    first, second = (set(_WORD.findall(text.casefold())) for text in (a, b))
    return len(first & second) / len(first | second) if first or second else float(a == b)


def _cycle(keys: list[str]) -> list[str]:
    """The shortest run of differing calls that is at once made again."""
    for period in range(2, min(_LONGEST_CYCLE, len(keys) // 2) + 1):
        run = 0
        for at in range(period, len(keys)):
            run = run + 1 if keys[at] == keys[at - period] else 0
            if run >= period and len(set(cycle := keys[at + 1 - period : at + 1])) > 1:
                return cycle
    return []
