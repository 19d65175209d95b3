"""The judges of calibrate.toml, built from their tables and ready to run."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from calibrate import metrics
from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import FilePath
from calibrate.data.files import read_text
from calibrate.metrics import BUILT_IN
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import full_name, whole_of
from calibrate.metrics.function import CodeMetric
from calibrate.metrics.identity import described, fingerprint
from calibrate.metrics.messages import texts_in
from calibrate.metrics.prompts import included
from calibrate.metrics.sources import Sources
from calibrate.models import JudgeModel, resolve_model
from calibrate.project.code import expect_files
from calibrate.project.config import JudgeConfig, Project, invalid
from calibrate.project.criteria import judge_named, split, with_labelled_criteria, without_limits
from calibrate.project.importing import import_judge
from calibrate.project.lock import Lock
from calibrate.project.messages import read_messages, with_content

_MAX_DEPTH = 20
_MAX_MEMBERS = 1000
_OBJECT = re.compile(r"[\w.]+:[\w.]+")
_MODEL_OPTIONS = {
    "base_url",
    "api_key_env",
    "params",
    "structured",
    "timeout",
    "revision",
    "prices",
    "prompt_cache",
    "n",
    "region",
    "cloud_project",
}

_MEMBER_KEYS = {"metric", "model", "scale", "pass_label", *_MODEL_OPTIONS}


@dataclass(frozen=True)
class Judge:
    """One judge of a project."""

    project: Project
    config: JudgeConfig
    metric: Metric

    @property
    def cases_file(self) -> Path:
        if self.config.cases is None:
            raise InputError(f"{self.project.path}, [judges.{self.metric.name}]: set `cases`.")
        return self.project.file(self.config.cases)

    def with_settings(self, **settings: Any) -> "Judge":
        """The judge, with those settings of a run, such as `repeats`, that are not None."""
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, config=self.config.model_copy(update=given))


def load_judge(name: str, config: FilePath | None = None) -> Metric:
    """Build a judge of calibrate.toml, so that your tests use the judge that was calibrated.

    Args:
        name: The judge's name, as in `[judges.NAME]`; or `NAME.criterion`, for one of several.
        config: The calibrate.toml to read. By default, the nearest one.

    Example:
        >>> judge = load_judge("grounded")  # doctest: +SKIP
    """
    project = Project.load(config)
    metric = load_judges(project, [name])[0][0].metric
    return whole_of(metric) if name in project.judges else metric


def load_judges(
    project: Project, names: Sequence[str], model: str | None = None, base_url: str | None = None
) -> tuple[list[Judge], list[str]]:
    """The judges named, or all, on `model` if given; and why any was left out.

    When none is named, a judge that cannot use `model` is left out. A judge of several criteria
    comes as a `Judge` for each, and `NAME.criterion` names one of them.
    """
    judges, skipped = [], []
    for name in project.select([judge_named(project, name) for name in names]):
        config = with_model(project.judges[name], model, base_url)
        try:
            judges += _by_criterion(project, name, config, names)
        except UnsuitedModelError as error:
            if names or model is None:
                raise
            skipped.append(str(error))
    if not judges:
        raise InputError(skipped[0])
    return judges, skipped


def _by_criterion(
    project: Project, name: str, config: JudgeConfig, wanted: Sequence[str]
) -> list[Judge]:
    metric = build_metric(project, name, config)
    try:
        each = {full_name(one): Judge(project, own, one) for own, one in split(config, metric)}
    except InputError as error:
        raise InputError(f"{project.path}, [judges.{name}]: {error}") from None
    if described(metric).code:
        expect_files(next(iter(each.values())).metric, Lock.load(project.lock))
    picked = [one for one in wanted if one != name and judge_named(project, one) == name]
    for one in picked:
        if one not in each:
            raise unknown("judge", one, each, str(project.path))
    return [judge for key, judge in each.items() if key in picked or name in wanted or not wanted]


class UnsuitedModelError(InputError):
    """The judge's metric cannot use the model that was put in place of its own."""


