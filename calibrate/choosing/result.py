"""Several judges on the same cases: which would pass the gate, and which of those is cheapest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

from calibrate.calibration.analysis import on_same_labels
from calibrate.calibration.contrast import Contrast
from calibrate.calibration.result import Calibration
from calibrate.core.verdict import MAX_ERROR_SHARE, Verdict
from calibrate.gating.gate import gate_results
from calibrate.gating.limits import Limits
from calibrate.gating.result import Gate
from calibrate.render.display import Displayable, ResultSet
from calibrate.render.view import view_of
from calibrate.stats.interval import TAIL, Estimate
from calibrate.stats.kappa import extreme_fill, kappa_difference, varies
from calibrate.stats.shares import Shares


@dataclass(frozen=True, eq=False)
class Entry:
    """One judge as it enters a comparison."""

    result: Calibration
    limits: Limits
    usd_per_1000: float | None
    seconds: float | None
    """The mean time that a verdict's calls took."""
    dropped: bool = False
    """Whether a race left it behind. Its result then covers only the cases that it saw."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def measured(self) -> bool:
        """Whether it has a kappa on all the cases, and few enough errors to be ranked."""
        result = self.result
        answers = result.unanswered <= MAX_ERROR_SHARE * result.cases
        return answers and not (self.dropped or result.doubts) and result.kappa.value is not None


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(Entry):
    """One judge of a comparison. Cost and latency are None where they are not known."""

    difference: Estimate | None
    """Its kappa less the best judge's, a skipped case counting as wrong. None for the best."""
    by_swap: bool
    """Whether `difference` is from swap labels, as it is wherever the gate's drop would be."""
    worse: bool
    """Whether it is shown to be worse than the best, allowing for the number of judges."""
    gate: Gate | None
    """Its gate against the present judge, or else the best. None if it is not `measured`."""
    verdict: Verdict | None
    """That gate's. The best judge must also rule out being far worse than the runner-up."""
    held_back_on: str | None = None
    """Another criterion of the same call, on which it does worse. `verdict` is then that one's."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayable):
    """Judges of one criterion, held against the `present` one or else the best."""

    entries: Sequence[Entry]
    present: str | None = None
    excluded: Collection[str] = ()
    """Judges that may be held against, and are never recommended."""
    swap_commands: Mapping[str, str] = field(default_factory=dict)
    """By judge, what draws the labels that would settle its swap, if not the gate's own."""
    others: Sequence["Comparison"] = ()
    """The comparisons on other criteria. A judge that gives several at once must pass on all."""

    @property
    def name(self) -> str:
        return self.criterion or "all judges"

    @property
    def criterion(self) -> str | None:
        return self.entries[0].result.criterion

    @cached_property
    def ranking(self) -> list[Candidate]:
        """By kappa, a skipped case counting as wrong. Last come those that cannot be ranked.

        A judge that swap labels put ahead of the first takes its place.
        """
        ranked = sorted(self.entries, key=lambda one: (not one.measured, *one.result.rank))
        first = next((one for one in ranked[1:] if _beats(one, ranked[0])), ranked[0])
        ranked = [first, *(one for one in ranked if one is not first)]
        held_to = next((one for one in ranked if one.name == self.present), ranked[0])
        found = (_candidate(one, ranked, held_to, self.present is None) for one in ranked)
        return [_held_back(one, self.others) for one in found]

    @property
    def best(self) -> Candidate | None:
        """The first of `ranking`. None if none can be ranked."""
        return self.ranking[0] if self.ranking[0].measured else None

    @property
    def baseline(self) -> Candidate | None:
        """The judge that the others are gated against."""
        return next((one for one in self.ranking if one.name == self.present), self.best)

    @property
    def not_worse(self) -> list[Candidate]:
        """The best judge, and those not shown to be worse. That does not make them as good."""
        return [one for one in self.ranking if one.measured and not one.worse]

    @property
    def passing(self) -> list[Candidate]:
        """The judges that would pass the gate, and are not excluded."""
        return self._with(Verdict.PASS)

    @property
    def cheapest(self) -> Candidate | None:
        """How far down in price the labels let you go: the cheapest of `passing`.

        Where none passes no saving is shown, and it is the dearest of `not_worse`. It is None
        only where their costs are unknown. To know whether to use it at all, see `choice`.
        """
        allowed = self.passing or [o for o in self.not_worse if o.name not in self.excluded]
        priced = [one for one in allowed if one.usd_per_1000 is not None]
        pick = min if self.passing else max
        return pick(priced, key=lambda one: one.usd_per_1000 or 0.0, default=None)

    @property
    def choice(self) -> Candidate | None:
        """The judge to use: the cheapest of `passing`, or with no costs the best. None if none."""
        return (self.cheapest or self.passing[0]) if self.passing else None

    @property
    def undecided(self) -> list[Candidate]:
        """The judges that more labels might put in the place of `choice`, the cheapest first."""
        unsure, chosen = self._with(Verdict.INCONCLUSIVE), self.choice
        if chosen is not None and chosen.usd_per_1000 is not None:
            unsure = [one for one in unsure if (one.usd_per_1000 or 0) < chosen.usd_per_1000]
        return sorted(unsure, key=lambda one: (one.usd_per_1000 is None, one.usd_per_1000))

    @property
    def recommendations(self) -> list[str]:
        """Which judge to use, and how sure that is."""
        return list(view_of(self).lines)

    def _with(self, verdict: Verdict) -> list[Candidate]:
        return [o for o in self.ranking if o.verdict is verdict and o.name not in self.excluded]


