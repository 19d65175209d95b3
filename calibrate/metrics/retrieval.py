"""Ready-made metrics for a retriever. One that finds nothing scores 0."""

from dataclasses import dataclass, replace
from typing import ClassVar

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.score import Score
from calibrate.metrics.answers import supported
from calibrate.metrics.steps import SteppedMetric, share

_NOTHING = Score(0.0, reason="Nothing was retrieved.")


@dataclass(frozen=True, kw_only=True)
class ContextualPrecision(SteppedMetric):
    """Scores whether the useful passages come first in `retrieval_context`, as average precision.

    A model decides which passages help to get from `input` to `expected_output`. The score is the
    mean of the precision at the rank of each useful passage, or 0 if there is none.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's task. The key is `useful`.

    Example:
        >>> precision = ContextualPrecision(model="openai:gpt-6-luna")
        >>> precision.missing(Case(input="Refund window?"))
        ['expected_output', 'retrieval_context']
    """

    needs: ClassVar = ("input", "expected_output", "retrieval_context")
    tasks: ClassVar = ("useful",)

    async def measure(self, case: Case, ask: Ask) -> Score:
        if not case.retrieval_context:
            return _NOTHING
        parts = self.parts(case, "input", "expected_output")
        verdicts = await self.judge_each(ask, "useful", parts, case.retrieval_context)
        ranks = [rank for rank, verdict in enumerate(verdicts, 1) if verdict["holds"]]
        precisions = [found / rank for found, rank in enumerate(ranks, 1)]
        where = f", ranked {', '.join(map(str, ranks))}" if ranks else ""
        score = share(verdicts, f"passages are useful{where}")
        return replace(score, value=sum(precisions) / len(ranks) if ranks else 0.0)


@dataclass(frozen=True, kw_only=True)
class ContextualRecall(SteppedMetric):
    """Scores the share of the claims in `expected_output` that `retrieval_context` supports.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's tasks. The keys are `claims` and `supported`.

    Example:
        >>> recall = ContextualRecall(model="openai:gpt-6-luna")
        >>> recall.missing(Case(retrieval_context=["Refunds are open for 30 days."]))
        ['expected_output']
    """

    needs: ClassVar = ("expected_output", "retrieval_context")
    may_read: ClassVar = ("input",)
    tasks: ClassVar = ("claims", "supported")

    async def measure(self, case: Case, ask: Ask) -> Score:
        claims = await self.list_items(ask, "claims", "expected_output", case, "input")
        if not claims:
            return Score.not_applicable("the expected output makes no claim")
        verdicts = await supported(self, ask, claims, case.retrieval_context or [])
        return share(verdicts, "expected claims were retrieved")


@dataclass(frozen=True, kw_only=True)
class ContextualRelevancy(SteppedMetric):
    """Scores the share of the passages in `retrieval_context` that are relevant to `input`.

    If nothing was retrieved, the score is 0.

    The other arguments are those of `JudgedMetric`.

    Args:
        templates: Your own wording of the model's task. The key is `on_topic`.

    Example:
        >>> relevancy = ContextualRelevancy(model="openai:gpt-6-luna")
        >>> relevancy.missing(Case(input="Refund window?"))
        ['retrieval_context']
    """

    needs: ClassVar = ("input", "retrieval_context")
    tasks: ClassVar = ("on_topic",)

    async def measure(self, case: Case, ask: Ask) -> Score:
        if not case.retrieval_context:
            return _NOTHING
        parts = self.parts(case, "input")
        verdicts = await self.judge_each(ask, "on_topic", parts, case.retrieval_context)
        return share(verdicts, "passages bear on the input")
