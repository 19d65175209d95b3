"""The judges of calibrate.toml, ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from calibrate.calibration.gold import GoldSet, load_gold
from calibrate.core.errors import InputError
from calibrate.metrics.base import Metric
from calibrate.project.building import UnsuitedModelError, build_metric, with_model
from calibrate.project.config import JudgeConfig, Project


@dataclass(frozen=True)
class Judge:
    """One judge of a project."""

    project: Project
    config: JudgeConfig
    metric: Metric

    def with_settings(self, **settings: Any) -> "Judge":
        """The judge, with those settings of a run, such as `repeats`, that are not None."""
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, config=self.config.model_copy(update=given))

    def gold(self, **choosing: Any) -> GoldSet:
        """Its cases and labels. `choosing` is `unlabelled`, `limit` or `examples`."""
        config = self.config
        if config.cases is None:
            raise InputError(f"{self.project.path}, [judges.{self.metric.name}]: set `cases`.")
        return load_gold(
            self.metric,
            self.project.file(config.cases),
            None if config.labels is None else self.project.file(config.labels),
            criterion=config.criterion,
            scale=config.scale,
            pass_label=None if config.pass_label is None else str(config.pass_label),
            columns=config.columns,
            encoding=config.encoding,
            **choosing,
        )


def load_judge(name: str, config: str | Path | None = None) -> Metric:
    """The judge `name` of calibrate.toml, so that tests use the very judge that was calibrated."""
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
