"""Several judges on the same cases: which are worse than the best, and which is cheapest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from calibrate.calibration.costs import rates
from calibrate.calibration.result import MAX_ERROR_SHARE, Calibration, ResultSet
from calibrate.gating.change import Change
from calibrate.render.display import Displayable
from calibrate.stats.difference import kappa_difference
from calibrate.stats.interval import Estimate


@dataclass(frozen=True)
class Candidate:
    """One judge of a comparison. Cost and latency are None where they are not known."""

    result: Calibration
    difference: Estimate | None
    """Its kappa less the best judge's, on the cases that both answered. None for the best."""
    usd_per_1000: float | None
    seconds: float | None
    """The mean time that a verdict's calls took."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def worse(self) -> bool:
        """Whether it is shown to be worse than the best."""
        return bool(
            self.difference and self.difference.high is not None and self.difference.high < 0
        )

    @property
    def measured(self) -> bool:
        return _measured(self.result)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    """Judges of one criterion. A loss of kappa under `margin` is taken not to matter."""

    results: Sequence[Calibration]
    costs: Mapping[str, float]
    """Dollars for 1,000 verdicts, by judge, where a run's own usage does not say."""
    margin: float = 0.05

    @property
    def name(self) -> str:
        return self.criterion or "all judges"

    @property
    def criterion(self) -> str | None:
        return self.results[0].criterion

    @cached_property
    def ranking(self) -> list[Candidate]:
        """By kappa, highest first; last come those with too many errors to be ranked."""
        ranked = sorted(
            self.results, key=lambda r: (not _measured(r), -(r.kappa.value or 0), r.name)
        )
        return [self._contender(result, ranked[0]) for result in ranked]

    @property
    def best(self) -> Candidate | None:
        return self.ranking[0] if self.ranking[0].measured else None

    @property
    def level(self) -> list[Candidate]:
        """The best judge, and those not shown to be worse."""
        return [one for one in self.ranking if one.measured and not one.worse]

    @property
    def cheapest(self) -> Candidate | None:
        """The cheapest of `level` among those whose cost is known."""
        priced = [one for one in self.level if one.usd_per_1000 is not None]
        return min(priced, key=lambda one: one.usd_per_1000 or 0.0, default=None)

    @property
    def undecided(self) -> list[Candidate]:
        """Those of `level` that might yet be worse by more than `margin`: too few labels tell."""
        return [
            one
            for one in self.level
            if one.difference and (one.difference.low is None or one.difference.low < -self.margin)
        ]

    def labels_needed(self, one: Candidate) -> int | None:
        """Roughly how many labelled cases would narrow its difference to `margin` either way."""
        found = one.difference
        if found is None or found.low is None or found.high is None or not self.margin:
            return None
        # It is settled once the interval leaves out either 0 or the margin.
        room = max(abs(found.value or 0), self.margin - abs(found.value or 0))
        more = max(1.2, ((found.high - found.low) / 2 / room) ** 2)
        return math.ceil(one.result.cases * more / 10) * 10

    def to_dict(self) -> dict[str, Any]:
        from calibrate.report.comparison import comparison_entry

        return comparison_entry(self)

    def __repr__(self) -> str:
        from calibrate.report.comparison import describe_comparison

        return describe_comparison(self)

    def _contender(self, result: Calibration, best: Calibration) -> Candidate:
        usd, seconds = rates(result)
        difference = None if result is best else _difference(result, best)
        return Candidate(result, difference, self.costs.get(result.name, usd), seconds)


class Comparisons(ResultSet[Comparison]):
    """A `Comparison` for each criterion."""

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))


def _measured(result: Calibration) -> bool:
    """A judge that skips its hard cases would otherwise rank first."""
    answers = result.unanswered <= MAX_ERROR_SHARE * result.cases
    return answers and not result.doubts and result.kappa.value is not None


def _difference(result: Calibration, best: Calibration) -> Estimate:
    change = Change.between(result, best)
    cases, human_labels = change.shared, best.human_labels
    ours, theirs = (side.calls.take(cases) for side in (change.before, change.after))
    humans, design = human_labels.shares.take(cases), human_labels.design.take(cases)
    return kappa_difference(humans, ours, theirs, change.after.distance, design)
