"""Why a judge disagrees with people: its biases, its weak slices, and doubtful labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from calibrate.calibration import bias
from calibrate.calibration.analysis import Analysis, input_notes
from calibrate.calibration.bias import Probe, UnmeasurableError
from calibrate.calibration.result import Calibration, ResultSet
from calibrate.calibration.slices import Slice, slices
from calibrate.core.errors import InputError, unknown
from calibrate.core.usage import Usage
from calibrate.diagnostics.suspects import Suspect
from calibrate.stats.effects import discoveries
from calibrate.stats.interval import Estimate

RECORDED = ("position", "leniency", "length", "self_preference")
LIVE = ("formatting", "padding", "injection")

Probers = Mapping[str, Callable[[], Probe]]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Diagnosis(Analysis):
    """What the probes found in one judge."""

    scale: str
    kappa: Estimate
    probes: dict[str, Probe]
    skipped: dict[str, str]
    """What each probe that could not be run needs."""
    slices: list[Slice]
    doubts: Sequence[str] = ()
    """Why the calls behind these figures cannot be relied on. Usually empty."""
    usage: Usage | None = None
    """Of the live probes."""

    @property
    def flagged(self) -> list[str]:
        """The biases that noise does not explain, the largest first."""
        ranked = sorted(self.probes.values(), key=lambda probe: -probe.size)
        return [probe.name for probe in ranked if probe.flagged]

    @property
    def weak_slices(self) -> list[Slice]:
        return [one for one in self.slices if one.flagged]

    def to_dict(self) -> dict[str, Any]:
        from calibrate.render.document import usage_entry

        usage = self.usage and usage_entry(self.usage)
        return {**super().to_dict(), "flagged": self.flagged, "usage": usage}

    @property
    def recommendation(self) -> str:
        from calibrate.diagnostics.view import recommend

        return recommend(self)

    def __repr__(self) -> str:
        from calibrate.diagnostics.view import describe

        return describe(self)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnoses(ResultSet[Diagnosis]):
    """A `Diagnosis` for each judge, and the labels that they all oppose."""

    suspects: Sequence[Suspect] = ()

    def to_dict(self) -> dict[str, Any]:
        judges = [one.to_dict() for one in self.judges]
        return {"judges": judges, "suspect_labels": list(map(asdict, self.suspects))}

    def __repr__(self) -> str:
        from calibrate.diagnostics.view import describe_all

        return describe_all(self)


def recorded_probers(result: Calibration, own: str | None) -> Probers:
    """The probes that need no call and suit the scale."""
    first = bias.position if result.scale.kind == "pairwise" else bias.leniency
    return {
        first.__name__: partial(first, result),
        "length": partial(bias.length, result),
        "self_preference": partial(bias.self_preference, result, own),
    }


def run_probers(probers: Probers) -> tuple[dict[str, Probe], dict[str, str]]:
    """The probes, flagged with false discoveries controlled among them, and those skipped."""
    probes, skipped = [], {}
    for name, prober in probers.items():
        try:
            probes.append(prober())
        except UnmeasurableError as error:
            skipped[name] = str(error)
    flags = discoveries(np.array([probe.p for probe in probes])).tolist()
    flagged = (replace(probe, flagged=flag) for probe, flag in zip(probes, flags, strict=True))
    return {probe.name: probe for probe in flagged}, skipped


def diagnose(
    result: Calibration, probers: Probers, doubts: Sequence[str] = (), usage: Usage | None = None
) -> Diagnosis:
    probes, skipped = run_probers(probers)
    return Diagnosis(
        name=result.name,
        criterion=result.criterion,
        scale=result.scale.kind,
        kappa=result.kappa,
        probes=probes,
        skipped=skipped,
        slices=slices(result),
        doubts=[*([result.mismatch] if result.mismatch else result.doubts), *doubts],
        usage=usage,
        notes=input_notes(result),
    )


def check_names(limits: Mapping[str, float], known: Iterable[str] = (*RECORDED, *LIVE)) -> None:
    """Refuse a `max_bias` that names no probe, or whose limit could never be met or missed."""
    for name, limit in limits.items():
        if name not in known:
            raise unknown("probe", name, known, "max_bias")
        if not 0 < limit < 1:
            raise InputError(f"max_bias, {name}: a limit lies between 0 and 1; got {limit!r}.")
