"""Single cases with all that was said of each, and how much verdicts move between calls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from calibrate.calibration.human_labels import HumanLabels
from calibrate.core.column import Column, Floats, Ints, Mask
from calibrate.core.ratings import Ratings
from calibrate.stats.interval import Design, Estimate, proportion
from calibrate.stats.kappa import Distance, kappa, kappa_value, kappa_within
from calibrate.stats.reliability import krippendorff_alpha
from calibrate.stats.shares import Paired, Shares, totals
from calibrate.stats.votes import flip_chances, median_of, plurality_of, standard_deviations

if TYPE_CHECKING:
    from calibrate.core.case import Case

VOTES = (3, 5)


@dataclass(frozen=True)
class JudgeCall:
    """One call of the judge. `label` is None where it gave no valid verdict."""

    label: str | None
    score: float | None
    reason: str
    error: str | None
    order: str


@dataclass(frozen=True)
class Finding:
    """A case with every annotator's label and every call of the judge."""

    id: str
    labels: dict[str, str]
    calls: list[JudgeCall]
    case: "Case | None"
    notes: dict[str, str] = field(default_factory=dict)
    """What annotators wrote beside their labels, by annotator."""


def findings(
    ids: list[str], labels: Ratings, verdicts: Ratings, cases: Mapping[str, "Case"]
) -> list[Finding]:
    """The findings for `ids`, in that order."""
    found = {case: Finding(case, {}, [], cases.get(case)) for case in ids}
    if not found:
        return []
    for row in np.flatnonzero(labels.case.where(found.__contains__) & labels.valid).tolist():
        found[labels.case[row]].labels[labels.rater[row]] = labels.label(row) or ""
        if note := labels.reason[row].strip():
            found[labels.case[row]].notes[labels.rater[row]] = note
    rows = np.flatnonzero(verdicts.case.where(found.__contains__)).tolist()
    for row in sorted(rows, key=lambda r: (verdicts.order[r], verdicts.repeat[r].zfill(9))):
        label = verdicts.label(row)
        score = None if verdicts.score is None or label is None else float(verdicts.score[row])
        reason, error = verdicts.reason[row], verdicts.problem[row] or None
        call = JudgeCall(label, score, reason, error, verdicts.order[row])
        found[verdicts.case[row]].calls.append(call)
    return list(found.values())


def heaviest(
    ids: Sequence[str], weight: Floats, most: int | None = None, hidden: Collection[str] = ()
) -> list[str]:
    """The ids with a positive weight: the heaviest first, and equals in the order of their ids."""
    weight = weight.round(9)
    if hidden:
        weight = np.where([case in hidden for case in ids], 0.0, weight)
    chosen = np.flatnonzero(weight > 0)
    if most is not None and len(chosen) > most > 0:
        chosen = chosen[weight[chosen] >= np.partition(weight[chosen], -most)[-most]]
    ranked = sorted(zip((-weight[chosen]).tolist(), (ids[i] for i in chosen.tolist()), strict=True))
    return [case for _, case in ranked[:most]]


def units(verdicts: Ratings) -> Ints:
    """For each row, its unit: the same case shown in the same order."""
    return verdicts.case.codes * len(verdicts.order.values) + verdicts.order.codes


