"""The judges that `calibrate compare` is asked about: a project's own, and each on other models."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from calibrate.calibration.analysis import check_costs
from calibrate.core.errors import InputError, unknown
from calibrate.core.usage import UnitCost
from calibrate.gating.limits import Limits
from calibrate.gating.run import swap_command
from calibrate.judging.status import lock_under
from calibrate.project.config import Project
from calibrate.project.judges import Judge, load_judges, with_model


@dataclass(frozen=True)
class Contender:
    judge: Judge
    name: str
    limits: Limits
    present: bool
    by_default: bool
    """Whether it is `present` though the user named no baseline."""
    excluded: bool
    usd_per_1000: float | None
    swap_command: str

    def cost(self, measured: UnitCost) -> float | None:
        return measured.usd_per_1000 if self.usd_per_1000 is None else self.usd_per_1000


@dataclass(frozen=True, kw_only=True)
class Field:
    """What the command line says of the judges. Any of them may be named by its model."""

    names: Sequence[str] = ()
    models: Sequence[str] = ()
    base_url: str | None = None
    repeats: int | None = None
    baseline: str | None = None
    exclude: Collection[str] = ()
    costs: Mapping[str, float] = field(default_factory=dict)
    prices: Mapping[str, dict[str, float]] = field(default_factory=dict)
    limits: Mapping[str, float | None] = field(default_factory=dict)

    def contenders(self, project: Project) -> tuple[list[Contender], list[str]]:
        """The contenders, and why any judge was left out."""
        judges, skipped = self._load(project, None)
        own = len(judges)
        for model in dict.fromkeys(self.models):
            swapped, unsuited = self._load(project, model)
            known = [judge.config for judge in judges]
            judges += [judge for judge in swapped if judge.config not in known]
            skipped += unsuited
        names = {name for judge in judges for name in self._names(judge)}
        given = {"--exclude": self.exclude, "--baseline": [self.baseline]}
        for option, wanted in given.items():
            for name in set(filter(None, wanted)) - names:
                raise unknown("judge or model", name, sorted(names), option)
        check_costs(self.costs, names)
        for model in self.prices.keys() - (models := {str(one.config.model) for one in judges}):
            raise unknown("model", model, sorted(models), "--prices")
        present = self._present(judges, own)
        found = [self._contender(judge, at in present) for at, judge in enumerate(judges)]
        if all(one.excluded for one in found):
            raise InputError("every judge is excluded. Name another with --model.")
        return [one for one in found if one.present or not one.excluded], skipped

    def _load(self, project: Project, model: str | None) -> tuple[list[Judge], list[str]]:
        """The judges on `model` or their own, at the prices that were given for it."""
        url, tables = model and self.base_url, dict(project.judges)
        for name, table in project.judges.items():
            if prices := self.prices.get(str(model or table.model)):
                tables[name] = with_model(table, model, url).model_copy(update={"prices": prices})
        judges, skipped = load_judges(replace(project, judges=tables), self.names, model, url)
        return [replace(judge, project=project) for judge in judges], skipped

    def _present(self, judges: Sequence[Judge], own: int) -> list[int]:
        """The judge that is named, or whose model is being swapped, or that alone was accepted."""
        if self.baseline:
            return [at for at, judge in enumerate(judges) if self.baseline in self._names(judge)]
        lock = lock_under(judges[0].project.root)
        if len({judge.metric.name for judge in judges}) == 1:
            return list(range(own))
        accepted = [at for at in range(own) if lock.entry(judges[at].metric)]
        return accepted if len({judges[at].metric.name for at in accepted}) == 1 else []

    def _names(self, judge: Judge) -> list[str]:
        """What it is shown as, and then its model."""
        name, model = judge.metric.name, judge.config.model
        if model is None:
            return [name]
        return [f"{name} ({model})" if self.models else name, model]

    def _contender(self, judge: Judge, present: bool) -> Contender:
        names = self._names(judge)
        return Contender(
            judge.with_settings(repeats=self.repeats),
            names[0],
            Limits.of(judge.config, **self.limits),
            present,
            present and not self.baseline,
            any(name in self.exclude for name in names),
            next((self.costs[name] for name in names if name in self.costs), None),
            swap_command(judge),
        )
