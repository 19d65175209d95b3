"""What every metric is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

from calibrate.core.ask import Ask
from calibrate.core.case import CONTENT, Case
from calibrate.core.code import code_definition
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.replies import PARSER_VERSION
from calibrate.models import JudgeModel, ModelLike, resolve_model

Definition = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """Scores a case from 0 to 1, higher being better. It is immutable and holds no results.

    To write one, subclass this as a frozen dataclass and write `measure`. Declare a `version`
    if its scores may be stored and reused, and change it whenever its behaviour does.
    """

    name: str = ""
    threshold: float = 0.5
    """The lowest score that passes."""
    cuts: tuple[float, ...] | None = None
    """On an ordinal scale, the lowest rating that counts as each level above the first."""

    needs: ClassVar[tuple[str, ...]] = ()
    """The fields that a case must have."""
    version: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, int | float) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold is a score from 0 to 1; got {self.threshold!r}.")
        if self.cuts is not None and list(self.cuts) != sorted(self.cuts):
            raise InputError(f"cuts run from low to high; got {self.cuts!r}.")
        if not self.name:
            object.__setattr__(self, "name", self.kind())

    @abstractmethod
    async def measure(self, case: Case, ask: Ask) -> Score:
        """Score one case once. Given the same replies from `ask`, it gives the same score."""

    async def generate(self, ask: Ask) -> Definition:
        """What a model writes once for the whole judge, such as its steps, as JSON by field."""
        return {}

    def completed(self, generated: Definition) -> "Metric":
        """The metric that does the measuring, given what `generate` returned."""
        return replace(self, **generated) if generated else self

    @classmethod
    def kind(cls) -> str:
        """The class's name in snake case."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", "_", cls.__name__).lower()

    @property
    def reads(self) -> tuple[str, ...]:
        """The fields that can change a score. A case is measured again when one of them changes."""
        return (*CONTENT, "metadata")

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
        return [field for field in self.needs if getattr(case, field) is None]

    def definition(self) -> Definition | None:
        """Everything that can change a raw score, or None where that cannot be known."""
        if type(self).__module__.startswith("calibrate."):
            code: Definition | None = {"version": self.version}
        else:
            code = code_definition(type(self), self.version)
        model = {} if self.judge_model is None else self.judge_model.definition()
        if code is None or model is None:
            return None
        parser = {"parser": PARSER_VERSION} if model else {}
        return {"metric": self.kind(), **self.settings(), **code, **parser} | (
            {"model": model} if model else {}
        )

    def settings(self) -> Definition:
        """The metric's own part of its definition."""
        apart = ("name", "threshold", "cuts", "model")
        own = (field.name for field in fields(self) if field.name not in apart)
        return {name: _plain(getattr(self, name)) for name in own}


@dataclass(frozen=True, kw_only=True)
class JudgedMetric(Metric):
    """A metric that asks a model: `openai:NAME`, a `JudgeModel`, or a function of the prompt."""

    model: ModelLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.takes(self.judge_model):
            raise InputError(f"the {self.kind()} metric cannot use {self.judge_model.label}.")

    @cached_property
    def judge_model(self) -> JudgeModel:
        return resolve_model(self.model)

    @classmethod
    def takes(cls, model: JudgeModel) -> bool:
        """Whether the metric can work with this kind of model."""
        return True


def _plain(value: object) -> object:
    """A setting as JSON, spelled the same in every process."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if value is None or isinstance(value, str | int | float) else repr(value)
