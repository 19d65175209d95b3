"""Ready-made metrics for an agent's calls, and for its side of a conversation."""

import json
from dataclasses import dataclass
from typing import ClassVar

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.score import Score
from calibrate.metrics.steps import SteppedMetric, share


@dataclass(frozen=True, kw_only=True)
class ArgumentCorrectness(SteppedMetric):
    """Scores the share of `tools_called` whose arguments are right for `input` or `turns`.

    It needs no expected calls, and does not apply if no tool was called.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's task. The key is `arguments`.

    Example:
        >>> arguments = ArgumentCorrectness(model="openai:gpt-6-luna")
        >>> arguments.missing(Case(input="Where is order A-17?"))
        ['tools_called']
    """

    needs: ClassVar = ("tools_called",)
    needs_one_of: ClassVar = ("input", "turns")
    tasks: ClassVar = ("arguments",)

    async def measure(self, case: Case, ask: Ask) -> Score:
        parts = self.parts(case, *self.reads)
        calls = [
            f"Call {at}: {call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}"
            for at, call in enumerate(parts["tools_called"], 1)
        ]
        if not calls:
            return Score.not_applicable("no tool was called")
        return share(await self.judge_each(ask, "arguments", parts, calls), "calls are right")


@dataclass(frozen=True)
class RoleAdherence(SteppedMetric):
    """Scores the share of the assistant's replies, in `turns` or `actual_output`, that keep a role.

    The other arguments are those of `JudgedMetric`.

    Args:
        role: Who the assistant should be, in plain words.
        templates: Your own wording of the model's task. The key is `in_role`.

    Example:
        >>> in_role = RoleAdherence("A patient bank clerk", model="openai:gpt-6-luna")
        >>> in_role.missing(Case(input="Hello"))
        ['turns']
    """

    role: str

    needs_one_of: ClassVar = ("turns", "actual_output")
    may_read: ClassVar = ("input",)
    tasks: ClassVar = ("in_role",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.role, str) or not self.role.strip():
            raise InputError(f"role describes who the assistant should be; got {self.role!r:.60}.")

    async def measure(self, case: Case, ask: Ask) -> Score:
        if not (replies := _replies(case)):
            return Score.not_applicable("the assistant never replies")
        parts = {"role": self.role, **self.parts(case, "input", "turns")}
        return share(await self.judge_each(ask, "in_role", parts, replies), "replies are in role")


@dataclass(frozen=True, kw_only=True)
class KnowledgeRetention(SteppedMetric):
    """Scores the share of the assistant's replies in `turns` that forget nothing the user said.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's task. The key is `remembered`.

    Example:
        >>> retention = KnowledgeRetention(model="openai:gpt-6-luna")
        >>> retention.missing(Case(actual_output="What was your name again?"))
        ['turns']
    """

    needs: ClassVar = ("turns",)
    may_read: ClassVar = ("actual_output",)
    tasks: ClassVar = ("remembered",)

    async def measure(self, case: Case, ask: Ask) -> Score:
        if not (replies := _replies(case)):
            return Score.not_applicable("the assistant never replies")
        verdicts = await self.judge_each(ask, "remembered", self.parts(case, "turns"), replies)
        return share(verdicts, "replies forget nothing")


def _replies(case: Case) -> list[str]:
    """The assistant's turns with their places, then `actual_output` unless it repeats the last."""
    turns = [(turn.role, turn.content) for turn in case.turns or ()]
    if case.actual_output and turns[-1:] != [("assistant", case.actual_output)]:
        turns.append(("assistant", case.actual_output))
    numbered = enumerate(turns, 1)
    return [f"Turn {at}: {text}" for at, (role, text) in numbered if role == "assistant" and text]
