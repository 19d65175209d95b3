"""Find out whether an LLM judge can be trusted.

Names load on first use, so importing the package costs nothing and has no side effect.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from calibrate.api.agree import agree as agree
    from calibrate.api.compare import compare as compare
    from calibrate.api.gate import gate as gate
    from calibrate.api.gate import gate_async as gate_async
    from calibrate.api.judges import load_judge as load_judge
    from calibrate.api.run import calibrate_judge as calibrate_judge
    from calibrate.api.run import calibrate_judge_async as calibrate_judge_async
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
    from calibrate.metrics.base import JudgedMetric as JudgedMetric
    from calibrate.metrics.base import Metric as Metric
    from calibrate.metrics.function import metric as metric
    from calibrate.metrics.rubric import Rubric as Rubric
    from calibrate.models.base import JudgeModel as JudgeModel

_EXPORTS = {
    "api.agree": ["agree"],
    "api.compare": ["compare"],
    "api.gate": ["gate", "gate_async"],
    "api.judges": ["load_judge"],
    "api.run": ["calibrate_judge", "calibrate_judge_async"],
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
    "metrics.base": ["JudgedMetric", "Metric"],
    "metrics.function": ["metric"],
    "metrics.rubric": ["Rubric"],
    "models.base": ["JudgeModel"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'calibrate' has no attribute {name!r}")
    return getattr(import_module(f"calibrate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
