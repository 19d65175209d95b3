"""The rubric metric, which judges one criterion in one call, and two built-in rubrics."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition
from calibrate.metrics.criteria import CriteriaMetric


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
        verdict: With a `template`, the JMESPath of the verdict in the reply's JSON.
        includes: The text of each file that the template includes. By default they are read.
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

    may_read: ClassVar = ("input", "images", "turns", "tools_called", "actual_output")

    def missing(self, case: Case) -> list[str]:
        if self.template is None and self.fields is None and not case.turns:
            lacking = ["input"] if case.input is None else []
            if case.actual_output is None and case.tools_called is None:
                lacking.append("actual_output")
            return lacking
        return super().missing(case)