def with_model(config: JudgeConfig, model: str | None, base_url: str | None = None) -> JudgeConfig:
    """The judge on another model. Options meant for another provider or endpoint are dropped."""
    changes: dict[str, Any] = {}
    if model is not None and model != config.model:
        same_provider = model.partition(":")[0] == (config.model or model).partition(":")[0]
        changes = {
            "model": model,
            **dict.fromkeys(["revision", "prices"] if same_provider else _MODEL_OPTIONS),
        }
    if base_url is not None and base_url != config.base_url:
        changes |= {"base_url": base_url, "api_key_env": None}
    return config.model_copy(update=changes)


def build_metric(project: Project, name: str, config: JudgeConfig, where: str = "") -> Metric:
    """The metric that a table describes, with its model. An error begins with `where`."""
    try:
        builder = _Builder(project, Sources(project.root.resolve(), listed=not where))
        metric = builder.build(config, {"name": name}, (name,))
        if metric.depends_on:
            fingerprint(metric)  # a pattern that matches nothing is an error of this table
        return metric
    except InputError as error:
        raise type(error)(f"{where or f'{project.path}, [judges.{name}]'}: {error}") from None


@dataclass
class _Builder:
    """Builds one judge, and the members in its nested tables."""

    project: Project
    sources: Sources
    models: dict[str, JudgeModel] = field(default_factory=dict)
    members: int = 0

    def build(
        self,
        config: JudgeConfig,
        options: dict[str, Any],
        within: tuple[str, ...],
        lent: bool = False,
    ) -> Metric:
        """`within` names the judges that hold this one. A `lent` model is the holder's."""
        source, given = _source(config.metric, self._imported)
        options = options | {"_sources": self.sources}
        kind = (source if isinstance(source, type) else type(source)).declared()
        own = {field.name: field for field in fields(kind) if field.init}
        if config.metric == "command" and config.timeout and config.model is None:
            options["timeout"] = config.timeout
            config = config.model_copy(update={"timeout": None})
        if len(within) == 1 and issubclass(kind, CodeMetric) and not getattr(source, "verdicts", 0):
            config = with_labelled_criteria(self.project, config)
        options = options | given | self._options(config, kind, [*given], within)
        options |= _scale(config, source, [*own])
        if config.model is None:
            if stray := config.model_dump(include=_MODEL_OPTIONS, exclude_none=True):
                raise InputError(f"{next(iter(stray))} is set, but no model is.")
        elif "model" in own and not (lent and getattr(source, "model", None)):
            if not kind.takes(model := self._model(config, config.model)):
                raise UnsuitedModelError(f"the {kind.kind()} metric cannot use {model.label}.")
            options["model"] = model
        metric = _construct(source, options)
        if (
            config.model is not None
            and not lent
            and self._model(config, config.model) not in metric.models
        ):
            why = ": its members name their own" if metric.models else ""
            raise UnsuitedModelError(f"the {kind.kind()} metric cannot use {config.model}{why}.")
        return metric

    def _options(
        self, config: JudgeConfig, kind: type[Metric], taken: list[str], within: tuple[str, ...]
    ) -> dict[str, Any]:
        """The metric's own keys, checked against its types. `KEY_file` reads KEY from a file."""
        hints = get_type_hints(kind)
        own = [
            f.name for f in fields(kind) if f.init and f.name not in ("name", "_sources", *taken)
        ]
        texts = [key for key in own if str in (hints[key], *get_args(hints[key]))]
        options = {}
        table = self._with_prompt(self._with_files(config.model_extra or {}, texts), config, own)
        if "verdicts" in table and kind.__module__.startswith("calibrate."):
            table["verdicts"] = without_limits(table["verdicts"])
        elif "verdicts" not in own:  # a class of the user's scores each criterion itself
            table.pop("verdicts", None)
        for key, value in table.items():
            if key not in own:
                files = (f"{text}_file" for text in own if text in (*texts, "messages"))
                raise unknown("key", key, [*own, *files, *JudgeConfig.model_fields])
            if Metric in (hints[key], *_all_args(hints[key])):
                rates = key == getattr(kind, "raters", None)
                options[key] = self._members(value, hints[key], key, _lent(config, rates), within)
                continue
            if key == "templates" and isinstance(value, dict):
                value = self._with_files(value, getattr(kind, "tasks", ()))
            if key == "schema" and isinstance(value, str) and _OBJECT.fullmatch(value):
                value = self._imported(value)
            options[key] = _checked(value, hints[key], f"the {kind.kind()} metric", key)
        return options

    def _with_prompt(
        self, table: dict[str, Any], config: JudgeConfig, own: list[str]
    ) -> dict[str, Any]:
        """The table, with the files that its messages or its template are made of."""
        if "includes" not in own:
            return table
        named = (getattr(config, key, None) for key in ("messages_file", "template_file"))
        folders = [*(self.project.file(str(n)).parent for n in named if n), self.project.root]
        if "messages" in own and "messages_file" in table:
            if "messages" in table:
                raise InputError("give messages or messages_file, not both.")
            table["messages"] = read_messages(self.project.file(str(table.pop("messages_file"))))
        if "messages" in table:
            table["messages"] = with_content(table["messages"], folders)
        templates = texts_in([table.get("messages"), table.get("template")])
        if table.get("syntax", "jinja") == "jinja" and (includes := included(templates, folders)):
            table.setdefault("includes", includes)
        return table

    def _with_files(self, table: Mapping[str, Any], texts: Any) -> dict[str, Any]:
        read = {}
        for key, value in table.items():
            if key.endswith("_file") and key.removesuffix("_file") in texts:
                key, value = key.removesuffix("_file"), read_text(self.project.file(str(value)))
            if key in read:
                raise InputError(f"give {key} or {key}_file, not both.")
            if isinstance(value, str) and "\n" in value.strip(" ") and value.strip():
                value = value.replace("\r\n", "\n").strip()  # a checkout must not change the judge
            read[key] = value
        return read

    def _members(
        self, value: Any, hint: Any, where: str, lent: dict[str, Any], within: tuple[str, ...]
    ) -> Any:
        """The metrics in one key, which holds a member, a list of them, or a table of them."""
        if hint is not Metric and isinstance(value, list):
            entries = enumerate(value, 1)
            return [self._members(v, Metric, f"{where} {at}", lent, within) for at, v in entries]
        if get_origin(hint) in (Mapping, dict) and isinstance(value, dict):
            entries = value.items()  # type: ignore[assignment]
            return {k: self._members(v, Metric, f"{where}.{k}", lent, within) for k, v in entries}
        if not isinstance(value, str | dict):
            return value
        try:
            return self._member(value, lent, within)
        except InputError as error:
            raise type(error)(f"{where}: {error}") from None

    def _member(self, table: str | dict[str, Any], lent: Any, within: tuple[str, ...]) -> Metric:
        """A table of its own, or the name of another judge in the file, or of a metric."""
        self.members += 1
        if len(within) > _MAX_DEPTH or self.members > _MAX_MEMBERS:
            raise InputError(f"a judge has at most {_MAX_MEMBERS} members, {_MAX_DEPTH} deep.")
        if isinstance(table, str) and table in self.project.judges and table not in within:
            return self.build(self.project.judges[table], {"name": table}, (*within, table))
        if table in within and table not in BUILT_IN:
            raise InputError(f"the judge {table!r} cannot be a member of itself.")
        own = {"metric": table} if isinstance(table, str) else dict(table)
        named = {"name": str(own.pop("name"))} if "name" in own else {}
        for key in set(own) & set(JudgeConfig.model_fields) - _MEMBER_KEYS:
            raise InputError(f"{key} belongs in the judge's own table, not in a member's.")
        apart = set(_MODEL_OPTIONS) if "model" in own else set()
        apart |= {"pass_label"} if "scale" in own else set()
        apart |= {"api_key_env"} if "base_url" in own else set()  # a key stays with its endpoint
        try:
            config = JudgeConfig(**{k: v for k, v in lent.items() if k not in apart} | own)
        except ValidationError as error:
            raise invalid(error, "its table") from None
        return self.build(config, named, (*within, ""), lent="model" not in own)

    def _imported(self, spec: str) -> Any:
        self.sources.specs = tuple({*self.sources.specs, spec})
        found, lacking = import_judge(spec, self.project.root)
        self.sources.lacking |= lacking
        return found

    def _model(self, config: JudgeConfig, spec: str) -> JudgeModel:
        """Members that name one model share it, and so its connections or its weights."""
        options = config.model_dump(include=_MODEL_OPTIONS, exclude_none=True)
        if (key := repr([spec, options])) not in self.models:
            provider, _, name = spec.partition(":")
            model = self._imported(name) if provider == "python" else spec
            if provider == "local" and name and self.project.file(name).is_dir():
                model = f"local:{self.project.file(name).resolve()}"
            self.models[key] = resolve_model(model, **options)
        return self.models[key]


