"""Wraps a DeepEval metric as one of ours."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.code import blocking, call, code_definition
from calibrate.core.errors import InputError, NoVerdictError, unknown
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric, UnknowableError, in_order, plain
from calibrate.metrics.deepeval_bridge import as_test_case, asked_model
from calibrate.models import JudgeModel, ModelLike, resolve_model

_BEYOND_TEXT = re.compile(r"deepeval\.metrics\.(voice|audio|transcription|multimodal|mcp)")
_NOT_SETTINGS = ("model", "threshold", "async_mode", "verbose_mode", "flaky", "name")


def is_deepeval(source: object) -> bool:
    """Whether `source` is one of DeepEval's metrics or metric classes, or derives from one."""
    return _derives(source, "BaseMetric") or _derives(source, "BaseConversationalMetric")


@dataclass(frozen=True)
class DeepEvalMetric(Metric):
    """Wraps a DeepEval metric, so that it can be calibrated and gated. DeepEval must be installed.

    Each measurement uses a copy of the metric.

    The other arguments are those of `Metric`.

    Args:
        metric: A DeepEval metric, or its class.
        model: The model that gets all of the metric's calls. It is required if the metric asks one.
        options: The arguments to build `metric` with, if it is a class.
        threshold: The lowest score that passes. By default it follows the DeepEval metric's own.
        lower_is_better: Whether a low DeepEval score is good. The score is then 1 minus that.
        steps: The evaluation steps for a G-Eval that has none. By default they are written once.
        version: Replies for a class of your own are stored and reused only with a version.

    Example:
        >>> def relevancy():
        ...     from deepeval.metrics import AnswerRelevancyMetric
        ...     return DeepEvalMetric(AnswerRelevancyMetric, model="openai:gpt-6-luna")
    """

    metric: Any
    _: KW_ONLY
    model: ModelLike | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    threshold: float = math.nan
    lower_is_better: bool = False
    steps: Sequence[str] | None = None
    version: str | None = None  # type: ignore[misc]

    def __post_init__(self) -> None:
        if not is_deepeval(self.metric):
            raise InputError(f"expected a DeepEval metric or its class; got {self.metric!r:.60}.")
        original, kind = self._original, type(self._original).__name__
        if bool(self._llms) != (self.model is not None):
            raise InputError(
                f"name the `model` that {kind} should ask; there is no default."
                if self._llms
                else f"{kind} holds no DeepEvalBaseLLM, so `model` would not be used."
            )
        # These give a score, not an error, when what they measure is absent.
        traced = getattr(original, "requires_trace", False) and kind != "TaskCompletionMetric"
        if traced or _BEYOND_TEXT.match(type(original).__module__):
            raise InputError(f"{kind} reads a DeepEval trace, media or MCP data; a case has none.")
        if getattr(original, "system_one_model", None) is not None:
            raise InputError(f'{kind} would call a second model. Build it with eval_mode="llm".')
        if isinstance(self.threshold, float) and math.isnan(self.threshold):
            own = 0.5 if original.threshold is None else original.threshold
            object.__setattr__(self, "threshold", 1 - own if self.lower_is_better else own)
        object.__setattr__(self, "name", self.name or str(original.__name__))
        super().__post_init__()

    @classmethod
    def takes(cls, model: JudgeModel) -> bool:
        return not model.constrained_choice

    @cached_property
    def judge_model(self) -> JudgeModel | None:
        return None if self.model is None else resolve_model(self.model)

    @property
    def detects_harm(self) -> bool:  # type: ignore[override]
        harms = ("Bias", "Toxicity", "PIILeakage", "Hallucination", "Misuse", "RoleViolation")
        return self.lower_is_better or any(_derives(self.metric, f"{h}Metric") for h in harms)

    def missing(self, case: Case) -> list[str]:
        if _derives(self.metric, "BaseConversationalMetric"):
            return [] if case.turns else ["turns"]
        lists = (
            getattr(self._original, n, None) for n in ("_required_params", "evaluation_params")
        )
        names = (param.value for params in lists if isinstance(params, list) for param in params)
        return [name for name in in_order(*names) if getattr(case, name) is None]

    def definition(self) -> Definition | None:
        from importlib.metadata import version

        kind = type(self._original)
        theirs = kind.__module__.startswith("deepeval.")
        code = {"code": kind.__name__} if theirs else code_definition(kind, self.version)
        if code is None:
            return None
        state = vars(self._original)
        names = [n for n in inspect.signature(kind).parameters if n not in _NOT_SETTINGS]
        try:
            return {
                "metric": "deepeval",
                **code,
                "deepeval": version("deepeval"),
                "version": self.version,
                "options": {name: self._plain(state[name]) for name in names if name in state},
                "lower_is_better": self.lower_is_better,
                "steps": plain(self.steps),
                "model": plain(self.judge_model),
            }
        except UnknowableError:
            return None

    async def generate(self, ask: Ask) -> Definition:
        write = "_generate_evaluation_steps"
        if self.steps or not hasattr(self._original, write) or self._original.evaluation_steps:
            return {}
        method = getattr(type(self._original), write)
        text_only = [False] if "multimodal" in inspect.signature(method).parameters else []
        return {"steps": await self._on_copy(ask, lambda copy, _: method(copy, *text_only))}

    def completed(self, generated: Definition) -> Metric:
        return replace(self, model=self.judge_model, **generated) if generated else self

    async def measure(self, case: Case, ask: Ask) -> Score:

        def run(copy: Any, llm: Any) -> Score:
            quiet = "_show_indicator" in inspect.signature(copy.measure).parameters
            test_case = as_test_case(case, _derives(copy, "BaseConversationalMetric"))
            returned = copy.measure(test_case, **({"_show_indicator": False} if quiet else {}))
            score = self._score(copy, returned if copy.score is None else copy.score)
            return replace(score, steps={**score.steps, **llm.steps})

        score: Score = await self._on_copy(ask, run)
        return score

    def _score(self, copy: Any, value: float | None) -> Score:
        if copy.error or value is None:
            raise NoVerdictError("exception", str(copy.error or "the metric gave no score"))
        if copy.success is not None and copy.threshold not in (None, value):
            upside_down = bool(copy.success) == (value < copy.threshold)
            if upside_down != self.lower_is_better:
                raise InputError(
                    f"{self.name} {'passes' if copy.success else 'fails'} a score of {value:g} at "
                    f"a threshold of {copy.threshold:g}. Set lower_is_better to {upside_down}."
                )
        steps = {"log": copy.verbose_logs} if copy.verbose_logs else {}
        value = float(1 - value if self.lower_is_better else value)
        return Score(value, reason=str(copy.reason or ""), steps=steps)

    async def _on_copy(self, ask: Ask, use: Callable[[Any, Any], Any]) -> Any:

        llm = asked_model(blocking(ask), self.judge_model)
        copy = deepcopy(self._original, {id(own): llm for own in self._llms})
        for part in _within(copy, {id(llm)}):
            if is_deepeval(part) and not isinstance(part, type):
                part.using_native_model = part.async_mode = part.verbose_mode = False
                part.score = part.reason = part.error = part.success = None
        if self.steps:
            copy.evaluation_steps = list(self.steps)
        try:
            return await call(use, copy, llm)
        finally:
            if llm.failure is not None:  # even if the metric caught it and made up a score
                raise llm.failure

    @cached_property
    def _original(self) -> Any:
        if not isinstance(self.metric, type):
            if self.options:
                raise InputError("options are for a DeepEval class; this metric is built already.")
            return self.metric

        known = inspect.signature(self.metric).parameters
        for name in set(self.options) - set(known):
            raise unknown("option", name, known, self.metric.__name__)
        model = {"model": asked_model(None, None)} if "model" in known else {}
        try:
            return self.metric(**{**self.options, **model})
        except Exception as error:
            raise InputError(f"cannot build {self.metric.__name__}: {error}") from None

    @cached_property
    def _llms(self) -> list[Any]:
        return [part for part in _within(self._original, set()) if _is_llm(part)]

    def _plain(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__.startswith("deepeval."):
            return value.__name__
        try:
            return plain(value)
        except UnknowableError:
            if self.version is None:
                raise
            return type(value).__name__


def _derives(source: object, base: str) -> bool:
    """Asked by name, since importing DeepEval takes seconds."""
    kind = source if isinstance(source, type) else type(source)
    return any(c.__name__ == base and c.__module__.startswith("deepeval.") for c in kind.__mro__)


def _is_llm(part: object) -> bool:
    return not isinstance(part, type) and _derives(part, "DeepEvalBaseLLM")


def _within(part: Any, seen: set[int]) -> Iterator[Any]:
    """A metric and all that it holds, such as the metrics at the ends of a DAG."""
    if id(part) in seen:
        return
    seen.add(id(part))
    yield part
    if isinstance(part, Mapping | list | tuple | set):
        held = part.values() if isinstance(part, Mapping) else part
    else:
        opaque = _is_llm(part) or isinstance(part, type) or inspect.ismodule(part)
        held = () if opaque else getattr(part, "__dict__", {}).values()
    for item in held:
        yield from _within(item, seen)
