"""What the probes found: a judge's biases, its weak slices, and doubtful labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from calibrate.calibration.analysis import Analysis, input_notes, next_step
from calibrate.calibration.bias import Probe, Probers, run_probers
from calibrate.calibration.result import Calibration
from calibrate.calibration.slices import Slice, slices
from calibrate.core.usage import Usage
from calibrate.render.display import Displayable, ResultSet
from calibrate.render.text import clip
from calibrate.render.view import Json
from calibrate.stats.interval import Estimate
from calibrate.stats.kappa import kappa_value
from calibrate.stats.shares import totals

LEAST_KAPPA = 0.4
LEAST_KAPPA_ALONE = 0.6
MOST_FLIP_RATE = 0.2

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


@dataclass(frozen=True)
class Suspect:
    """A label that `calls` calls of `judges` judges, and `peers` other annotators, all oppose."""

    id: str
    criterion: str | None
    annotator: str
    label: str
    verdict: str
    judges: int
    calls: int
    peers: int


def steady(result: Calibration, least_kappa: float) -> bool:
    """Whether a judge is worth hearing about a label."""
    flips = result.jitter.flip_rate if result.jitter else 0.0
    kappa = kappa_value(result.paired, result.distance) or 0.0
    return kappa >= least_kappa and flips <= MOST_FLIP_RATE


def suspects(results: Sequence[Calibration]) -> list[Suspect]:
    """For judges that share their labels, the labels to look at again, the likeliest first.

    It takes two calls or more, all against the label, and no other annotator on its side.
    """
    heard = [result for result in results if steady(result, LEAST_KAPPA)]
    if not heard or (len(heard) == 1 and not steady(heard[0], LEAST_KAPPA_ALONE)):
        return []
    reference, size = heard[0].reference, heard[0].cases
    scale, labels = reference.scale, reference.given
    calls = np.sum([result.calls.counts for result in heard], axis=0)
    judges = np.sum([result.calls.counts > 0 for result in heard], axis=0)
    lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
    for result in heard:
        np.minimum.at(lowest, result.calls.case, result.calls.value)
        np.maximum.at(highest, result.calls.case, result.calls.value)
    case, value = reference.case.codes, labels.value
    if scale.kind == "ordinal":  # a neighbouring level is a matter of taste, not a slip
        apart = np.maximum(lowest[case] - value, value - highest[case])
        opposed = (calls[case] > 0) & (apart >= (scale.high - scale.low) / 2)
    else:
        opposed = (lowest == highest)[case] & (lowest[case] != value) & (lowest[case] <= scale.high)
    peers = np.bincount(case)[case] - 1
    alone = opposed & (totals(case, opposed, size)[case] == 1) & (calls[case] > 1)
    found = [
        Suspect(
            labels.case[row],
            heard[0].criterion,
            labels.rater[row],
            scale.label(value[row]),
            scale.label(float(lowest[at] + highest[at]) / 2),
            int(judges[at]),
            int(calls[at]),
            int(peers[row]),
        )
        for row, at in zip(np.flatnonzero(alone).tolist(), case[alone].tolist(), strict=True)
    ]
    return sorted(found, key=lambda one: (-one.peers, -one.calls, one.id, one.annotator))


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
            return f"Nothing could be probed. {self.next_step}"
        return " ".join(steps) or f"No probe found more than noise. {self.next_step}"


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
        next_step=next_step(result),
    )
