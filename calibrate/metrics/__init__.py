"""Metrics: what to ask about a case, and how to score the answer.

Each loads on first use, so that a judge pays for no other's import.
"""

import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calibrate.metrics.agents import ArgumentCorrectness as ArgumentCorrectness
    from calibrate.metrics.agents import KnowledgeRetention as KnowledgeRetention
    from calibrate.metrics.agents import RoleAdherence as RoleAdherence
    from calibrate.metrics.answers import AnswerRelevancy as AnswerRelevancy
    from calibrate.metrics.answers import Faithfulness as Faithfulness
    from calibrate.metrics.answers import PromptAlignment as PromptAlignment
    from calibrate.metrics.answers import Summarization as Summarization
    from calibrate.metrics.base import JudgedMetric as JudgedMetric
    from calibrate.metrics.base import Metric as Metric
    from calibrate.metrics.deepeval import DeepEvalMetric as DeepEvalMetric
    from calibrate.metrics.entailment import Entailment as Entailment
    from calibrate.metrics.function import FunctionMetric as FunctionMetric
    from calibrate.metrics.function import metric as metric
    from calibrate.metrics.geval import GEval as GEval
    from calibrate.metrics.harms import Bias as Bias
    from calibrate.metrics.harms import Hallucination as Hallucination
    from calibrate.metrics.harms import PIILeakage as PIILeakage
    from calibrate.metrics.harms import Toxicity as Toxicity
    from calibrate.metrics.json_correctness import JsonCorrectness as JsonCorrectness
    from calibrate.metrics.loops import AgentLoopDetection as AgentLoopDetection
    from calibrate.metrics.pairwise import Pairwise as Pairwise
    from calibrate.metrics.panel import Panel as Panel
    from calibrate.metrics.retrieval import ContextualPrecision as ContextualPrecision
    from calibrate.metrics.retrieval import ContextualRecall as ContextualRecall
    from calibrate.metrics.retrieval import ContextualRelevancy as ContextualRelevancy
    from calibrate.metrics.routing import Cascade as Cascade
    from calibrate.metrics.routing import DecisionTree as DecisionTree
    from calibrate.metrics.rubric import Correctness as Correctness
    from calibrate.metrics.rubric import Rubric as Rubric
    from calibrate.metrics.rubric import TaskCompletion as TaskCompletion
    from calibrate.metrics.text import Contains as Contains
    from calibrate.metrics.text import ExactMatch as ExactMatch
    from calibrate.metrics.text import PatternMatch as PatternMatch
    from calibrate.metrics.tools import ToolCorrectness as ToolCorrectness

_EXPORTS = {
    "agents": ["ArgumentCorrectness", "KnowledgeRetention", "RoleAdherence"],
    "answers": ["AnswerRelevancy", "Faithfulness", "PromptAlignment", "Summarization"],
    "base": ["JudgedMetric", "Metric"],
    "deepeval": ["DeepEvalMetric"],
    "entailment": ["Entailment"],
    "function": ["FunctionMetric", "metric"],
    "geval": ["GEval"],
    "harms": ["Bias", "Hallucination", "PIILeakage", "Toxicity"],
    "json_correctness": ["JsonCorrectness"],
    "loops": ["AgentLoopDetection"],
    "pairwise": ["Pairwise"],
    "panel": ["Panel"],
    "retrieval": ["ContextualPrecision", "ContextualRecall", "ContextualRelevancy"],
    "routing": ["Cascade", "DecisionTree"],
    "rubric": ["Correctness", "Rubric", "TaskCompletion"],
    "text": ["Contains", "ExactMatch", "PatternMatch"],
    "tools": ["ToolCorrectness"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


BUILT_IN = {snake_case(name): name for name in __all__ if not name.lower().endswith("metric")}
"""The metrics that calibrate.toml can name, with their classes' names."""


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'calibrate.metrics' has no attribute {name!r}")
    return getattr(import_module(f"calibrate.metrics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
