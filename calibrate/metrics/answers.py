"""Built-in metrics for an answer, and for the passages that were retrieved for it."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import InputError, ProviderError
from calibrate.core.score import Score
from calibrate.metrics.base import JudgedMetric, texts
from calibrate.metrics.steps import SteppedMetric, Verdict, share
from calibrate.models import JudgeModel
from calibrate.models.hosted import HostedModel

_NOTHING = Score(0.0, reason="Nothing was retrieved.")
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\bal\.)(?<!\bvs\.)\s+(?=[^a-z])|(?<=[。！？])|\n+"
)
_WORD = re.compile(r"\w+")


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


@dataclass(frozen=True, kw_only=True)
class Entailment(JudgedMetric):
    """Scores the probability that the context entails the answer's least supported sentence.

    The model must be a natural language inference classifier, and the context is
    `retrieval_context` and `context` together. The metric was measured on English only. It may
    reject a sentence that claims nothing, such as an apology or a command.

    The other arguments are those of `JudgedMetric`.

    Args:
        evidence: How many sentences of the context each sentence is tested against. Those that
            share the most IDF-weighted words with it are used.

    Example:
        >>> entailed = Entailment(model="local:MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli")
        >>> entailed.missing(Case(actual_output="30 days"))
        ['retrieval_context']
    """

    evidence: int = 4

    needs: ClassVar = ("actual_output",)
    needs_one_of: ClassVar = ("retrieval_context", "context")
    may_read: ClassVar = ()
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.evidence < 1:
            raise InputError(f"evidence is a number of sentences, 1 or more; got {self.evidence}.")

    @classmethod
    def takes(cls, model: JudgeModel) -> bool:
        return not isinstance(model, HostedModel)

    async def measure(self, case: Case, ask: Ask) -> Score:
        claims = sentences(case.actual_output or "")
        context = sentences("\n".join([*(case.retrieval_context or ()), *(case.context or ())]))
        if not claims:
            return Score.not_applicable("the answer is empty")
        if not context:
            return Score(0.0, reason="There is no context to support the answer.")
        chances = {}
        for claim in claims:
            premise = " ".join(closest(claim, context, self.evidence))
            chances[claim] = await ask(Request(premise, hypothesis=claim), _entailment)
        weakest = min(chances, key=chances.__getitem__)
        reason = f'The least supported sentence, at {chances[weakest]:.0%}: "{weakest}"'
        return Score(chances[weakest], reason=reason, steps={"sentences": chances})


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _BREAK.split(text) if _WORD.search(part)]


def closest(claim: str, context: list[str], count: int) -> list[str]:
    """The sentences that share the most rare words with `claim`, in their original order."""
    wanted = set(_WORD.findall(claim.casefold()))
    shared = [wanted.intersection(_WORD.findall(sentence.casefold())) for sentence in context]
    spread = Counter(word for words in shared for word in words)
    overlap = [math.fsum(math.log(1 + len(context) / spread[w]) for w in words) for words in shared]
    best = sorted(range(len(context)), key=lambda i: -overlap[i])[:count]
    return [context[i] for i in sorted(best)]


def _entailment(reply: Reply) -> float:
    try:
        return float(json.loads(reply.text)["entailment"])
    except (ValueError, LookupError, TypeError):
        raise ProviderError(
            "the entailment metric needs a classifier with an `entailment` class; "
            f"this model answered {reply.text[:80]!r}."
        ) from None
