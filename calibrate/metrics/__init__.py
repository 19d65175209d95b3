"""Metrics: what to ask about a case, and how to score the answer."""

from calibrate.metrics.base import JudgedMetric, Metric
from calibrate.metrics.entailment import Entailment
from calibrate.metrics.function import FunctionMetric
from calibrate.metrics.rubric import Rubric

BUILT_IN: dict[str, type[Metric]] = {metric.kind(): metric for metric in (Entailment, Rubric)}
"""The metrics that calibrate.toml can name."""

__all__ = ["Entailment", "FunctionMetric", "JudgedMetric", "Metric", "Rubric"]
