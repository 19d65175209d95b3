"""The criteria of a judge that gives several verdicts at once, and such a judge on one of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.scale import Scale, canonical
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric
from calibrate.models import JudgeModel

Verdicts = Mapping[str, str | Mapping[str, Any]]
"""By criterion, the path to its verdict, or a table of `Criterion`'s fields."""


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """One entry of `verdicts`: where a verdict is found, and how it is scored."""

    path: str | None = None
    pattern: str | None = None
    reason: str | None = None
    scale: str | Scale | None = None
    pass_label: str | None = None
    threshold: float | None = None
    cuts: tuple[float, ...] | None = None

    @classmethod
    def of(cls, given: object, scale: str | Scale | None, pass_label: str | None) -> "Criterion":
        """Read an entry. One that has no scale of its own is on `scale`, the judge's."""
        if not isinstance(given, str | Mapping):
            raise InputError(f"expected a path or a table; got {given!r:.60}.")
        table: dict[str, Any] = {"path": given} if isinstance(given, str) else dict(given)
        for key in table.keys() - (known := [field.name for field in fields(cls)]):
            raise unknown("key", key, known)
        for key in table.keys() & {"path", "pattern", "reason"}:
            if not isinstance(table[key], str) or not table[key]:
                raise InputError(f"{key} is a text; got {table[key]!r:.60}.")
        if "path" in table and "pattern" in table:
            raise InputError("give a path or a pattern, not both.")
        if "scale" not in table:
            table = {"scale": scale, "pass_label": pass_label} | table
        if table.get("pass_label") is not None:
            table["pass_label"] = str(table["pass_label"])
        if (cuts := table.get("cuts")) is not None:
            if not isinstance(cuts, list | tuple):
                raise InputError(f"cuts is a list of numbers; got {cuts!r:.60}.")
            table["cuts"] = tuple(cuts)
        found = cls(**table)
        return replace(found, scale=found.labels)

    @property
    def labels(self) -> Scale:
        return Scale.parse(self.scale or "binary", self.pass_label)

    def definition(self) -> Definition:
        """What can change a raw score."""
        found = {"path": self.path, "pattern": self.pattern, "pass_label": self.labels.pass_label}
        return {"scale": str(self.labels)} | {k: v for k, v in found.items() if v is not None}


def read_verdicts(
    verdicts: object, scale: str | Scale | None = None, pass_label: str | None = None
) -> dict[str, Criterion]:
    if not isinstance(verdicts, Mapping) or not verdicts:
        raise InputError(
            'verdicts names each criterion and where its verdict is, as in { correct = "correct" }.'
        )
    criteria = {}
    for name, given in verdicts.items():
        try:
            criteria[str(name)] = one = Criterion.of(given, scale, pass_label)
            if one.pattern is not None and re.compile(one.pattern).groups > 1:
                raise InputError("a pattern has one group, the verdict. Write others as (?:...).")
        except (InputError, re.error) as error:
            raise InputError(f"verdicts.{name}: {error}") from None
    if len({canonical(name) for name in criteria} - {""}) < len(verdicts):
        raise InputError(f"the criteria of verdicts must differ; got {listing(verdicts)}.")
    return criteria


@dataclass(frozen=True, kw_only=True)
class OnCriterion(Metric):
    """A judge of several criteria, as the judge of one. All of them share `whole`'s calls."""

    whole: Metric
    criterion: str
    scale: Scale

    @property
    def _whole(self) -> Metric:
        return self.whole

    @property
    def reads(self) -> tuple[str, ...]:
        return self.whole.reads

    @property
    def labels(self) -> Scale:
        return self.scale

    @property
    def judge_model(self) -> JudgeModel | None:
        return self.whole.judge_model

    @property
    def models(self) -> tuple[JudgeModel, ...]:
        return self.whole.models

    def missing(self, case: Case) -> list[str]:
        return self.whole.missing(case)

    def check(self) -> None:
        self.whole.check()

    def definition(self) -> Definition | None:
        return self.whole.definition()

    async def generate(self, ask: Ask) -> Definition:
        return await self.whole.generate(ask)

    def completed(self, generated: Definition) -> Metric:
        return self.whole.completed(generated)

    async def measure(self, case: Case, ask: Ask) -> Score:
        return self.pick(await self.whole.measure(case, ask))

    def pick(self, score: Score) -> Score:
        """This criterion's part of the whole judge's score."""
        if score.value is None and not (score.criteria or score.orders):
            return score
        for name, part in score.criteria.items():
            if canonical(name) == canonical(self.criterion):
                return part
        given = f"verdicts on {listing(score.criteria)}" if score.criteria else "a single verdict"
        said = f"The judge gave {given}, and none on {self.criterion!r}."
        return Score.failed("missing_criterion", said)


def criteria_of(metric: Metric) -> Mapping[str, Criterion]:
    """The criteria that a metric declares in `verdicts`, if it does."""
    criteria: Mapping[str, Criterion] = getattr(metric, "_criteria", {})
    return criteria


def criterion_of(metric: Metric) -> str | None:
    """The criterion of a metric that declares just one."""
    if isinstance(metric, OnCriterion):
        return metric.criterion
    names = list(criteria_of(metric))
    return names[0] if len(names) == 1 else None


def each_criterion(
    metric: Metric, criteria: Mapping[str, Criterion] | None = None, wanted: str | None = None
) -> list[Metric]:
    """A metric for each of several criteria, or for the one `wanted`; or else the metric alone."""
    criteria = criteria or criteria_of(metric)
    if len(criteria) < 2:
        return [metric]
    if wanted is not None:
        named = {
            name: one for name, one in criteria.items() if canonical(name) == canonical(wanted)
        }
        if not named:
            raise unknown("criterion", wanted, criteria)
        criteria = named
    return [
        OnCriterion(
            whole=metric,
            criterion=name,
            scale=one.labels,
            name=metric.name,
            threshold=metric.threshold if one.threshold is None else one.threshold,
            cuts=one.cuts,
            example_cases=metric.example_cases,
        )
        for name, one in criteria.items()
    ]


def settle_criteria(metric: Metric) -> None:
    """Check a new metric's criteria. The threshold and cuts of a lone one become the metric's."""
    criteria = criteria_of(metric)
    if len(criteria) > 1 and metric.cuts is not None:
        raise InputError("with several criteria, put `cuts` in the table of the one to cut.")
    for one in criteria.values() if len(criteria) == 1 else ():
        for setting in ("threshold", "cuts"):
            if (own := getattr(one, setting)) is not None:
                object.__setattr__(metric, setting, own)
    each_criterion(metric)


def whole_of(metric: Metric) -> Metric:
    return metric._whole


def full_name(metric: Metric) -> str:
    """`NAME`, or `NAME.criterion` for one criterion of several. The lock files it under this."""
    return f"{metric.name}.{metric.criterion}" if isinstance(metric, OnCriterion) else metric.name
