"""A faithfulness metric that uses an entailment classifier instead of a prompted model."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import InputError, ProviderError
from calibrate.core.score import Score
from calibrate.metrics.base import JudgedMetric
from calibrate.models import JudgeModel
from calibrate.models.hosted import HostedModel

_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\bal\.)(?<!\bvs\.)\s+(?=[^a-z])|(?<=[。！？])|\n+"
)
_WORD = re.compile(r"\w+")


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

    @property
    def _reads_text(self) -> bool:
        return False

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