@dataclass(frozen=True, eq=False)
class Jitter:
    """Jitter over every unit with two or more valid calls, labelled or not.

    Verdicts are compared after cutting at the threshold, or rounding to a level. A half point
    counts half for the level on each side.
    """

    verdicts: Ratings
    reference: HumanLabels
    cases: Mapping[str, "Case"]

    @property
    def measured(self) -> int:
        """How many units the figures rest on."""
        return len(self._repeated)

    @property
    def unstable_share(self) -> float:
        """The share of units whose repeats are not unanimous."""
        return self._mean(self._flips > 0)

    @property
    def flip_rate(self) -> float:
        """The chance that two calls on one unit differ."""
        return self._mean(self._flips)

    @cached_property
    def score_sd(self) -> float | None:
        """The mean sample SD of a unit's ratings on an ordinal scale, or else of its scores."""
        return None if self._spreads is None else self._mean(self._spreads)

    @cached_property
    def _spreads(self) -> Floats | None:
        scale, repeats = self.verdicts.scale, self._repeats
        if scale.kind == "nominal":
            return None
        if self.verdicts.score is not None:
            repeats = self._shares(self.verdicts.score).take(self._repeated)
        elif scale.kind == "pairwise":
            scores = np.array([scale.score(level) for level in range(len(scale.levels))])
            repeats = replace(repeats, value=scores[repeats.value.astype(np.intp)])
        return standard_deviations(repeats)

    @cached_property
    def alpha(self) -> float | None:
        """Krippendorff's alpha with repeats as raters: interval on ordinal scales, else nominal."""
        ordinal = self.verdicts.scale.kind == "ordinal"
        return krippendorff_alpha(self._repeats, "interval" if ordinal else "nominal")

    @cached_property
    def vote_kappa(self) -> dict[int, float | None]:
        """The kappa of a vote of 3 and of 5 calls, where there are that many to vote.

        On an ordinal scale the vote is the median. This flatters a judge that is deployed with
        one call, so it is never the headline.
        """
        distance = self.reference.distance(self.verdicts.scale)
        return {n: kappa_value(paired, distance) for n, (paired, _) in self._votes.items()}

    @cached_property
    def _votes(self) -> dict[int, tuple[Paired, Design]]:
        verdicts, reference = self.verdicts, self.reference
        vote = median_of if verdicts.scale.kind == "ordinal" else plurality_of
        present = np.flatnonzero(self._all.counts)
        case = reference.locate(self._cases_of(present))
        labelled, case = present[case >= 0], case[case >= 0]
        answered, case = np.unique(case, return_inverse=True)
        calls, humans = self._all.take(labelled), reference.shares.take(answered)
        orders = np.bincount(case)[case]
        found = {}
        for voters in (k for k in VOTES if k <= calls.counts.max(initial=0)):
            won = vote(calls, voters)
            judge = Shares(case[won.case], won.value, won.share / orders[won.case], len(answered))
            design = reference.design.take(answered)
            found[voters] = Paired.of(humans, judge, design.weight), design
        return found

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        """Each figure with its 95% interval over cases, as in `intervals["flip_rate"].high`."""
        design, every = self._design, np.arange(self.measured)
        found = {
            "unstable_share": proportion(np.sign(self._flips), every, *design),
            "flip_rate": proportion(self._flips, every, *design),
        }
        if (spreads := self._spreads) is not None:
            # As a share of the widest spread seen, which is also what the pseudo-case has.
            widest = float(spreads.max()) or 1.0
            scaled = astuple(proportion(spreads / widest, every, *design))
            found["score_sd"] = Estimate(*(widest * end for end in scaled))
        if self.alpha is not None:
            scale = self.verdicts.scale
            levels = np.arange(scale.low, scale.high + 1.0)
            weights = Distance.quadratic if scale.kind == "ordinal" else Distance.unweighted
            # Alpha is this kappa but for a small correction, so it has the same reach.
            like = kappa_within(self._repeats, weights(levels), design.cluster)
            if like.value is not None and like.low is not None and like.high is not None:
                low, high = (self.alpha + end - like.value for end in (like.low, like.high))
                found["alpha"] = Estimate(self.alpha, low, min(high, 1.0))
        distance = self.reference.distance(self.verdicts.scale)
        for voters, (paired, drawn) in self._votes.items():
            found[f"vote_kappa_{voters}"] = kappa(paired, distance, drawn.cluster, drawn.stratum)
        return found

    @cached_property
    def unstable(self) -> list[Finding]:
        """The cases that flip, with each call's reason, the flakiest first."""
        return self.flakiest(None)

    @cached_property
    def straddling(self) -> list[Finding]:
        """The cases with scores on both sides of the threshold."""
        return [] if self.verdicts.score is None else self.unstable

    @cached_property
    def unstable_ids(self) -> list[str]:
        return self.flakiest_ids(None)

    def flakiest(self, most: int | None) -> list[Finding]:
        ids = self.flakiest_ids(most)
        return findings(ids, self.reference.labels, self.verdicts, self.cases)

    def flakiest_ids(self, most: int | None) -> list[str]:
        cases = self._cases_of(self._repeated)
        flips = totals(cases.codes, self._flips, len(cases.values))
        return heaviest(cases.values, flips, most, self.reference.split.hidden)

    @cached_property
    def _all(self) -> Shares:
        return self._shares(self.verdicts.value)

    @cached_property
    def _repeated(self) -> Ints:
        return np.flatnonzero(self._all.counts > 1)

    @cached_property
    def _repeats(self) -> Shares:
        return self._all.take(self._repeated)

    @cached_property
    def _flips(self) -> Floats:
        return flip_chances(self._repeats)

    @cached_property
    def _design(self) -> Design:
        """A weighted sample holds extra unstable cases. Beside its pool, it needs no weights."""
        people, cases = self.reference, self._cases_of(self._repeated)
        # The two orders of a pair are one case, and the cases of a group go together.
        cluster = cases.codes if len(self.verdicts.order.values) > 1 else None
        if people.cluster is not None:
            groups = Column.of(people.groups.get(case) or (case,) for case in cases.values)
            cluster = groups.codes[cases.codes]
        if people.weight is None or ((case := people.locate(cases)) < 0).any():
            return Design(cluster)
        return people.design.take(case)._replace(cluster=cluster)

    def _mean(self, by_unit: Floats | Mask) -> float:
        return float(np.average(by_unit, weights=self._design.weight))

    def _shares(self, values: Floats) -> Shares:
        verdicts, valid = self.verdicts, self.verdicts.valid
        size = len(verdicts.case.values) * len(verdicts.order.values)
        return Shares.of(units(verdicts)[valid], values[valid], size)

    def _cases_of(self, unit: Ints) -> Column:
        return Column(unit // len(self.verdicts.order.values), self.verdicts.case.values)
