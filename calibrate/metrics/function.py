"""A Python function as a metric."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any, SupportsFloat, overload

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.code import call, code_definition, code_name
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric, one_of, texts

Function = Callable[[Case], Any]
MetricLike = Metric | Function
"""A metric, or a function from a case to a score."""


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """A Python function as a metric. The `metric` decorator makes one.

    The function, sync or async, takes a case. It returns a score from 0 to 1, a bool or a label
    on `scale`, alone or paired with a reason; a `Score`; or None where the metric does not apply.
    To judge several criteria at once, it returns a dict of those by criterion.

    Args:
        function: The function.
        scale: The scale of the labels that it returns, such as `"1-5"`. By default, binary.
        pass_label: The good label, where that is not yes, true or the top of the scale.
        needs: The fields that a case must have.
        version: With one, accepted scores are reused until it or the function's source changes.

    Example:
        >>> FunctionMetric(lambda case: {"brief": True, "polite": 0.8}, name="style").name
        'style'
    """

    function: Function
    _: KW_ONLY
    scale: str | Scale | None = None
    pass_label: str | None = None
    needs: tuple[str, ...] = ()  # type: ignore[misc]
    version: str | None = None  # type: ignore[misc]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"a metric is made from a function; got {self.function!r:.60}.")
        object.__setattr__(self, "name", self.name or code_name(self.function))
        object.__setattr__(self, "needs", texts("needs", self.needs) if self.needs else ())
        super().__post_init__()
        for field in self.needs:
            one_of("field", field, self.may_read)
        _ = self._scale

    def __call__(self, case: Case) -> Any:
        return self.function(case)

    @cached_property
    def labels(self) -> Scale | None:
        return None if self.scale is None else Scale.parse(self.scale, self.pass_label)

    @cached_property
    def _scale(self) -> Scale:
        return self.labels or Scale.binary(self.pass_label)

    def definition(self) -> Definition | None:
        version = getattr(self.function, "version", None) if self.version is None else self.version
        code = code_definition(self.function, version)
        scale = {"scale": str(self._scale), "pass_label": self._scale.pass_label}
        return code and {"metric": "function", **code, **scale}

    async def measure(self, case: Case, ask: Ask) -> Score:
        return as_score(await call(self.function, case), self._scale)


@overload
def metric(function: Function, /, **settings: Any) -> FunctionMetric: ...
@overload
def metric(**settings: Any) -> Callable[[Function], FunctionMetric]: ...
def metric(function: Function | None = None, /, **settings: Any) -> Any:
    """Make a function, sync or async, into a metric. Use it as a decorator.

    Args:
        function: A function of a case. See `FunctionMetric` for what it may return.
        **settings: Those of `FunctionMetric` and `Metric`, such as `version` and `threshold`.

    Example:
        >>> @metric(needs=["actual_output"], version="1")
        ... def brief(case):
        ...     return len(case.actual_output) < 200
        >>> brief.name, brief(Case(actual_output="30 days"))
        ('brief', True)
    """
    if function is None:
        return partial(FunctionMetric, **settings)
    return FunctionMetric(function, **settings)


def as_metric(given: object, **settings: Any) -> Metric:
    """A metric as it is, or a function of a case as a metric with these settings."""
    if isinstance(given, Metric):
        return given
    if isinstance(given, type):
        raise InputError(f"{given.__name__} is a class. Make one: {given.__name__}(...)")
    if not callable(given):
        raise InputError(f"expected a metric or a function of a case; got {given!r:.60}.")
    return FunctionMetric(given, **settings)


def as_score(result: Any, scale: Scale) -> Score:
    """What the user's code returned, as a score."""
    match result:
        case Score():
            return result
        case Mapping() if result:
            return Score(None, criteria={str(k): _one(v, scale) for k, v in result.items()})
        case None:
            return Score.not_applicable("the function returned None")
        case (verdict, str(reason)):
            return replace(as_score(verdict, scale), reason=reason)
        case SupportsFloat() if scale.kind == "binary" and not isinstance(result, str):
            score = Score(float(result))
            return Score(1 - float(result)) if scale.inverted else score
    if (value := scale.value(result)) is None:
        raise NoVerdictError("off_scale", f"{result!r:.60} is not on the scale {scale}")
    return Score.on(scale, value)


def _one(result: Any, scale: Scale) -> Score:
    """The score on one criterion of several. A bad verdict is an error for that criterion alone."""
    try:
        score = as_score(result, scale)
    except NoVerdictError as error:
        return Score.failed(error.kind, str(error))
    return Score.failed("off_scale", "a criterion has one verdict") if score.criteria else score
