"""Whether a judge in use is one that was calibrated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from calibrate.core.identity import digest
from calibrate.metrics.base import Metric
from calibrate.metrics.command import Command
from calibrate.metrics.criterion import OnCriterion, each_criterion, full_name, whole_of
from calibrate.metrics.identity import described, fingerprint, shown_definition, sources_of
from calibrate.models import LocalModel
from calibrate.project.code import expect_files
from calibrate.project.lock import FILE, Lock, Locked


@dataclass(frozen=True)
class CalibrationStatus:
    """A metric's entry in calibrate.lock, if it has one."""

    locked: Locked | None = None
    calibrated: bool = False
    """Whether the entry is for this same judge, at this threshold."""
    other_models: tuple[str, ...] = ()
    """The models that now answer for it, and did not when it was calibrated."""

    @classmethod
    def of(cls, metric: Metric, lock: Lock) -> "CalibrationStatus":
        """Look a metric up by what it is, or failing that by its name."""
        if len(criteria := each_criterion(metric)) > 1:  # it stands as its worst criterion does
            each = (cls.of(one, lock) for one in criteria)
            return min(each, key=lambda status: (status.calibrated, status.kappa or 0.0))
        cut = metric.threshold, metric.cuts and list(metric.cuts)
        for locked in same_judge(metric, lock):
            if cut == (locked.threshold, locked.cuts):
                return cls(locked, calibrated=True)
        named = lock.entry(metric)
        return cls(named if named and (named.fingerprint or fingerprint(metric)) else None)

    def answered_by(self, models: Mapping[str, set[str]]) -> "CalibrationStatus":
        """The status, now that it is known which models answered."""
        known = self.locked.models if self.locked and self.calibrated else {}
        others = {n for asked in known for n in models.get(asked, set()) - set(known[asked])}
        return CalibrationStatus(self.locked, False, tuple(sorted(others))) if others else self

    @property
    def kappa(self) -> float | None:
        """The held-out kappa where there is one, since work on the other cases flatters theirs."""
        figures = self.locked.figures if self.locked and self.calibrated else {}
        found: float | None = figures.get("heldout_kappa", figures.get("kappa"))
        return found

    def __str__(self) -> str:
        if self.locked is None:
            return "not calibrated"
        if self.other_models:
            return f"not calibrated: the provider now answers as {', '.join(self.other_models)}"
        if not self.calibrated:
            return f"changed since it was calibrated on {self.locked.accepted}"
        waived = ", accepted under a waiver" if self.locked.waiver else ""
        return f"kappa {self.kappa:.2f} on {self.locked.accepted}{waived}"


def is_judge(metric: Metric) -> bool:
    """Whether it asks a model, or is a team's own judge. Any other function is a plain check."""
    if metric.models or isinstance(whole_of(metric), Command):
        return True
    return sources_of(metric).listed and bool(described(metric).code)


def same_judge(metric: Metric, lock: Lock) -> list[Locked]:
    """The entries that have the metric's fingerprint, the one of its own name first."""
    if not lock.judges:
        return []
    expect_files(metric, lock)
    if (own := fingerprint(metric)) is None:
        return []
    ranked = sorted(lock.judges.items(), key=lambda entry: entry[0] != full_name(metric))
    if isinstance(metric, OnCriterion):
        ranked = [entry for entry in ranked if entry[0].endswith(f".{metric.criterion}")]
    return [
        locked
        for _, locked in ranked
        if locked.fingerprint == own and _same_weights(locked, metric)
    ]


def is_judge_of(locked: Locked, metric: Metric) -> bool:
    """Whether an entry's scores are sure to be this judge's."""
    own = fingerprint(metric)
    return own is not None and locked.fingerprint == own and _same_weights(locked, metric)


def _same_weights(locked: Locked, metric: Metric) -> bool:
    """A hub's branch moves. Where this machine holds a local model, the commit must be the same."""
    here = {m.label: m.on_this_machine() for m in metric.models if isinstance(m, LocalModel)}
    return all(now in locked.models.get(label, [now]) for label, now in here.items() if now)


def lock_under(root: Path) -> Lock:
    """The lock in a folder. It is read once for all of a test suite's assertions."""
    if not (path := root / FILE).is_file():
        return Lock()
    found = path.stat()
    return _load(path.resolve(), (found.st_ino, found.st_size, found.st_mtime_ns))


@lru_cache(maxsize=4)
def _load(path: Path, _state: object) -> Lock:
    return Lock.load(path)


def version_of(judge: Metric | Locked) -> str | None:
    """A hash of all that decides a judge's verdicts. None where that cannot be known."""
    known = judge.fingerprint if isinstance(judge, Locked) else fingerprint(judge)
    if known is None:  # code with no version is known by its files, where it has any
        whole = judge.definition if isinstance(judge, Locked) else shown_definition(judge)
        known = digest(whole) if whole and whole.get("files") else None
    return known and digest([known, float(judge.threshold), list(map(float, judge.cuts or ()))])
