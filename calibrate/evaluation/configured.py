"""What `calibrate eval` is given by name: metrics, the application and the cases."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from calibrate.core.errors import InputError, unknown
from calibrate.metrics import BUILT_IN, Metric
from calibrate.project.config import FILE, JudgeConfig, Project, find_config
from calibrate.project.judges import UnsuitedModelError, build_metric, import_object, with_model


class Inputs(NamedTuple):
    root: Path
    cases: Path
    metrics: list[Metric]
    app: Callable[..., Any] | None


def evaluation_inputs(
    config: Path | None,
    cases: Path | None,
    names: Sequence[str],
    app: str | None,
    model: str | None,
    base_url: str | None,
) -> Inputs:
    """Look the names up. It needs no calibrate.toml, but uses the nearest if there is one."""
    project = Project.load(config) if config or find_config() else Project.parse("", Path(FILE))
    if not names and app is None:
        raise InputError("name a metric, as in: --metric exact_match")
    source = cases or project.file(project.dataset.folder)
    if cases is None and not source.is_dir():
        raise InputError(f"there is no dataset in {source}. Name a file or a folder with --cases.")
    if app is not None and ":" not in app:
        raise InputError(f"write --app as MODULE:FUNCTION; got {app!r}.")
    metrics = [_metric(project, name, model, base_url) for name in dict.fromkeys(names)]
    function = None if app is None else import_object(app, project.root)
    return Inputs(project.root, source, metrics, function)


def _metric(project: Project, name: str, model: str | None, base_url: str | None) -> Metric:
    """`model` is for the metrics that ask one, and is no concern of the others."""
    if ":" not in name and name not in (known := [*project.judges, *BUILT_IN, "geval"]):
        raise unknown("metric", name, known)
    own = project.judges.get(name) or JudgeConfig.model_validate({"metric": name})
    listed = name in project.judges
    label = name if listed else name.rpartition(":")[2]
    changed = with_model(own, model, base_url) if model or own.model else own
    try:
        return build_metric(project, label, changed, "" if listed else f"--metric {name}")
    except UnsuitedModelError:
        if own.model is not None or (metric := _without_model(project, label, own)) is None:
            raise
        return metric
    except InputError as error:
        if listed:
            raise
        raise InputError(
            f"{error} A model comes from --model, and other settings from a "
            f"[judges.NAME] table in {FILE}."
        ) from None


def _without_model(project: Project, label: str, config: JudgeConfig) -> Metric | None:
    try:
        return build_metric(project, label, config)
    except InputError:
        return None
