from .calibration.agree import agree as agree
from .calibration.compare import (
    Comparison as Comparison,
    Comparisons as Comparisons,
    compare as compare,
)
from .calibration.result import (
    Calibration as Calibration,
    Calibrations as Calibrations,
    Reliability as Reliability,
)
from .calibration.run import (
    calibrate_judge as calibrate_judge,
    calibrate_judge_async as calibrate_judge_async,
)
from .core.ask import Ask as Ask, Reply as Reply, Request as Request
from .core.case import Case as Case, ToolCall as ToolCall, Turn as Turn
from .core.errors import (
    CalibrateError as CalibrateError,
    InputError as InputError,
    NoVerdictError as NoVerdictError,
    ProviderError as ProviderError,
    TransientError as TransientError,
)
from .core.inputs import (
    CasesLike as CasesLike,
    ColumnNames as ColumnNames,
    RatingsLike as RatingsLike,
)
from .core.ratings import Ratings as Ratings
from .core.scale import Scale as Scale
from .core.score import Score as Score
from .core.verdict import Note as Note, Verdict as Verdict
from .data.dataset import Dataset as Dataset
from .datasets.add import Added as Added, add_cases as add_cases
from .datasets.diff import DatasetDiff as DatasetDiff, diff_dataset as diff_dataset
from .datasets.lint import Lint as Lint, lint_dataset as lint_dataset
from .datasets.synthesize import synthesize as synthesize, synthesize_async as synthesize_async
from .diagnostics.alt_test import AltTest as AltTest, alt_test as alt_test
from .diagnostics.probe import probe as probe, probe_async as probe_async
from .diagnostics.result import Diagnoses as Diagnoses, Diagnosis as Diagnosis
from .evaluation.assertions import (
    assert_test as assert_test,
    assert_test_async as assert_test_async,
)
from .evaluation.case_result import CaseResult as CaseResult, MetricResult as MetricResult
from .evaluation.configs import (
    AsyncConfig as AsyncConfig,
    CacheConfig as CacheConfig,
    DisplayConfig as DisplayConfig,
    ErrorConfig as ErrorConfig,
)
from .evaluation.diff import RunDiff as RunDiff
from .evaluation.evaluate import evaluate as evaluate, evaluate_async as evaluate_async
from .evaluation.evaluating import evaluating as evaluating
from .evaluation.history import History as History
from .evaluation.result import Evaluation as Evaluation
from .gating.accept import accept as accept, accept_async as accept_async
from .gating.gate import gate as gate, gate_async as gate_async
from .gating.result import Acceptance as Acceptance, Gate as Gate, Gates as Gates
from .metrics.base import JudgedMetric as JudgedMetric, Metric as Metric
from .metrics.function import MetricLike as MetricLike, metric as metric
from .metrics.geval import GEval as GEval
from .metrics.pairwise import Pairwise as Pairwise
from .metrics.rubric import Rubric as Rubric
from .models.base import JudgeModel as JudgeModel
from .project.judges import load_judge as load_judge
from .pytest_plugin.units import llm_unit as llm_unit, parametrize as parametrize
from .sampling.estimate import estimate as estimate
from .sampling.pass_rate import PassRate as PassRate
from .sampling.queue import Queue as Queue
from .sampling.sample import sample as sample
from .stats.interval import Estimate as Estimate
from .tracing.observe import observe as observe, update_span as update_span
from .tuning.align import align as align, align_async as align_async
from .tuning.alignment import Alignment as Alignment
from .tuning.result import Tuning as Tuning, Tunings as Tunings
from .tuning.tune import tune as tune

__version__: str
