"""Whether a judge in use is one that was calibrated."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from calibrate.metrics.base import Metric
from calibrate.project.fingerprint import fingerprint
from calibrate.project.lock import FILE, Lock, Locked


@dataclass(frozen=True)
class CalibrationStatus:
    """A metric's place in calibrate.lock. `locked` is its entry there, if it has one."""

    state: Literal["calibrated", "waived", "changed since", "not calibrated"]
    locked: Locked | None = None

    @property
    def calibrated(self) -> bool:
        """Whether this very judge, at this threshold, was accepted."""
        return self.state in ("calibrated", "waived")

    @property
    def kappa(self) -> float | None:
        return self.locked.figures["kappa"] if self.locked and self.calibrated else None

    @property
    def generated(self) -> dict[str, object] | None:
        """The steps that the judge was calibrated with, for a `Sampler` to use again."""
        return self.locked.generated if self.locked and self.calibrated else None

    def __str__(self) -> str:
        if self.locked is None:
            return self.state
        if not self.calibrated:
            return f"changed since it was calibrated on {self.locked.accepted}"
        waived = ", accepted under a waiver" * (self.state == "waived")
        return f"kappa {self.kappa:.2f} on {self.locked.accepted}{waived}"


def standing(metric: Metric, root: Path) -> CalibrationStatus:
    """Look a metric up in the lock under `root`: by what it is, or failing that by its name."""
    path = root / FILE
    if not path.is_file():
        return CalibrationStatus("not calibrated")
    judges = _load(path.resolve(), path.stat().st_mtime_ns).judges
    own = (fingerprint(metric), metric.threshold, metric.cuts and list(metric.cuts))
    for _, locked in sorted(judges.items(), key=lambda entry: entry[0] != metric.name):
        if own[0] is not None and own == (locked.fingerprint, locked.threshold, locked.cuts):
            return CalibrationStatus("waived" if locked.waiver else "calibrated", locked)
    if (named := judges.get(metric.name)) is None or named.fingerprint is own[0] is None:
        return CalibrationStatus("not calibrated")
    return CalibrationStatus("changed since", named)


@lru_cache(maxsize=4)
def _load(path: Path, _modified: int) -> Lock:
    return Lock.load(path)
