"""A Python function as a metric."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, SupportsFloat, overload

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.code import call, code_definition, code_name
from calibrate.core.errors import InputError, NoVerdictError, listing
from calibrate.core.paths import finder
from calibrate.core.redaction import redact
from calibrate.core.scale import Scale, canonical, number
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric, one_of, plain, texts
from calibrate.metrics.criterion import Criterion, Verdicts, read_verdicts, settle_criteria

Function = Callable[[Case], Any]
MetricLike = Metric | Function
"""A metric, or a function from a case to a score."""


_ANSWER_KEYS = {"verdict", "verdicts", "reason", "error", "cost_usd"}


@dataclass(frozen=True, kw_only=True)
class CodeMetric(Metric):
    """The base class of `FunctionMetric` and `Command`, which describe its fields."""

    scale: str | Scale | None = None
    pass_label: str | None = None
    verdicts: Verdicts | None = None
    needs: tuple[str, ...] = ()  # type: ignore[misc]
    version: str | None = None  # type: ignore[misc]

    def __post_init__(self) -> None:
        object.__setattr__(self, "needs", texts("needs", self.needs) if self.needs else ())
        settle_criteria(self)
        super().__post_init__()
        for field in self.needs:
            one_of("field", field, self.may_read)
        if any(one.pattern for one in self._criteria.values()):
            raise InputError("a pattern finds a verdict in a model's reply; code returns its own.")
        _ = self._scale

    @cached_property
    def _criteria(self) -> dict[str, Criterion]:
        given = self.verdicts
        return {} if given is None else read_verdicts(given, self.scale, self.pass_label)

    @cached_property
    def labels(self) -> Scale | None:
        if len(self._criteria) == 1:
            return next(iter(self._criteria.values())).labels
        return None if self.scale is None else Scale.parse(self.scale, self.pass_label)

    @cached_property
    def _scale(self) -> Scale:
        return self.labels or Scale.binary(self.pass_label)

    @property
    def _reading(self) -> Definition:
        found: Definition = {"scale": str(self._scale), "pass_label": self._scale.pass_label}
        return found | {"verdicts": plain(self._criteria)} if self._criteria else found

    def _from_answer(self, answer: Mapping[str, Any]) -> Score:
        """The score for a dict with a `verdict`, `verdicts` or an `error`."""
        try:
            if answer.get("error") is not None:
                raise NoVerdictError("exception", str(answer["error"]))
            given = answer.get("verdicts") or answer.get("verdict")
            score = self._score(given, answer.get("reason") or "")
        except NoVerdictError as error:
            score = Score.failed(error.kind, str(error))
        cost = answer.get("cost_usd")
        return replace(score, cost_usd=cost if (usd := number(str(cost))) is None else usd)

    def _score(self, result: Any, reason: Any = "") -> Score:
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Mapping):
            result, reason = result
        if not (isinstance(result, Mapping) and result):
            return as_score((result, str(reason)) if reason else result, self._scale)
        scales = {name: one.labels for name, one in self._criteria.items()}
        given = {name: self._given(result, name) for name in scales} or result
        scores = {}
        for name, verdict in given.items():
            why = reason.get(name, "") if isinstance(reason, Mapping) else reason
            score = _one(verdict, scales.get(name, self._scale))
            scores[str(name)] = replace(score, reason=score.reason or str(why))
        return next(iter(scores.values())) if len(scales) == 1 else Score(None, criteria=scores)

    def _given(self, result: Mapping[Any, Any], name: str) -> Any:
        if (path := self._criteria[name].path) and (found := finder(path)(result)) is not None:
            return found
        named = (verdict for key, verdict in result.items() if canonical(key) == canonical(name))
        said = f"The judge gave verdicts on {listing(result)}, and none on {name!r}."
        return next(named, Score.failed("missing_criterion", said))


@dataclass(frozen=True)
class FunctionMetric(CodeMetric):
    """A Python function as a metric. The `metric` decorator makes one.

    The function, sync or async, takes a case. It returns a score from 0 to 1, a bool or a label
    on `scale`, alone or paired with a reason; a `Score`; or None where the metric does not apply.
    To judge several criteria at once, it returns a dict of those by criterion. To report what it
    paid, it returns a dict of `verdict` or `verdicts`, with `reason` and `cost_usd`.

    Args:
        function: The function.
        scale: The scale of the labels that it returns, such as `"1-5"`. By default, binary.
        pass_label: The good label, where that is not yes, true or the top of the scale.
        verdicts: For several criteria, each one's `scale`, `pass_label` and `threshold`.
        needs: The fields that a case must have.
        version: With one, scores are reused until it changes, or a file that the function uses.

    Example:
        >>> FunctionMetric(lambda case: {"brief": True, "polite": 0.8}, name="style").name
        'style'
    """

    function: Function

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"a metric is made from a function; got {self.function!r:.60}.")
        object.__setattr__(self, "name", self.name or code_name(self.function))
        super().__post_init__()

    def __call__(self, case: Case) -> Any:
        return self.function(case)

    def definition(self) -> Definition | None:
        version = getattr(self.function, "version", None) if self.version is None else self.version
        code = code_definition(self.function, version)
        return code and {"metric": "function", **code, **self._reading}

    async def measure(self, case: Case, ask: Ask) -> Score:
        result = await call(self.function, case)
        if not isinstance(result, Mapping):
            return self._score(result)
        own = result.keys() - _ANSWER_KEYS
        named = own & self._criteria.keys() or any(one.path for one in self._criteria.values())
        if result.keys() & {"verdict", "verdicts", "error"} and not (own and named):
            return self._from_answer(result)
        if "cost_usd" in result:
            verdicts = {key: verdict for key, verdict in result.items() if key in own}
            return self._from_answer({**result, "verdicts": verdicts})
        return self._score(result)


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
        case {"verdict": verdict, **rest} if rest.keys() <= {"reason"}:
            return as_score((verdict, str(rest.get("reason") or "")), scale)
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
        raise NoVerdictError("off_scale", f"{redact(repr(result)):.60} is not on the scale {scale}")
    return Score.on(scale, value)


def _one(result: Any, scale: Scale) -> Score:
    """The score on one criterion of several. A bad verdict is an error for that criterion alone."""
    try:
        score = as_score(result, scale)
    except NoVerdictError as error:
        return Score.failed(error.kind, str(error))
    return Score.failed("off_scale", "a criterion has one verdict") if score.criteria else score
