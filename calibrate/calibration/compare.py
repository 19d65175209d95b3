"""Several judges on the same cases: which are worse than the best, and which is cheapest."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from calibrate.calibration.analysis import Results, listed, on_same_labels, sharing_labels
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.verdict import MAX_DROP, MAX_ERROR_SHARE
from calibrate.render.display import Displayable, ResultSet
from calibrate.render.text import clip
from calibrate.stats.interval import Estimate
from calibrate.stats.kappa import kappa_difference
from calibrate.stats.regression import TOLERANCE

_MOST_NAMES = 4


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
        high = self.difference.high if self.difference else None
        return high is not None and high < 0

    @property
    def measured(self) -> bool:
        """Whether it has a kappa, and few enough errors to be ranked."""
        return _measured(self.result)

    @property
    def good_enough(self) -> bool:
        """Whether its kappa reaches its own floor."""
        return self.measured and (self.result.kappa.value or 0) >= self.result.min_kappa - TOLERANCE


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    """Judges of one criterion. A loss of kappa under `margin` is taken not to matter."""

    results: Sequence[Calibration]
    costs: Mapping[str, float]
    """Dollars for 1,000 verdicts, by judge, where a run's own usage does not say."""
    margin: float = MAX_DROP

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
        return [self._candidate(result, ranked[0]) for result in ranked]

    @property
    def best(self) -> Candidate | None:
        """The judge with the highest kappa. None if none can be ranked."""
        return self.ranking[0] if self.ranking[0].measured else None

    @property
    def not_worse(self) -> list[Candidate]:
        """The best judge, and those not shown to be worse."""
        return [one for one in self.ranking if one.measured and not one.worse]

    @property
    def cheapest(self) -> Candidate | None:
        """The cheapest of `not_worse` with a known cost; if any reach their floors, of those."""
        priced = [one for one in self._usable or self.not_worse if one.usd_per_1000 is not None]
        return min(priced, key=lambda one: one.usd_per_1000 or 0.0, default=None)

    @property
    def undecided(self) -> list[Candidate]:
        """Those of `not_worse` that might yet be worse by more than `margin`."""
        return [
            one
            for one in self.not_worse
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

    @property
    def recommendations(self) -> list[str]:
        """Which judge to use, and how sure that is."""
        best, cheapest, usable = self.best, self.cheapest, self._usable
        if best is None:
            return ["No judge can be ranked: each has too many errors, or kappa is undefined."]
        if len(self.ranking) == 1:
            return [f"No other judge has the same cases and labels as {_names([best])}."]
        if not usable:
            return [*self._none_usable(best), *self._too_few()]
        if len(self.not_worse) == 1:
            return [f"Use {_names([best])}: no other judge is shown to match it."]
        if len(usable) == 1:
            lines = [f"Use {_names(usable)}: those that might match it are below their floor."]
        elif cheapest is None:
            lines = [
                f"{_names(usable[:1])} scores highest. "
                f"Not shown to be worse: {_names(usable[1:])}.",
                "Their costs are unknown. To find the cheapest, give each: --cost NAME=DOLLARS",
            ]
        else:
            why = "it scores highest, and none that might match it is cheaper"
            if cheapest is not best:
                why = f"it is the cheapest judge not shown to be worse than {_names([best])}"
            lines = [f"Use {_names([cheapest])}: {why}."]
            if unpriced := [one for one in usable if one.usd_per_1000 is None]:
                lines.append(f"That leaves out {_names(unpriced)}, of unknown cost (see --cost).")
        return lines + self._too_few()

    @property
    def _usable(self) -> list[Candidate]:
        return [one for one in self.not_worse if one.good_enough]

    def _none_usable(self, best: Candidate) -> Iterator[str]:
        floor = best.result.min_kappa
        if lesser := [one for one in self.ranking if one.good_enough]:
            yield f"The best, {_names([best])}, is below its floor of {floor:.2f}."
            yield f"Worse, but above a lower floor: {_names(lesser)}."
        else:
            yield f"None is good enough: the best, {_names([best])}, is below kappa {floor:.2f}."
        if others := self.not_worse[1:]:
            yield f"Not shown to be worse: {_names(others)}."
            if self.cheapest:
                yield f"The cheapest of these is {_names([self.cheapest])}."

    def _too_few(self) -> list[str]:
        """Of the judge that is recommended, or else of the runner-up."""
        doubtful = self.undecided
        if self.cheapest is not None and self.cheapest is not self.best:
            doubtful = [one for one in doubtful if one is self.cheapest]
        if not doubtful:
            return []
        one = doubtful[0]
        needed, low = self.labels_needed(one), one.difference and one.difference.low
        return [
            f"The labels are too few to tell {_names([one])} from the best"
            + (f": it could be worse by {-low:.2f}" if low else "")
            + (f". About {needed:,} labelled cases would settle it." if needed else ".")
        ]

    def _candidate(self, result: Calibration, best: Calibration) -> Candidate:
        usd, seconds = result.unit_cost
        difference = None if result is best else _difference(result, best)
        return Candidate(result, difference, self.costs.get(result.name, usd), seconds)


if TYPE_CHECKING:
    _AsOne = Comparison
else:
    _AsOne = object


class Comparisons(ResultSet[Comparison], _AsOne):
    """A `Comparison` for each criterion. With one, it has that one's attributes."""


def compare(
    *results: Results,
    costs: Mapping[str, float] | None = None,
    margin: float = MAX_DROP,
    min_kappa: float | None = None,
) -> Comparisons:
    """Rank judges that share their labels, and name the cheapest that is not shown to be worse.

    Args:
        *results: What `agree` or `calibrate_judge` returned, for two or more judges in all.
        costs: Dollars for 1,000 verdicts, by judge. Recorded verdicts do not say.
        margin: The loss of kappa that matters. Where a judge might still be worse than the best
            by more than this, the labels are too few to tell.
        min_kappa: The floor that a judge must reach. By default, each result's own.

    Example:
        >>> from calibrate import agree
        >>> labels = ["pass", "fail"] * 30
        >>> table = {"human": labels, "judge_a": labels, "judge_b": ["pass"] * 60}
        >>> [one.name for one in compare(agree(table)).not_worse]
        ['judge_a']
    """
    every = [one for some in results for one in listed(some)]
    if not 0 <= margin <= 2:
        raise InputError(f"margin is a loss of kappa, from 0 to 2; got {margin!r}.")
    if min_kappa is not None:
        if not -1 <= min_kappa <= 1:
            raise InputError(f"min_kappa runs from -1 to 1; got {min_kappa!r}.")
        every = [replace(one, min_kappa=min_kappa) for one in every]
    groups = list(map(_named_apart, sharing_labels(every)))
    names = [one.name for group in groups for one in group]
    check_costs(costs or {}, names)
    if all(len(group) < 2 for group in groups):
        raise InputError(
            "comparing takes two or more judges with the same cases, labels and criterion; got "
            f"{listing(names) or 'none'}. To try a judge on other models, add --model."
        )
    return Comparisons(Comparison(group, costs or {}, margin) for group in groups)


def check_costs(costs: Mapping[str, float], judges: Collection[str]) -> None:
    for name, usd in costs.items():
        if name not in judges:
            raise unknown("judge", name, judges, "costs")
        if not 0 <= usd < math.inf:
            raise InputError(f"the cost of {name} is in dollars, 0 or more; got {usd!r}.")


def _named_apart(results: Sequence[Calibration]) -> list[Calibration]:
    found: dict[str, Calibration] = {}
    for result in results:
        twins = (f"{result.name} ({number})" for number in range(2, len(results) + 2))
        name = next(name for name in (result.name, *twins) if name not in found)
        found[name] = result if name == result.name else replace(result, name=name)
    return list(found.values())


def _names(some: Sequence[Candidate]) -> str:
    more = f" and {len(some) - _MOST_NAMES:,} more" if len(some) > _MOST_NAMES else ""
    return ", ".join(clip(one.name, 60) for one in some[:_MOST_NAMES]) + more


def _measured(result: Calibration) -> bool:
    """A judge that skips its hard cases would otherwise rank first."""
    answers = result.unanswered <= MAX_ERROR_SHARE * result.cases
    return answers and not result.doubts and result.kappa.value is not None


def _difference(result: Calibration, best: Calibration) -> Estimate:
    result, best = on_same_labels(result, best)
    cases, people = np.flatnonzero(result.calls.counts * best.calls.counts), best.reference
    ours, theirs = result.calls.take(cases), best.calls.take(cases)
    humans, design = people.shares.take(cases), people.design.take(cases)
    return kappa_difference(humans, ours, theirs, best.distance, design)
