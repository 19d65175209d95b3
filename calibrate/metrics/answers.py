"""Built-in metrics for an answer's relevance, faithfulness, coverage and instructions followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.score import Score
from calibrate.metrics.base import texts
from calibrate.metrics.steps import SteppedMetric, Verdict, share


@dataclass(frozen=True, kw_only=True)
class AnswerRelevancy(SteppedMetric):
    """Scores the share of the statements in `actual_output` that address `input`.

    It does not apply to an answer that makes no statement.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's tasks. The keys are `statements` and `relevant`.

    Example:
        >>> relevancy = AnswerRelevancy(model="openai:gpt-6-luna", threshold=0.8)
        >>> relevancy.missing(Case(actual_output="30 days"))
        ['input']
    """

    needs: ClassVar = ("input", "actual_output")
    tasks: ClassVar = ("statements", "relevant")

    async def measure(self, case: Case, ask: Ask) -> Score:
        statements = await self.list_items(ask, "statements", "actual_output", case)
        if not statements:
            return Score.not_applicable("the answer makes no statement")
        verdicts = await self.judge_each(ask, "relevant", self.parts(case, "input"), statements)
        return share(verdicts, "statements address the input")


@dataclass(frozen=True, kw_only=True)
class Faithfulness(SteppedMetric):
    """Scores the share of the claims in `actual_output` that the context supports.

    The context is `retrieval_context` and `context` together. A claim that it does not mention is
    unsupported. The metric does not apply to an answer that makes no claim.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's tasks. The keys are `claims` and `supported`.

    Example:
        >>> faithfulness = Faithfulness(model="openai:gpt-6-luna", threshold=1)
        >>> faithfulness.missing(Case(actual_output="30 days"))
        ['retrieval_context']
    """

    needs: ClassVar = ("actual_output",)
    needs_one_of: ClassVar = ("retrieval_context", "context")
    may_read: ClassVar = ("input",)
    tasks: ClassVar = ("claims", "supported")

    async def measure(self, case: Case, ask: Ask) -> Score:
        claims = await self.list_items(ask, "claims", "actual_output", case, "input")
        if not claims:
            return Score.not_applicable("the answer makes no claim")
        passages = [*(case.retrieval_context or ()), *(case.context or ())]
        return share(await supported(self, ask, claims, passages), "claims are supported")


@dataclass(frozen=True, kw_only=True)
class Summarization(SteppedMetric):
    """Scores the summary in `actual_output` against the text in `input`.

    The score is the lower of two shares: the summary's claims that the text supports, and the
    text's key points that the summary covers.

    The other arguments are those of `JudgedMetric`.

    Args:
        points: What a summary must cover. By default the model lists each text's key points.
        templates: Your own wording of the model's tasks. The keys are `claims`, `supported`,
            `points` and `covered`.

    Example:
        >>> summary = Summarization(points=["The deadline"], model="openai:gpt-6-luna")
        >>> summary.missing(Case(input="Refunds are open for 30 days from delivery."))
        ['actual_output']
    """

    points: Sequence[str] | None = None

    needs: ClassVar = ("input", "actual_output")
    tasks: ClassVar = ("claims", "supported", "points", "covered")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points is not None:
            object.__setattr__(self, "points", texts("points", self.points))

    async def measure(self, case: Case, ask: Ask) -> Score:
        points = self.points or await self.list_items(ask, "points", "input", case)
        if not points:
            return Score.not_applicable("the text has no key point to summarise")
        claims = await self.list_items(ask, "claims", "actual_output", case)
        if not claims:
            return Score(0.0, reason="The summary makes no claim, so it covers nothing.")
        support = await supported(self, ask, claims, [case.input or ""])
        covered = await self.judge_each(ask, "covered", self.parts(case, "actual_output"), points)
        shares = share(support, "claims are supported"), share(covered, "key points are covered")
        return Score(
            min(score.value or 0.0 for score in shares),
            reason=" ".join(score.reason for score in shares),
            steps={"claims": support, "points": covered},
        )


@dataclass(frozen=True)
class PromptAlignment(SteppedMetric):
    """Scores the share of your instructions that `actual_output` follows.

    The other arguments are those of `JudgedMetric`.

    Args:
        instructions: The instructions, each of which is judged separately.
        templates: Your own wording of the model's task. The key is `followed`.

    Example:
        >>> aligned = PromptAlignment(["Answer in English."], model="openai:gpt-6-luna")
        >>> aligned.missing(Case(input="Refund window?"))
        ['actual_output']
    """

    instructions: Sequence[str]

    needs: ClassVar = ("actual_output",)
    may_read: ClassVar = ("input",)
    tasks: ClassVar = ("followed",)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "instructions", texts("instructions", self.instructions))

    async def measure(self, case: Case, ask: Ask) -> Score:
        parts = self.parts(case, *self.reads)
        verdicts = await self.judge_each(ask, "followed", parts, self.instructions)
        return share(verdicts, "instructions are followed")


async def supported(
    metric: SteppedMetric, ask: Ask, claims: list[str], passages: list[str]
) -> list[Verdict]:
    if not any(map(str.strip, passages)):
        return [Verdict(item=claim, holds=False, reason="There is no context.") for claim in claims]
    return await metric.judge_each(ask, "supported", {"context": passages}, claims)
