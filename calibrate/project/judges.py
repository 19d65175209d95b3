"""From a judge's table in calibrate.toml to its metric."""

import sys
from dataclasses import MISSING, fields, replace
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from calibrate.core.errors import InputError, unknown
from calibrate.data.files import read_text
from calibrate.metrics import BUILT_IN, FunctionMetric, JudgedMetric, Metric
from calibrate.models import JudgeModel, resolve_model
from calibrate.project.config import JudgeConfig, Project, invalid

_MODEL_OPTIONS = {"base_url", "api_key_env", "params", "structured", "timeout", "revision"}


class UnsuitedModelError(InputError):
    """The judge's metric cannot use the model that was put in place of its own."""


def with_model(config: JudgeConfig, model: str | None, base_url: str | None = None) -> JudgeConfig:
    """The judge on another model. Options meant for another provider or endpoint are dropped."""
    changes: dict[str, Any] = {}
    if model is not None and model != config.model:
        same_provider = model.partition(":")[0] == (config.model or model).partition(":")[0]
        changes = {
            "model": model,
            **dict.fromkeys(["revision"] if same_provider else _MODEL_OPTIONS),
        }
    if base_url is not None and base_url != config.base_url:
        changes |= {"base_url": base_url, "api_key_env": None}
    return config.model_copy(update=changes)


def build_metric(project: Project, name: str, config: JudgeConfig) -> Metric:
    """The metric that a table describes, with its model."""
    try:
        return _build(project, name, config)
    except InputError as error:
        raise type(error)(f"{project.path}, [judges.{name}]: {error}") from None


def import_object(spec: str, root: Path) -> Any:
    """The object `module:name`, where the module may lie beside calibrate.toml."""
    module, _, attribute = spec.partition(":")
    if (folder := str(root.resolve())) not in sys.path:
        sys.path.append(folder)
    try:
        return reduce(getattr, attribute.split("."), import_module(module))
    except Exception as error:
        raise InputError(f"cannot import {spec!r}: {type(error).__name__}: {error}") from None


def _build(project: Project, name: str, config: JudgeConfig) -> Metric:
    source = _source(config.metric, project.root)
    kind = source if isinstance(source, type) else type(source)
    own = {field.name: field for field in fields(kind) if field.init}
    options = {"name": name, **_options(project, config, kind)}
    for key in ("scale", "pass_label"):
        if key in own and (value := getattr(config, key)) is not None:
            options[key] = str(value)
    if config.model is not None:
        model = _model(project, config, config.model)
        if not (issubclass(kind, JudgedMetric) and kind.takes(model)):
            raise UnsuitedModelError(f"the {kind.kind()} metric cannot use {model.label}.")
        options["model"] = model
    elif stray := config.model_dump(include=_MODEL_OPTIONS, exclude_none=True):
        raise InputError(f"{next(iter(stray))} is set, but no model is.")
    if not isinstance(source, type):
        return replace(source, **options)
    for key, field in own.items():
        if key not in options and field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"the {kind.kind()} metric needs `{key}`.")
    return source(**options)


def _source(spec: str, root: Path) -> type[Metric] | Metric:
    if ":" not in spec:
        if spec not in BUILT_IN:
            raise unknown("metric", spec, BUILT_IN)
        return BUILT_IN[spec]
    found = import_object(spec, root)
    if isinstance(found, Metric) or (isinstance(found, type) and issubclass(found, Metric)):
        return found
    if not callable(found):
        raise InputError(f"{spec!r} is neither a metric nor a function.")
    return FunctionMetric(found)


def _options(project: Project, config: JudgeConfig, kind: type[Metric]) -> dict[str, Any]:
    """The metric's own keys, checked against its types. `KEY_file` reads KEY from a file."""
    hints = get_type_hints(kind)
    own = [field.name for field in fields(kind) if field.init and field.name != "name"]
    texts = [f"{key}_file" for key in own if hints[key] in (str, str | None)]
    options = {}
    for key, value in (config.model_extra or {}).items():
        if key in texts:
            key, value = key.removesuffix("_file"), read_text(project.file(str(value)))
        elif key not in own:
            raise unknown("key", key, [*own, *texts, *JudgeConfig.model_fields])
        if key in options:
            raise InputError(f"give {key} or {key}_file, not both.")
        if isinstance(value, str):  # a checkout's line endings must not change the judge
            value = value.replace("\r\n", "\n").strip()
        adapter = TypeAdapter(hints[key], config=ConfigDict(arbitrary_types_allowed=True))
        try:
            options[key] = adapter.validate_python(value)
        except ValidationError as error:
            raise invalid(error, f"the {kind.kind()} metric", key) from None
    return options


def _model(project: Project, config: JudgeConfig, spec: str) -> JudgeModel:
    options = config.model_dump(include=_MODEL_OPTIONS, exclude_none=True)
    provider, _, name = spec.partition(":")
    if provider == "python":
        return resolve_model(import_object(name, project.root), **options)
    if provider == "local" and name and project.file(name).is_dir():
        spec = f"local:{project.file(name).resolve()}"
    return resolve_model(spec, **options)
