from .agents import (
    ArgumentCorrectness as ArgumentCorrectness,
    KnowledgeRetention as KnowledgeRetention,
    RoleAdherence as RoleAdherence,
)
from .answers import (
    AnswerRelevancy as AnswerRelevancy,
    ContextualPrecision as ContextualPrecision,
    ContextualRecall as ContextualRecall,
    ContextualRelevancy as ContextualRelevancy,
    Faithfulness as Faithfulness,
    PromptAlignment as PromptAlignment,
    Summarization as Summarization,
)
from .base import JudgedMetric as JudgedMetric, Metric as Metric
from .deepeval import DeepEvalMetric as DeepEvalMetric
from .entailment import Entailment as Entailment
from .function import FunctionMetric as FunctionMetric, metric as metric
from .geval import GEval as GEval
from .harms import (
    Bias as Bias,
    Hallucination as Hallucination,
    PIILeakage as PIILeakage,
    Toxicity as Toxicity,
)
from .pairwise import Pairwise as Pairwise
from .panel import Panel as Panel
from .routing import Cascade as Cascade, DecisionTree as DecisionTree
from .rubric import Correctness as Correctness, Rubric as Rubric, TaskCompletion as TaskCompletion
from .text import (
    Contains as Contains,
    ExactMatch as ExactMatch,
    JsonCorrectness as JsonCorrectness,
    PatternMatch as PatternMatch,
)
from .tools import AgentLoopDetection as AgentLoopDetection, ToolCorrectness as ToolCorrectness

BUILT_IN: dict[str, str]
