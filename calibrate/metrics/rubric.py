"""The rubric: one criterion in plain words, one call a verdict."""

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
    """Asks a model how well `criteria` holds, on a binary, nominal or ordinal scale.

    The judge sees every content field that a case has, or only `fields`; never its metadata.
    On a binary scale it answers yes or no, as your annotators did, so for "The answer is toxic."
    set `pass_label="no"`. Your own Jinja `template` is sent as written, with no schema, and
    takes the case's fields and `criteria`.

    >>> Rubric("The answer is polite.", model="openai:gpt-6-luna", scale="1-5").labels.high
    5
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
    """Whether the answer agrees with the expected output in substance, however it is worded."""

    criteria: str = field(default_factory=partial(prompts.task, "correct"))

    needs: ClassVar = ("actual_output", "expected_output")
    may_read: ClassVar = ("input",)


@dataclass(frozen=True)
class TaskCompletion(_ReadyRubric):
    """Whether an agent did what it was asked, going by its calls and not by its word alone."""

    criteria: str = field(default_factory=partial(prompts.task, "completed"))

    may_read: ClassVar = ("input", "turns", "tools_called", "actual_output")

    def missing(self, case: Case) -> list[str]:
        if self.template is None and self.fields is None and not case.turns:
            lacking = ["input"] if case.input is None else []
            if case.actual_output is None and case.tools_called is None:
                lacking.append("actual_output")
            return lacking
        return super().missing(case)
