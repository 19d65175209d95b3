"""A Python function as a metric."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.code import call, code_definition, code_name
from calibrate.core.errors import NoVerdictError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """A function from a case to a score in [0, 1], a bool, a label on `scale`, or a `Score`.

    None means not applicable. The function may be sync or async.
    """

    function: Callable[[Case], Any]
    _: KW_ONLY
    scale: str | Scale | None = None
    pass_label: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or code_name(self.function))
        super().__post_init__()
        if self.scale is not None:
            object.__setattr__(self, "scale", Scale.parse(self.scale, self.pass_label))

    @property
    def labels(self) -> Scale | None:
        return self.scale if isinstance(self.scale, Scale) else None

    def definition(self) -> Definition | None:
        code = code_definition(self.function, getattr(self.function, "version", None))
        scale = {"scale": str(self.scale), "pass_label": self.pass_label} if self.scale else {}
        return code and {"metric": "function", **code, **scale}

    async def measure(self, case: Case, ask: Ask) -> Score:
        result = await call(self.function, case)
        if isinstance(result, Score):
            return result
        if result is None:
            return Score.not_applicable("the function returned None")
        scale = self.labels or Scale.binary()
        if scale.kind == "binary" and not isinstance(result, str):
            return Score(1 - float(result) if scale.inverted else float(result))
        if (value := scale.value(result)) is None:
            raise NoVerdictError("off_scale", f"{result!r:.60} is not on the scale {scale}")
        return Score.on(scale, value)
