"""The judges of calibrate.toml, ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.core.inputs import FilePath
from calibrate.metrics.base import Metric
from calibrate.project.building import UnsuitedModelError, build_metric, with_model
from calibrate.project.config import JudgeConfig, Project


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
        name: The judge's name, as in `[judges.NAME]`.
        config: The calibrate.toml to read. By default, the nearest one.

    Example:
        >>> judge = load_judge("grounded")  # doctest: +SKIP
    """
    return load_judges(Project.load(config), [name])[0][0].metric


def load_judges(
    project: Project, names: Sequence[str], model: str | None = None, base_url: str | None = None
) -> tuple[list[Judge], list[str]]:
    """The judges named, or all, on `model` if given; and why any was left out.

    When none is named, a judge that cannot use `model` is left out.
    """
    judges, skipped = [], []
    for name in project.select(names):
        config = with_model(project.judges[name], model, base_url)
        try:
            judges.append(Judge(project, config, build_metric(project, name, config)))
        except UnsuitedModelError as error:
            if names or model is None:
                raise
            skipped.append(str(error))
    if not judges:
        raise InputError(skipped[0])
    return judges, skipped
