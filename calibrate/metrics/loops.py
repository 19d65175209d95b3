"""A metric that detects an agent stuck in a loop."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.core.score import Score
from calibrate.metrics.base import Metric

_LONGEST_CYCLE = 20
_WORD = re.compile(r"\w+")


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
