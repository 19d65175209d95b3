"""Metrics: what to ask about a case, and how to score the answer."""

from calibrate.metrics.base import JudgedMetric, Metric
from calibrate.metrics.entailment import Entailment
from calibrate.metrics.function import FunctionMetric, metric
from calibrate.metrics.json_correctness import JsonCorrectness
from calibrate.metrics.loops import AgentLoopDetection
from calibrate.metrics.rubric import Rubric
from calibrate.metrics.text import Contains, ExactMatch, PatternMatch
from calibrate.metrics.tools import ToolCorrectness

BUILT_IN: dict[str, type[Metric]] = {
    kind.kind(): kind
    for kind in (
        AgentLoopDetection,
        Contains,
        Entailment,
        ExactMatch,
        JsonCorrectness,
        PatternMatch,
        Rubric,
        ToolCorrectness,
    )
}
"""The metrics that calibrate.toml can name."""

__all__ = [
    "AgentLoopDetection",
    "Contains",
    "Entailment",
    "ExactMatch",
    "FunctionMetric",
    "JsonCorrectness",
    "JudgedMetric",
    "Metric",
    "PatternMatch",
    "Rubric",
    "ToolCorrectness",
    "metric",
]