def _source(
    spec: str, imported: Callable[[str], Any]
) -> tuple[type[Metric] | Metric, dict[str, Any]]:
    """The metric or its class, and the settings that `spec` itself gives."""
    if ":" not in spec:
        name = "g_eval" if spec == "geval" else spec
        if name not in BUILT_IN:
            raise unknown("metric", spec, BUILT_IN)
        return getattr(metrics, BUILT_IN[name]), {}
    from calibrate.metrics.deepeval import DeepEvalMetric, is_deepeval

    found = imported(spec)
    if isinstance(found, Metric) or (isinstance(found, type) and issubclass(found, Metric)):
        return found, {}
    if is_deepeval(found):
        return DeepEvalMetric, {"metric": found}
    if not callable(found) or isinstance(found, type):
        raise InputError(f"{spec!r} is neither a metric nor a function.")
    return metrics.FunctionMetric, {"function": found}


def _construct(source: type[Metric] | Metric, options: dict[str, Any]) -> Metric:
    for own in fields(source) if isinstance(source, type) else ():
        if own.name not in options and own.init and own.default is own.default_factory is MISSING:
            raise InputError(f"the {source.kind()} metric needs `{own.name}`.")
    try:
        return source(**options) if isinstance(source, type) else replace(source, **options)
    except InputError:
        raise
    except Exception as error:  # from the user's own __post_init__
        raise InputError(f"{type(error).__name__}: {error}") from None