if TYPE_CHECKING:
    _AsOne = Comparison
else:
    _AsOne = object


class Comparisons(ResultSet[Comparison], _AsOne):
    """A `Comparison` for each criterion. With one, it has that one's attributes."""


def across_criteria(found: Sequence[Comparison]) -> Comparisons:
    """Comparisons in which each judge stands as it does on its worst criterion."""
    return Comparisons([replace(one, others=[o for o in found if o is not one]) for one in found])


def _held_back(one: Candidate, others: Sequence[Comparison]) -> Candidate:
    judge = one.name, one.result.definition
    same = (o for each in others for o in each.ranking if (o.name, o.result.definition) == judge)
    # Recorded verdicts have no usage, and those of one name need not come from one call.
    for twin in same if one.result.usage else ():
        verdict = twin.verdict or Verdict.INCONCLUSIVE
        if one.verdict and Verdict.worst([one.verdict, verdict]) is not one.verdict:
            one = replace(one, verdict=verdict, held_back_on=twin.result.criterion)
    return one


def _candidate(one: Entry, ranked: Sequence[Entry], held_to: Entry, by_rank: bool) -> Candidate:
    best, gate, verdict = ranked[0], None, None
    swapped = None if one is best else _by_swap(one.result, best.result)
    difference = None if one is best else swapped or _difference(one.result, best.result)
    if one.measured:
        gate = gate_results([one.result], None if one is held_to else [held_to.result], one.limits)[
            0
        ]
        verdict = gate.verdict
    # On few labels, a much worse judge comes first by luck too often to be taken on trust.
    if by_rank and one is best and gate and len(ranked) > 1 and ranked[1].measured:
        contrast = Contrast.of(ranked[1].result, one.result)
        if contrast.on_kappa(one.limits.max_drop, one.limits.ruled_out)[0] is not Verdict.PASS:
            verdict = Verdict.INCONCLUSIVE
    worse = difference is not None and _shown_below_zero(difference, len(ranked))
    return Candidate(
        **vars(one),
        difference=difference,
        by_swap=swapped is not None,
        worse=worse,
        gate=gate,
        verdict=verdict,
    )


def _shown_below_zero(difference: Estimate, judges: int) -> bool:
    """Any judge might have come first, so the interval is widened for every ordered pair."""
    if difference.value is None or difference.high is None:
        return False
    z = NormalDist().inv_cdf
    widening = z(2 * TAIL / (judges * (judges - 1))) / z(TAIL)
    return difference.value + (difference.high - difference.value) * widening < 0


def _by_swap(result: Calibration, other: Calibration) -> Estimate | None:
    """The difference in kappa, if the gate would take it from swap labels."""
    if result.reference.swap is None:
        return None
    contrast = Contrast.of(other, result)
    if contrast.swap is None or contrast.swap not in contrast.evidence[:1]:
        return None
    drop = contrast.swap.extremes[1].drop
    return drop and Estimate(-drop.value, -drop.high, -drop.low)


def _beats(one: Entry, other: Entry) -> bool:
    difference = _by_swap(one.result, other.result) if one.measured else None
    return difference is not None and (difference.value or 0.0) > 0


def _difference(result: Calibration, best: Calibration) -> Estimate:
    best, result = on_same_labels(best, result)
    people, distance = result.reference, result.distance
    if not varies(people.shares, distance):
        return Estimate()

    def filled(one: Calibration) -> Shares:
        return extreme_fill(people.shares, one.calls, distance, False, people.weight)

    return kappa_difference(people.shares, filled(result), filled(best), distance, people.design)
