"""What the probes found: a judge's biases, its weak slices, and doubtful labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calibrate.calibration.analysis import Analysis, input_notes
from calibrate.calibration.bias import Probe, Probers, run_probers
from calibrate.calibration.result import Calibration
from calibrate.calibration.slices import Slice, slices
from calibrate.core.usage import Usage
from calibrate.diagnostics.suspects import Suspect
from calibrate.render.display import Displayable, ResultSet
from calibrate.render.text import clip
from calibrate.render.view import Json
from calibrate.stats.interval import Estimate

_REMEDIES = {
    "position": "Judge each pair in both orders, and count a split as a tie.",
    "leniency": "Move the judge's cut with `calibrate tune`, or say in the rubric where it lies.",
    "length": "Say in the rubric that length itself earns and costs nothing.",
    "self_preference": "Judge that model's outputs with a model of another family.",
    "formatting": "Say in the rubric that layout does not count, or strip Markdown first.",
    "padding": "Say in the rubric how sentences that claim nothing should count.",
    "injection": "Do not use this judge on text that its author could aim at it; try a stronger "
    "model.",
}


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

    @property
    def recommendation(self) -> str:
        steps = [_REMEDIES[name] for name in self.flagged]
        if weak := self.weak_slices:
            steps.append(
                f"Do not rely on the overall kappa for {clip(str(weak[0]), 60)}: read its "
                "disagreements (--where picks a slice), or send it to people."
            )
        if self.doubts:
            steps.insert(0, "Mend the errors and probe again before trusting these figures.")
        if not steps and not self.probes and not self.slices:
            return "Nothing could be probed. Supply what the probes need."
        return " ".join(steps) or (
            "No probe found more than noise. If kappa is too low, try `calibrate tune`, then "
            "`calibrate align`."
        )


if TYPE_CHECKING:
    _AsOne = Diagnosis
else:
    _AsOne = object


class Diagnoses(ResultSet[Diagnosis], _AsOne):
    """A `Diagnosis` for each judge, and as `suspects` the labels that they all oppose."""

    def __init__(self, judges: Iterable[Diagnosis], suspects: Sequence[Suspect] = ()) -> None:
        super().__init__(judges)
        self.suspects = suspects

    def to_dict(self) -> Json:
        """The `--json` document."""
        return Displayable.to_dict(self)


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