def _scale(config: JudgeConfig, source: type[Metric] | Metric, own: list[str]) -> dict[str, str]:
    """The labels' scale is the metric's too, unless it rates on its own and is cut to binary."""
    rated_on = None if isinstance(source, type) else source.labels
    if config.scale == "binary" and rated_on is not None and rated_on.kind == "ordinal":
        return {}
    given = {"scale": config.scale, "pass_label": config.pass_label}
    return {key: str(value) for key, value in given.items() if key in own and value is not None}


def _lent(config: JudgeConfig, rates: bool) -> dict[str, Any]:
    """What a member takes from its holder's table, where its own is silent."""
    keys = {"model", *_MODEL_OPTIONS, *(("scale", "pass_label") if rates else ())}
    return config.model_dump(include=keys, exclude_none=True)


def _all_args(hint: Any) -> list[Any]:
    return [found for arg in get_args(hint) for found in (arg, *_all_args(arg))]


def _checked(value: Any, hint: Any, where: str, key: str) -> Any:
    # In a tuple, since pydantic takes no config for a model or a dataclass on its own.
    adapter = TypeAdapter(tuple[hint], config=ConfigDict(arbitrary_types_allowed=True))
    try:
        return adapter.validate_python((value,))[0]
    except ValidationError as error:
        raise invalid(error, where, key) from None
