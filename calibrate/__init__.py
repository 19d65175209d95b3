"""Find out whether an LLM judge can be trusted.

Names load on first use, so importing the package costs nothing and has no side effect.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from calibrate.api.agree import agree as agree
    from calibrate.api.align import align as align
    from calibrate.api.align import align_async as align_async
    from calibrate.api.assertions import assert_test as assert_test
    from calibrate.api.assertions import assert_test_async as assert_test_async
    from calibrate.api.compare import compare as compare
    from calibrate.api.dataset_add import add_cases as add_cases
    from calibrate.api.dataset_diff import diff_dataset as diff_dataset
    from calibrate.api.dataset_lint import lint_dataset as lint_dataset
    from calibrate.api.dataset_synthesize import synthesize as synthesize
    from calibrate.api.dataset_synthesize import synthesize_async as synthesize_async
    from calibrate.api.estimate import estimate as estimate
    from calibrate.api.evaluate import evaluate as evaluate
    from calibrate.api.evaluate import evaluate_async as evaluate_async
    from calibrate.api.evaluating import evaluating as evaluating
    from calibrate.api.gate import gate as gate
    from calibrate.api.gate import gate_async as gate_async
    from calibrate.api.history import History as History
    from calibrate.api.judges import load_judge as load_judge
    from calibrate.api.probe import probe as probe
    from calibrate.api.probe import probe_async as probe_async
    from calibrate.api.run import calibrate_judge as calibrate_judge
    from calibrate.api.run import calibrate_judge_async as calibrate_judge_async
    from calibrate.api.sample import sample as sample
    from calibrate.api.tune import tune as tune
    from calibrate.calibration.alt_test import alt_test as alt_test
    from calibrate.calibration.gate import Gate as Gate
    from calibrate.calibration.result import Calibration as Calibration
    from calibrate.core.ask import Ask as Ask
    from calibrate.core.ask import Reply as Reply
    from calibrate.core.ask import Request as Request
    from calibrate.core.case import Case as Case
    from calibrate.core.case import ToolCall as ToolCall
    from calibrate.core.case import Turn as Turn
    from calibrate.core.errors import CalibrateError as CalibrateError
    from calibrate.core.errors import InputError as InputError
    from calibrate.core.errors import NoVerdictError as NoVerdictError
    from calibrate.core.errors import ProviderError as ProviderError
    from calibrate.core.errors import TransientError as TransientError
    from calibrate.core.ratings import Ratings as Ratings
    from calibrate.core.scale import Scale as Scale
    from calibrate.core.score import Score as Score
    from calibrate.data.dataset import Dataset as Dataset
    from calibrate.evaluation.configs import AsyncConfig as AsyncConfig
    from calibrate.evaluation.configs import CacheConfig as CacheConfig
    from calibrate.evaluation.configs import DisplayConfig as DisplayConfig
    from calibrate.evaluation.configs import ErrorConfig as ErrorConfig
    from calibrate.evaluation.result import Evaluation as Evaluation
    from calibrate.metrics.base import JudgedMetric as JudgedMetric
    from calibrate.metrics.base import Metric as Metric
    from calibrate.metrics.function import metric as metric
    from calibrate.metrics.geval import GEval as GEval
    from calibrate.metrics.pairwise import Pairwise as Pairwise
    from calibrate.metrics.rubric import Rubric as Rubric
    from calibrate.models.base import JudgeModel as JudgeModel
    from calibrate.pytest_plugin.units import llm_unit as llm_unit
    from calibrate.pytest_plugin.units import parametrize as parametrize
    from calibrate.tracing.observe import observe as observe
    from calibrate.tracing.observe import update_span as update_span

_EXPORTS = {
    "api.agree": ["agree"],
    "api.align": ["align", "align_async"],
    "api.assertions": ["assert_test", "assert_test_async"],
    "api.compare": ["compare"],
    "api.dataset_add": ["add_cases"],
    "api.dataset_diff": ["diff_dataset"],
    "api.dataset_lint": ["lint_dataset"],
    "api.dataset_synthesize": ["synthesize", "synthesize_async"],
    "api.estimate": ["estimate"],
    "api.evaluate": ["evaluate", "evaluate_async"],
    "api.evaluating": ["evaluating"],
    "api.gate": ["gate", "gate_async"],
    "api.history": ["History"],
    "api.judges": ["load_judge"],
    "api.probe": ["probe", "probe_async"],
    "api.run": ["calibrate_judge", "calibrate_judge_async"],
    "api.sample": ["sample"],
    "api.tune": ["tune"],
    "calibration.alt_test": ["alt_test"],
    "calibration.gate": ["Gate"],
    "calibration.result": ["Calibration"],
    "core.ask": ["Ask", "Reply", "Request"],
    "core.case": ["Case", "ToolCall", "Turn"],
    "core.errors": [
        "CalibrateError",
        "InputError",
        "NoVerdictError",
        "ProviderError",
        "TransientError",
    ],
    "core.ratings": ["Ratings"],
    "core.scale": ["Scale"],
    "core.score": ["Score"],
    "data.dataset": ["Dataset"],
    "evaluation.configs": ["AsyncConfig", "CacheConfig", "DisplayConfig", "ErrorConfig"],
    "evaluation.result": ["Evaluation"],
    "metrics.base": ["JudgedMetric", "Metric"],
    "metrics.function": ["metric"],
    "metrics.geval": ["GEval"],
    "metrics.pairwise": ["Pairwise"],
    "metrics.rubric": ["Rubric"],
    "models.base": ["JudgeModel"],
    "pytest_plugin.units": ["llm_unit", "parametrize"],
    "tracing.observe": ["observe", "update_span"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
# Leaves out what imports pytest, so that `from calibrate import *` works without it.
__all__ = [name for name, module in _HOMES.items() if not module.startswith("pytest_plugin")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'calibrate' has no attribute {name!r}")
    return getattr(import_module(f"calibrate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
