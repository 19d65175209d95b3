"""The annotators' labels, prepared once for every judge that is compared with them."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from calibrate.calibration.holdout import Split
from calibrate.core.column import Column, Floats, Ints, Mask
from calibrate.core.errors import InputError, unknown
from calibrate.core.identity import digest
from calibrate.core.ratings import Ratings
from calibrate.core.scale import MAX_LEVELS, Scale
from calibrate.data.swap_labels import SwapLabels
from calibrate.stats.interval import FEW_CLUSTERS, Design, Estimate
from calibrate.stats.kappa import Distance, kappa_value, kappa_within
from calibrate.stats.reliability import Measurement, fleiss_kappa, krippendorff_alpha
from calibrate.stats.shares import Paired, Shares, expand
from calibrate.stats.votes import majority

if TYPE_CHECKING:
    from calibrate.core.case import Case

Weights = Literal["none", "linear", "quadratic"]

ADJUDICATORS = ("adjudicated", "final", "gold")
"""An annotator of one of these names has the last word on a case."""

_UNSAMPLED = ("", 1.0)


@dataclass(frozen=True)
class Annotator:
    """One annotator against the others, on the cases that they share."""

    name: str
    cases: int
    kappa: float | None


@dataclass(frozen=True, eq=False)
class HumanLabels:
    """People's labels for one criterion. Labelled cases are numbered as in `ids`."""

    labels: Ratings
    weights: Weights | None = None
    consensus: Literal["majority"] | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    """By case id. Cases of one group are not independent, and widen every interval."""
    sampled: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    """By case id, the stratum that it was drawn from and its weight. Any other case weighs 1."""
    swap: SwapLabels | None = None
    """Labels that were drawn to tell two judges apart, which count for that alone."""
    split: Split = field(default_factory=Split)
    _located: dict[int, tuple[Sequence[str], Ints]] = field(
        default_factory=dict, repr=False, init=False
    )

    def __post_init__(self) -> None:
        if self.weights not in (None, "none", "linear", "quadratic"):
            raise unknown("weights", str(self.weights), ["none", "linear", "quadratic"])
        if self.consensus not in (None, "majority"):
            raise unknown("consensus", str(self.consensus), ["majority"])
        if self.weighting != "none" and self.scale.kind != "ordinal":
            raise InputError(
                f"{self.weights} weights need an ordered scale, and this one is {self.scale}. "
                "Declare the order, as in low<medium<high."
            )

    @property
    def scale(self) -> Scale:
        return self.labels.scale

    @property
    def weighting(self) -> Weights:
        return self.weights or ("quadratic" if self.scale.kind == "ordinal" else "none")

    @cached_property
    def given(self) -> Ratings:
        """The labels that are not missing."""
        return self.labels if self.labels.valid.all() else self.labels.take(self.labels.valid)

    @cached_property
    def case(self) -> Column:
        """For each given label, its labelled case."""
        return self.given.case.compact()

    @property
    def ids(self) -> Sequence[str]:
        return self.case.values

    def locate(self, cases: Column) -> Ints:
        """For each row, the number of its labelled case, or -1."""
        if cases.values is self.ids or cases.values == self.ids:
            return cases.codes
        if id(cases.values) not in self._located:
            numbers = [self._numbers.get(case, -1) for case in cases.values]
            self._located[id(cases.values)] = cases.values, np.array(numbers, np.intp)
        return self._located[id(cases.values)][1][cases.codes]

    def distance(self, scale: Scale) -> Distance:
        """The weights of kappa, on this scale or on one that a judge's own classes widen."""
        levels = np.arange(scale.low, scale.high + 1, dtype=np.float64)
        if self.weighting == "none":
            return (Distance.unweighted_with_halves if scale.numeric else Distance.unweighted)(
                levels
            )
        if self.weighting == "quadratic":
            return Distance.quadratic(levels)
        if len(knots := np.unique(self.given.value)) > MAX_LEVELS:
            raise InputError(f"linear weights take at most {MAX_LEVELS} distinct human values.")
        return Distance.linear(levels, knots)

    @cached_property
    def shares(self) -> Shares:
        """What a judge is compared with: each case's labels, pooled or as their majority."""
        if self._adjudicated.any():
            settled = np.zeros(len(self.ids), np.bool_)
            settled[self.case.codes[self._adjudicated]] = True
            pooled = self._shares(self._adjudicated | ~settled[self.case.codes])
        else:
            pooled = self.independent
        return majority(pooled) if self.consensus else pooled

    @cached_property
    def independent(self) -> Shares:
        """The labels given before any adjudication, which alone show how far people agree."""
        return self._shares(~self._adjudicated)

    @property
    def raters(self) -> Column:
        """Who gave each of the `independent` labels."""
        return self.given.rater.take(~self._adjudicated)

    @cached_property
    def cluster(self) -> Ints | None:
        """Each labelled case's cluster, or None where all are independent."""
        if not any(self.groups.values()):
            return None
        return Column.of(self.groups.get(case) or (case,) for case in self.ids).codes

    @cached_property
    def weight(self) -> Floats | None:
        """Each labelled case's sampling weight, averaging 1. None where none was sampled."""
        if self.stratum is None:
            return None
        weight = np.array([self.sampled.get(case, _UNSAMPLED)[1] for case in self.ids])
        relative: Floats = weight / weight.mean()
        return relative

    @cached_property
    def stratum(self) -> Ints | None:
        """Each labelled case's stratum, or None where none was sampled."""
        if not self.sampled or self.sampled.keys().isdisjoint(self.ids):
            return None
        names = [self.sampled.get(case, _UNSAMPLED)[0] for case in self.ids]
        return np.unique(names, return_inverse=True)[1]

    @property
    def design(self) -> Design:
        return Design(self.cluster, self.weight, self.stratum)

    @cached_property
    def kappa(self) -> Estimate | None:
        """Human-human kappa, on the same footing as a judge's. None if no case has two labels."""
        if self.independent.counts.max(initial=0) < 2:
            return None
        return kappa_within(self.independent, self.distance(self.scale), self.cluster, self.weight)

    @property
    def best_possible(self) -> Estimate | None:
        """Roughly the kappa of a perfect judge: the square root of the annotators' own.

        Two annotators both err, and against a perfect judge only one does. That says nothing of
        labels that were settled by a majority or an adjudicator.
        """
        if self.kappa is None or self.kappa.value is None or self.shares is not self.independent:
            return None
        ends = self.kappa.value, self.kappa.low, self.kappa.high
        return Estimate(*(max(end or 0.0, 0.0) ** 0.5 for end in ends))

    @cached_property
    def fleiss_kappa(self) -> float | None:
        return fleiss_kappa(self.independent, self.distance(self.scale).levels)

    @cached_property
    def alpha(self) -> dict[Measurement, float | None]:
        """Krippendorff's alpha among the annotators, under each metric that suits the scale."""
        kinds: list[Measurement] = ["ordinal", "interval"]
        kinds = kinds if self.scale.kind == "ordinal" else ["nominal"]
        return {kind: krippendorff_alpha(self.independent, kind) for kind in kinds}

    @cached_property
    def annotators(self) -> list[Annotator]:
        """Each annotator against the rest, the least in step first."""
        labels, rater = self.independent, self.raters
        by_case = np.argsort(labels.case, kind="stable")
        starts, distance = np.cumsum(labels.counts) - labels.counts, self.distance(self.scale)
        found = []
        for name, rows in rater.rows().items():
            own = rows[labels.counts[labels.case[rows]] > 1]
            if not len(own):
                continue
            case, peers = expand(starts[labels.case[own]], labels.counts[labels.case[own]])
            other = by_case[peers] != own[case]
            rest = Shares.of(case[other], labels.value[by_case[peers[other]]], len(own))
            alone = Shares.of(np.arange(len(own)), labels.value[own], len(own))
            paired = Paired.of(rest, alone, self.design.take(labels.case[own]).weight)
            found.append(Annotator(name, len(own), kappa_value(paired, distance)))
        return sorted(found, key=lambda one: (one.kappa is None, one.kappa or 0, one.name))

    @cached_property
    def by_case(self) -> dict[str, list[Any]]:
        """For each case, all that its labels say to kappa: its sampling, and each label's share."""
        said: dict[str, list[Any]] = {case: [self.sampled.get(case)] for case in self.ids}
        labels = self.shares.merged()
        columns = labels.case.tolist(), labels.value.tolist(), labels.share.round(9).tolist()
        # A named class has no fixed value, and pass or fail no fixed name.
        name = self.scale.label if self.scale.kind == "nominal" else float
        for case, value, share in zip(*columns, strict=True):
            said[self.ids[case]].append((name(value), share))
        return said

    @cached_property
    def identity(self) -> str:
        """Equal for labels that are the same to kappa, in whatever order they were read."""
        return digest([self.scale.kind == "ordinal" and str(self.scale), self.by_case])

    @cached_property
    def _adjudicated(self) -> Mask:
        return self.given.rater.where(lambda name: name.casefold() in ADJUDICATORS)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def _shares(self, rows: Mask) -> Shares:
        kept = slice(None) if rows.all() else rows
        return Shares.of(self.case.codes[kept], self.given.value[kept], len(self.ids))


def shared_inputs(cases: Iterable["Case"], labelled: Container[str]) -> dict[str, str]:
    """As groups, the labelled cases that answer one input. None if that leaves too few groups.

    An input that most cases share is an instruction, and says nothing of how alike they are.
    """
    inputs = [(case.id, hash(case.input or (case.id,))) for case in cases if case.id in labelled]
    sizes, names = Counter(key for _, key in inputs), dict[int, str]()
    if len(inputs) ** 2 < FEW_CLUSTERS * sum(size**2 for size in sizes.values()):
        return {}
    shared = sorted(pair for pair in inputs if sizes[pair[1]] > 1)
    return {case: names.setdefault(key, f"input of {case}") for case, key in shared}
