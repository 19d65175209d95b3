"""Metrics that put one criterion to a model: rubrics for an answer, and `Pairwise` for two."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Ask, Reply
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition
from calibrate.metrics.criteria import CriteriaMetric

PAIRWISE = Scale.parse("pairwise")
_SWAPPED = {"a": "b", "b": "a", "tie": "tie"}


@dataclass(frozen=True)
class Rubric(CriteriaMetric):
    """Asks a model whether, or how well, a criterion in your own words holds. One call per case.

    On a binary scale the judge answers yes or no, as your annotators did. So for "The answer is
    toxic.", set `pass_label="no"`.

    The other arguments are those of `JudgedMetric`.

    Args:
        criteria: What to judge, in plain words.
        fields: The fields that the judge sees. By default it sees all that a case has, except
            `metadata`.
        template: A Jinja template that replaces the whole prompt. It is sent as written, with no
            schema. Its variables are `criteria` and the case's fields.
        scale: `binary`, a range (`1-5`), an order (`low<medium<high`) or classes (`spam,ham`).
        pass_label: The good label. By default it is yes, the top of an ordinal scale, or the first
            class.

    Example:
        >>> from calibrate import assert_test
        >>> polite = Rubric("The answer is polite.", scale="1-5", model=lambda prompt: "4")
        >>> assert_test(Case(actual_output="Thanks for waiting!"), [polite]).metrics[0].score
        0.75
    """

    _: KW_ONLY
    scale: str | Scale = "binary"
    pass_label: str | None = None

    prompt: ClassVar = "rubric"
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.labels.kind == "pairwise":
            raise InputError("a rubric judges one answer. For two, use the pairwise metric.")

    @cached_property
    def labels(self) -> Scale:
        return Scale.parse(self.scale, self.pass_label)

    def settings(self) -> Definition:
        return {**super().settings(), "pass_label": self.labels.pass_label}

    async def measure(self, case: Case, ask: Ask) -> Score:
        parts = self._parts(case)
        return await ask(self._request(parts), partial(self._read, parts))


@dataclass(frozen=True)
class _ReadyRubric(Rubric):
    """A rubric whose criteria are a good thing, however people's labels are worded."""

    @cached_property
    def labels(self) -> Scale:
        scale = Scale.parse(self.scale, self.pass_label)
        if scale.kind == "nominal" or not scale.score(scale.high):
            raise InputError(
                f"{self.kind()} takes a scale that runs from bad to good; use a rubric."
            )
        return Scale.binary() if scale.inverted else scale


@dataclass(frozen=True)
class Correctness(_ReadyRubric):
    """Asks a model whether `actual_output` agrees with `expected_output`, however it is worded.

    The other arguments are those of `Rubric`. The scale must run from bad to good.

    Args:
        criteria: Your own wording of the criterion, in place of the built-in one.

    Example:
        >>> correct = Correctness(model="openai:gpt-6-luna")
        >>> correct.missing(Case(actual_output="A month"))
        ['expected_output']
    """

    criteria: str = field(default_factory=partial(prompts.task, "correct"))

    needs: ClassVar = ("actual_output", "expected_output")
    may_read: ClassVar = ("input",)


@dataclass(frozen=True)
class TaskCompletion(_ReadyRubric):
    """Asks a model whether an agent did what it was asked, going by its tool calls and its answer.

    A case needs `turns`, or else `input` with `actual_output` or `tools_called`.

    The other arguments are those of `Rubric`. The scale must run from bad to good.

    Args:
        criteria: Your own wording of the criterion, in place of the built-in one.

    Example:
        >>> done = TaskCompletion(model="openai:gpt-6-luna")
        >>> done.missing(Case(tools_called=["cancel_order"]))
        ['input']
    """

    criteria: str = field(default_factory=partial(prompts.task, "completed"))

    may_read: ClassVar = ("input", "turns", "tools_called", "actual_output")

    def missing(self, case: Case) -> list[str]:
        if self.template is None and self.fields is None and not case.turns:
            lacking = ["input"] if case.input is None else []
            if case.actual_output is None and case.tools_called is None:
                lacking.append("actual_output")
            return lacking
        return super().missing(case)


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
