"""The settings of an evaluation, and the metrics, application and cases that it names."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from calibrate.core.errors import InputError, unknown
from calibrate.metrics import BUILT_IN, Metric
from calibrate.metrics.base import one_of
from calibrate.project.config import FILE, JudgeConfig, Project, find_config
from calibrate.project.criteria import judge_named
from calibrate.project.importing import import_object
from calibrate.project.judges import UnsuitedModelError, build_metric, load_judges, with_model


@dataclass(frozen=True, kw_only=True)
class AsyncConfig:
    """How much happens at once.

    Args:
        concurrency: Calls at once. By default 32 of the application, and as many as a hosted judge
            takes.
        throttle: The least time between two requests to a judge, in seconds.
        sequential: One case at a time, and one metric at a time, in order.

    Example:
        >>> config = AsyncConfig(concurrency=8)
    """

    concurrency: int | None = None
    throttle: float = 0.0
    sequential: bool = False

    def __post_init__(self) -> None:
        if self.sequential and self.concurrency not in (None, 1):
            raise InputError("give `sequential` or `concurrency`, not both.")


@dataclass(frozen=True, kw_only=True)
class DisplayConfig:
    """What is printed: results to stdout, progress to stderr.

    Args:
        print_results: Whether to print the report.
        show_progress: Whether to show progress.
        show: How many failing cases to print.

    Example:
        >>> config = DisplayConfig(print_results=False)
    """

    print_results: bool = True
    show_progress: bool = True
    show: int = 5


@dataclass(frozen=True, kw_only=True)
class CacheConfig:
    """What is read from the store, and written to it.

    Args:
        reuse: Whether stored replies stand in for calls. Off, so that a second run is a second
            sample.
        store: Whether the run and its replies are kept.

    Example:
        >>> config = CacheConfig(reuse=True)
    """

    reuse: bool = False
    store: bool = True

    def __post_init__(self) -> None:
        if self.reuse and not self.store:
            raise InputError("`reuse` reads the store, so it needs `store`.")


@dataclass(frozen=True, kw_only=True)
class ErrorConfig:
    """What becomes of a measurement that gives no score. None of these makes it a pass.

    Args:
        errors: Whether the run goes on after an error of the application or of a judge.
        missing: Whether a case that lacks a field is refused, or only left out of that metric.
        not_applicable: Whether a metric that does not apply keeps its case from passing on the
            others.

    Example:
        >>> config = ErrorConfig(missing="skip")
    """

    errors: Literal["record", "raise"] = "record"
    missing: Literal["fail", "skip"] = "fail"
    not_applicable: Literal["fail", "skip"] = "fail"

    def __post_init__(self) -> None:
        one_of("errors", self.errors, ("record", "raise"))
        one_of("missing", self.missing, ("fail", "skip"))
        one_of("not_applicable", self.not_applicable, ("fail", "skip"))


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
    if name not in project.judges and judge_named(project, name) in project.judges:
        asks = project.judges[judge_named(project, name)].model is not None
        return load_judges(project, [name], model if asks else None, base_url)[0][0].metric
    if ":" not in name and name not in (known := [*project.judges, *BUILT_IN, "geval"]):
        raise unknown("metric", name, known)
    own = project.judges.get(name) or JudgeConfig.model_validate({"metric": name})
    listed = name in project.judges
    label = name if listed else name.rpartition(":")[2]
    changed = with_model(own, model, base_url) if model or own.model else own
    try:
        return build_metric(project, label, changed, "" if listed else f"--metric {name}")
    except UnsuitedModelError:
        if own.model is None:
            with suppress(InputError):
                return build_metric(project, label, own)
        raise
    except InputError as error:
        if listed:
            raise
        raise InputError(
            f"{error} A model comes from --model, and other settings from a "
            f"[judges.NAME] table in {FILE}."
        ) from None
