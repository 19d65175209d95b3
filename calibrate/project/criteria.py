"""The `verdicts` of a judge's table: each criterion, with settings and limits of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from calibrate.core.errors import InputError
from calibrate.data.labels import infer_scale
from calibrate.data.loading import by_criterion, label_sheet
from calibrate.data.sheet import Sheet
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import (
    OnCriterion,
    criteria_of,
    criterion_of,
    each_criterion,
    read_verdicts,
)
from calibrate.project.config import JudgeConfig, Project, invalid
from calibrate.project.lock import Lock

_LIMITS = [name for name in JudgeConfig.model_fields if name.startswith(("min_", "max_", "rule_"))]


def judge_named(project: Project, name: str) -> str:
    """The judge's table for a name, which may be `NAME.criterion`."""
    holders = (judge for judge in project.judges if name.startswith(f"{judge}."))
    return name if name in project.judges else max(holders, key=len, default=name)


def dropped_criteria(project: Project, lock: Lock, metrics: Sequence[Metric]) -> set[str]:
    """The entries of these judges in a lock that are the baseline of none of their criteria."""
    names, used = {metric.name for metric in metrics}, set(map(lock.key, metrics))
    return {key for key in lock.judges if judge_named(project, key) in names} - used


def verdicts_in(config: JudgeConfig) -> Any:
    return (config.model_extra or {}).get("verdicts")


def without_limits(verdicts: Any) -> Any:
    """The part of `verdicts` that belongs to the metric."""
    if not isinstance(verdicts, dict):
        return verdicts
    return {
        name: {k: v for k, v in one.items() if k not in _LIMITS} if isinstance(one, dict) else one
        for name, one in verdicts.items()
    }


def config_on(config: JudgeConfig, metric: Metric) -> JudgeConfig:
    """The table as it applies to the metric's one criterion, if `verdicts` lists that."""
    criterion, verdicts = criterion_of(metric), verdicts_in(config)
    if criterion is None:
        return config
    own = verdicts.get(criterion) if isinstance(verdicts, dict) else None
    own = own if isinstance(own, dict) else {}
    settings = {k: v for k, v in own.items() if k in (*_LIMITS, "scale", "pass_label")}
    if "scale" in settings:
        settings.setdefault("pass_label", None)
    if not isinstance(metric, OnCriterion):
        criterion = config.criterion or criterion
    try:
        return JudgeConfig.model_validate(config.model_dump() | settings | {"criterion": criterion})
    except ValidationError as error:
        raise invalid(error, f"verdicts.{criterion}") from None


def split(config: JudgeConfig, metric: Metric) -> list[tuple[JudgeConfig, Metric]]:
    """A judge as one for each of its criteria, or for the one that `criterion` names."""
    criteria = criteria_of(metric)
    if not criteria and (verdicts := verdicts_in(config)) and not hasattr(metric, "verdicts"):
        criteria = read_verdicts(without_limits(verdicts), config.scale)
    metrics = each_criterion(metric, criteria, config.criterion)
    return [(config_on(config, one), one) for one in metrics]


def with_labelled_criteria(project: Project, config: JudgeConfig) -> JudgeConfig:
    """The table of a judge that is code. If it lists no criteria, they are those of its labels."""
    if config.criterion or verdicts_in(config) is not None or config.labels is None:
        return config
    try:
        sheet = label_sheet(project.file(config.labels), config.columns, config.encoding)
        if len(parts := by_criterion(sheet, None)) < 2:
            return config
        verdicts = verdicts_for(parts, config.scale)
    except InputError:  # an evaluation needs no labels, and a calibration reports their faults
        return config
    return JudgeConfig.model_validate(config.model_dump() | {"verdicts": verdicts})


def verdicts_for(labels: Mapping[str, Sheet], scale: object) -> dict[str, dict[str, str]]:
    """A `verdicts` for these criteria, each on the scale of its labels unless the judge has one."""
    return {name: {} if scale else {"scale": str(infer_scale(one))} for name, one in labels.items()}
