"""What `tune` and `align` found for a judge. Every figure is on held-out groups of cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate.calibration.analysis import Analysis
from calibrate.core.column import Floats
from calibrate.render.display import Displayable, ResultSet
from calibrate.render.view import Json
from calibrate.stats.cuts import Gain
from calibrate.stats.interval import Estimate
from calibrate.tuning.panels import Panels

if TYPE_CHECKING:
    from calibrate.metrics.base import Metric


@dataclass(frozen=True)
class Point:
    """On a reliability curve: the chance that was given, and how often people then passed."""

    predicted: float
    observed: Estimate
    share: float


@dataclass(frozen=True)
class ProbabilityCalibration:
    """The chance that a person passes a case, by score. Call it with a score or an array."""

    method: str
    brier: Estimate
    ece: float
    curve: list[Point]
    scores: list[float]
    chances: list[float]

    def __call__(self, score: float | Floats) -> Any:
        return np.interp(score, self.scores, self.chances)


@dataclass(frozen=True)
class Band:
    """Scores from `low` up to `high` go to a person. Lower ones fail, and higher ones pass."""

    low: float
    high: float
    coverage: float
    """The share of cases that the judge still decides."""
    agreement: Estimate
    """With people, on those cases."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Tuning(Analysis):
    """One judge's best cut, and on a binary scale its chances and review bands."""

    cases: int
    kappa: Estimate
    agreement: Estimate
    gain: Gain | None = None
    """From the present cut to one fitted on other cases. None where there is nothing to cut."""
    threshold: float | None = None
    cuts: list[float] | None = None
    """Like `threshold`, fitted on every case, and None unless the gain is clear."""
    calibrations: Sequence[ProbabilityCalibration] = ()
    """Isotonic, logistic and the raw score, by rising Brier score."""
    bands: Sequence[Band] = ()
    target: float = 0.95
    by_votes: bool = False
    """Whether a case's score is the share of its calls that pass."""

    @property
    def improved(self) -> bool:
        return self.gain is not None and self.gain.clear

    @property
    def chance(self) -> ProbabilityCalibration | None:
        """The better of the two fitted calibrations."""
        return next((one for one in self.calibrations if one.method != "raw"), None)

    @property
    def band(self) -> Band | None:
        """The narrowest band whose agreement's lower bound reaches `target`, if one is needed."""
        reaching = (band for band in self.bands if (band.agreement.low or 0) >= self.target)
        return next(reaching, None) if (self.agreement.value or 0) < self.target else None

    @property
    def settings(self) -> dict[str, Any]:
        """What to change in the judge, as in `dataclasses.replace(judge, **tuning.settings)`."""
        found = {"threshold": self.threshold, "cuts": self.cuts and tuple(self.cuts)}
        return {key: value for key, value in found.items() if value is not None}

    @property
    def as_toml(self) -> str:
        """The `settings` as a line of calibrate.toml, or nothing."""
        if self.cuts:
            return f"cuts = [{', '.join(f'{cut:.10g}' for cut in self.cuts)}]"
        return "" if self.threshold is None else f"threshold = {self.threshold:.10g}"

    @property
    def recommendation(self) -> str:
        steps = ["Keep the judge's cut." if self.gain else "There is no cut to tune."]
        if self.improved:
            steps = [
                f"Set {self.as_toml} (--save writes it to calibrate.toml). Quote the held-out "
                "kappa: on these same cases it will read a little higher."
            ]
        if band := self.band:
            steps.append(
                f"Send scores from {band.low:g} up to {band.high:g} to a person: that is "
                f"{1 - band.coverage:.0%} of cases, and the rest agree "
                f"{band.agreement:.0%} of the time."
            )
        elif self.bands and (self.agreement.value or 0) < self.target:
            near = any((one.agreement.value or 0) >= self.target for one in self.bands)
            steps.append(
                f"No band of up to half the cases is shown to bring agreement to {self.target:.0%}"
                + (", though with more labels one might be." if near else ".")
            )
        if not (self.improved or self.band):
            steps.append(self.next_step)
        return " ".join(steps)


if TYPE_CHECKING:
    _AsOne = Tuning
else:
    _AsOne = object


class Tunings(ResultSet[Tuning], _AsOne):
    """A `Tuning` for each judge, and the `panels` that those with the same labels could form."""

    def __init__(self, judges: Iterable[Tuning], panels: Sequence[Panels] = ()) -> None:
        super().__init__(judges)
        self.panels = panels

    def to_dict(self) -> Json:
        """The `--json` document."""
        return Displayable.to_dict(self)


@dataclass(frozen=True)
class Proposal:
    """One revision. `training_gain` picks among them, and is no evidence of a real gain."""

    reason: str
    training_gain: float
    round: int = 1


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Alignment(Analysis):
    """What came of trying to improve a rubric. Only a revision that won is offered."""

    training_cases: int
    held_out_cases: int
    budget: int
    requests: int = 0
    cost_usd: float | None = 0.0
    proposals: Sequence[Proposal] = ()
    gain: Gain | None = None
    """On the held-out cases, for the proposal that did best in training."""
    doubts: Sequence[str] = ()
    """Why the search could not be completed. Usually empty."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What to change in the judge. Empty unless the revision won."""
    diff: str | None = None
    judge: "Metric | None" = None
    """The revised judge, if it won."""

    @property
    def improved(self) -> bool:
        return bool(self.settings)

    @property
    def recommendation(self) -> str:
        if self.improved:
            return (
                "Read the diff, and apply it if it says what you mean (--save does, with no new "
                "call). Quote the held-out kappa: the training cases will flatter the new rubric."
            )
        if self.doubts:
            return "Keep the rubric. Mend the errors, or raise the budget, and try again."
        return "Keep the rubric. More labels or a stronger proposer may find what this did not."
