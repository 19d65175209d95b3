"""The base classes of metrics, and how their settings are checked and written as JSON."""

import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cached_property, partial, wraps
from typing import Any, ClassVar, Self

from pydantic import BaseModel, SecretStr

from calibrate.core.ask import Ask
from calibrate.core.case import CONTENT, Case
from calibrate.core.code import (
    blocking,
    call,
    code_definition,
    note_code,
    note_dependencies,
    snake_case,
)
from calibrate.core.errors import InputError, unknown
from calibrate.core.identity import METRIC_FIELDS, default_of
from calibrate.core.redaction import hidden
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.replies import SCHEMA_READER, TEXT_READER
from calibrate.metrics.sources import Sources
from calibrate.models import JudgeModel, ModelLike, resolve_model

Definition = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """The base class of metrics. A metric scores a case from 0 to 1, and higher is better.

    It is immutable and holds no results. To write one, subclass this, declare its settings as
    fields and write `measure`, sync or async. Set `version` to let its scores be stored and reused,
    and change it whenever the behaviour changes.

    Args:
        name: The metric's name in results. By default it is the class's name in snake case.
        threshold: The lowest score that passes.
        cuts: On an ordinal scale, the lowest rating that counts as each level above the first.
        example_cases: The ids of labelled cases that the prompt quotes. They are left out of kappa.
        depends_on: What else decides the scores of your own code: files, as globs relative to the
            project, and variables, as `env:NAME`. Like `version`, it lets scores be reused.

    Example:
        >>> from calibrate import assert_test
        >>> class Brief(Metric):
        ...     limit: int = 200
        ...     needs = ("actual_output",)
        ...     def measure(self, case, ask):
        ...         return Score(float(len(case.actual_output) <= self.limit))
        >>> assert_test(Case(actual_output="30 days"), [Brief(limit=50)]).outcome
        'passed'
    """

    name: str = ""
    threshold: float = 0.5
    cuts: tuple[float, ...] | None = None
    example_cases: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    _sources: Sources | None = field(default=None, repr=False, compare=False)

    needs: ClassVar[tuple[str, ...]] = ()
    """The fields that a case must have."""
    needs_one_of: ClassVar[tuple[str, ...]] = ()
    """Fields of which a case must have at least one."""
    may_read: ClassVar[tuple[str, ...]] = (*CONTENT, "metadata")
    """The other fields that can change a score."""
    version: ClassVar[str | None] = None
    detects_harm: ClassVar[bool] = False
    """Whether a person's "yes" could mean "harmful", so that yes/no labels need a `pass_label`."""

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        if "__init__" in own and "__dataclass_fields__" not in own:
            raise InputError(
                f"{cls.__name__} has an __init__. Declare its settings as fields, such as "
                "`limit: int = 5`, so that a change to one is seen; check them in __post_init__."
            )
        # Without an annotation, `threshold = 0.8` would lose to the inherited default.
        annotated = inspect.get_annotations(cls)
        for inherited in fields(cls):
            if (name := inherited.name) in own and name not in annotated:
                cls.__annotations__ = annotated = {**annotated, name: inherited.type}
                default = partial(copy, own[name])
                setattr(
                    cls, name, field(default_factory=default, kw_only=inherited.kw_only is True)
                )
        if "measure" in own and not inspect.iscoroutinefunction(own["measure"]):
            cls.measure = _in_thread(own["measure"])  # type: ignore[method-assign]

    def __new__(cls, *_: Any, **__: Any) -> Self:
        return super().__new__(cls.declared())

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, int | float) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold is a score from 0 to 1; got {self.threshold!r}.")
        if self.cuts is not None and list(self.cuts) != sorted(self.cuts):
            raise InputError(f"cuts run from low to high; got {self.cuts!r}.")
        if self.depends_on:
            object.__setattr__(self, "depends_on", texts("depends_on", self.depends_on))
        if not self.name:
            object.__setattr__(self, "name", self.kind())

    @abstractmethod
    async def measure(self, case: Case, ask: Ask) -> Score:
        """Score one case once. The same replies from `ask` must give the same score.

        Args:
            case: The case, which has every field in `needs`.
            ask: Calls the model.

        Returns:
            The score, with its reason.

        Raises:
            NoVerdictError: To record an error for this measurement alone.
        """

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` for a setting that takes too long to check when a metric is built."""

    async def generate(self, ask: Ask) -> Definition:
        """What a model writes once for the whole judge, such as its steps, as JSON by field."""
        self.check()
        return {}

    def completed(self, generated: Definition) -> "Metric":
        """The metric that does the measuring, given what `generate` returned."""
        return replace(self, **generated) if generated else self

    @classmethod
    def declared(cls) -> type[Self]:
        """The class, made a frozen dataclass if its author left the decorator out."""
        if "__dataclass_fields__" in vars(cls):
            return cls
        for base in cls.__bases__:  # whose fields it inherits only once they are declared
            if issubclass(base, Metric):
                base.declared()
        return dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def takes(cls, model: JudgeModel) -> bool:
        """Whether the metric can work with this kind of model."""
        return True

    @classmethod
    def kind(cls) -> str:
        """The class's name in snake case."""
        return snake_case(cls.__name__)

    @property
    def reads(self) -> tuple[str, ...]:
        """The fields that can change a score. A case is measured again when one of them changes."""
        return in_order(*self.needs, *self.needs_one_of, *self.may_read)

    @property
    def labels(self) -> Scale | None:
        """The scale of the metric's own verdicts, or None where it gives a bare score."""
        return None

    @property
    def judge_model(self) -> JudgeModel | None:
        """The model that `ask` reaches."""
        return None

    @property
    def models(self) -> tuple[JudgeModel, ...]:
        """Every model that the metric may ask."""
        return () if self.judge_model is None else (self.judge_model,)

    def missing(self, case: Case) -> list[str]:
        """The fields that this metric needs and `case` lacks."""
        lacking = [name for name in self.needs if getattr(case, name) is None]
        if self.needs_one_of and all(getattr(case, name) is None for name in self.needs_one_of):
            return list(dict.fromkeys([*lacking, self.needs_one_of[0]]))
        return lacking

    def passes(self, score: Score) -> bool:
        """Whether a score reaches the threshold. An error, or not applicable, never does."""
        return score.value is not None and score.value >= self.threshold - 1e-12

    def definition(self) -> Definition | None:
        """Everything that can change a raw score, or None where that cannot be known."""
        # The version of a built-in says nothing of the code that the user has added to it.
        own = [cls for cls in type(self).__mro__ if _is_users(cls)]
        version = self.version if any("version" in vars(cls) for cls in own) else None
        code = code_definition(type(self), version) if own else {"version": self.version}
        if code is None:
            return None
        try:
            model = self.judge_model and {
                "parser": TEXT_READER if self._reads_text else SCHEMA_READER,
                "model": plain(self.judge_model),
            }
            return {"metric": self.kind(), **self.settings(), **code, **(model or {})}
        except UnknowableError:
            return None

    @property
    def _sends_schema(self) -> bool:
        """Whether every request carries a schema, as where a `template` may be set and is not."""
        return getattr(self, "template", "") is None

    @property
    def _reads_text(self) -> bool:
        """Whether a reply may be free text, which is what a new reader reads differently."""
        model = self.judge_model
        if model is None or model.constrained_choice:
            return False
        return not (self._sends_schema and getattr(model, "structured", False))

    @property
    def _whole(self) -> "Metric":
        """The judge of which this is one criterion, or else itself."""
        return self

    def settings(self) -> Definition:
        """The metric's own part of its definition."""
        apart = ("name", "threshold", "cuts", "example_cases", "model", "depends_on", "_sources")
        own = (f.name for f in fields(self) if f.name not in apart)
        return {name: plain(getattr(self, name)) for name in own if self._counts(name)}

    def _counts(self, setting: str) -> bool:
        """A setting that a built-in gained after its release counts only once it is set."""
        owner: Any = next(
            cls
            for cls in reversed(type(self).__mro__)
            if setting in getattr(cls, "__dataclass_fields__", ())
        )
        if not owner.__module__.startswith("calibrate."):
            return True
        always = setting in METRIC_FIELDS.get(owner.__name__, ())
        return always or getattr(self, setting) != default_of(owner.__dataclass_fields__[setting])


@dataclass(frozen=True, kw_only=True)
class JudgedMetric(Metric):
    """The base class of metrics that ask a model.

    The other arguments are those of `Metric`.

    Args:
        model: The judge model: `provider:NAME`, a `JudgeModel`, or a function from a prompt to
            text. There is no default model, so it must be given.

    Example:
        >>> from calibrate import Request, assert_test
        >>> class InEnglish(JudgedMetric):
        ...     async def measure(self, case, ask):
        ...         request = Request(case.actual_output, system="Is this English? Say yes or no.")
        ...         return await ask(request, lambda reply: Score(float(reply.text == "yes")))
        >>> assert_test(Case(actual_output="Hi"), [InEnglish(model=lambda prompt: "yes")]).outcome
        'passed'
    """

    model: ModelLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.takes(self.judge_model):
            raise InputError(f"the {self.kind()} metric cannot use {self.judge_model.label}.")

    @cached_property
    def judge_model(self) -> JudgeModel:
        return resolve_model(self.model)

    def completed(self, generated: Definition) -> Metric:
        return replace(self, model=self.judge_model, **generated) if generated else self


def in_order(*names: str) -> tuple[str, ...]:
    """Fields of a case, once each, in the order in which a judge is shown them."""
    entries = sorted({name for name in names if name.startswith("metadata.")})
    return (*(name for name in (*CONTENT, "metadata") if name in names), *entries)


def is_users_class(cls: type) -> bool:
    return not cls.__module__.startswith("calibrate.")


def _is_users(cls: type) -> bool:
    return issubclass(cls, Metric) and is_users_class(cls)


def _in_thread(measure: Callable[..., Score]) -> Any:
    @wraps(measure)
    async def measure_async(self: Metric, case: Case, ask: Ask) -> Any:
        return await call(measure, self, case, blocking(ask))

    return measure_async


class UnknowableError(Exception):
    """A setting could change with nothing in it to show that it has."""


def one_of(setting: str, given: object, known: tuple[str, ...]) -> None:
    if given not in known:
        raise unknown(setting, str(given), known)


def texts(setting: str, given: Any) -> tuple[str, ...]:
    """One text or several, as a tuple with nothing empty in it."""
    many = isinstance(given, Iterable) and not isinstance(given, str)
    items: tuple[Any, ...] = tuple(given) if many else (given,)
    if not items or not all(isinstance(item, str) and item for item in items):
        raise InputError(f"{setting} is a text or a list of texts, none empty; got {given!r:.60}.")
    return tuple(sorted(items)) if isinstance(given, set | frozenset) else items


def plain(value: Any) -> Any:
    """A setting as JSON. Raises `UnknowableError` for code with no version, or an opaque object."""
    match value:
        case Enum():
            return plain(value.value)
        case float() if not math.isfinite(value):
            return repr(value)
        case None | str() | int() | float():
            return value
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case set() | frozenset():
            return sorted(map(plain, value), key=repr)
        case list() | tuple():
            return list(map(plain, value))
        case Scale():
            return [str(value), value.pass_label]
        case re.Pattern():
            return [value.pattern, value.flags]
        case SecretStr():
            return hidden(value.get_secret_value(), secret=True)
        case BaseModel():
            return plain(value.model_dump())
    if hasattr(value, "definition") and not isinstance(value, type):
        if isinstance(value, Metric):
            note_dependencies(value.depends_on)
        if isinstance(value, Metric | JudgeModel) and is_users_class(type(value)):
            note_code(type(value), "")  # even if its own `definition` says nothing of its code
        definition = value.definition()
    else:
        definition = code_definition(value, getattr(value, "version", None))
    if definition is None:
        raise UnknowableError
    return definition
