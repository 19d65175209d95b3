"""A run's figures, gathered one result at a time in a few bytes each."""

import math
from array import array
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from calibrate.core.column import Ints, Mask
from calibrate.core.identity import pinned
from calibrate.data.cases import layer_of
from calibrate.evaluation.case_result import WORST_FIRST, CaseResult
from calibrate.stats.interval import Estimate, proportion
from calibrate.stats.shares import Shares
from calibrate.stats.votes import standard_deviations

MOST_SPREADS = 1000
NEAR = 2.0
"""A threshold within this many standard deviations of a case's mean score is inside its jitter."""

_CODES = {outcome: code for code, outcome in enumerate(WORST_FIRST)}
_FAILED, _PASSED, _SKIPPED = (_CODES[name] for name in ("failed", "passed", "skipped"))

Rows = NDArray[np.void]
_CASE = np.dtype([("case", "<i4"), ("outcome", "i1"), ("blocking", "?")])
_SCORE = np.dtype([("case", "<i4"), ("outcome", "i1"), ("score", "<f8"), ("threshold", "<f8")])
_pack_case, _pack_score = Struct("<ib?").pack, Struct("<ibdd").pack
# What a stored summary holds. A later field is stored only where it is set.
_SUMMARY_FIELDS = (
    *("counts", "results", "repeats", "blocking", "pass_rate", "metrics", "layers", "flaky"),
    *("spreads", "inside", "doubts", "min_pass_rate"),
)
_METRIC_FIELDS = ("name", "pass_rate", "mean", "threshold", "counts", "instruments")
_SPREAD_FIELDS = (
    *("name", "metric", "low", "high", "mean", "sd", "passes", "repeats", "threshold", "inside"),
)


@dataclass(frozen=True)
class MetricSummary:
    """One metric over a run. `counts` are of measurements, by outcome."""

    name: str
    pass_rate: Estimate
    mean: float | None
    threshold: float | None
    """None where it differs from test to test."""
    counts: dict[str, int]
    instruments: dict[str, int]


@dataclass(frozen=True)
class Spread:
    """One metric's scores over the repeats of one case."""

    name: str
    metric: str
    low: float
    high: float
    mean: float
    sd: float
    passes: int
    repeats: int
    threshold: float
    inside: bool
    """Whether the threshold lies inside the jitter, so that chance may decide the outcome."""

    @property
    def flips(self) -> int:
        """How many repeats went against the majority."""
        return min(self.passes, self.repeats - self.passes)


@dataclass(frozen=True)
class Summary:
    """A case is flaky if some repeats pass and some fail; otherwise it has its worst outcome."""

    counts: dict[str, int] = field(default_factory=dict)
    """Cases by outcome, or `flaky`."""
    results: int = 0
    repeats: int = 1
    blocking: int = 0
    pass_rate: Estimate = field(default_factory=Estimate)
    metrics: list[MetricSummary] = field(default_factory=list)
    layers: dict[str, dict[str, int]] = field(default_factory=dict)
    flaky: list[str] = field(default_factory=list)
    spreads: list[Spread] = field(default_factory=list)
    """The least steady first."""
    inside: dict[str, int] = field(default_factory=dict)
    """By metric, the number of cases whose jitter holds its threshold."""
    doubts: list[str] = field(default_factory=list)
    """Why the run is inconclusive."""
    min_pass_rate: float | None = None
    answered_anew: bool = False
    """Whether the application was called again for each repeat."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Summary":
        return TypeAdapter(cls).validate_python(record)

    def to_record(self) -> dict[str, Any]:
        """As it is stored, in JSON values."""
        return pinned(self, _SUMMARY_FIELDS) | {
            "pass_rate": asdict(self.pass_rate),
            "metrics": [
                pinned(one, _METRIC_FIELDS) | {"pass_rate": asdict(one.pass_rate)}
                for one in self.metrics
            ],
            "spreads": [pinned(one, _SPREAD_FIELDS) for one in self.spreads],
        }


class Aggregator:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._cases = bytearray()
        self._scores: dict[str, bytearray] = defaultdict(bytearray)
        self._groups: dict[int, int] = {}
        self._group_numbers: dict[str, int] = {}
        self._layers: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._instruments: dict[str, Counter[str]] = defaultdict(Counter)
        self._results, self._repeats = 0, 1

    def add(self, result: CaseResult) -> None:
        case = self._numbers.setdefault(result.name, len(self._numbers))
        self._results += 1
        if result.repeat >= self._repeats:
            self._repeats = result.repeat + 1
        if not result.part:
            self._cases += _pack_case(case, _CODES[result.outcome], result.blocking)
        if result.case.metadata:
            if (group := result.case.metadata.get("group")) not in (None, ""):
                self._groups[case] = self._group_numbers.setdefault(str(group), case)
            if (layer := layer_of(result.case)) and not result.part:
                self._layers[layer].append(case)
        for one in result.metrics:
            score = math.nan if one.score is None else one.score
            self._scores[one.name] += _pack_score(case, _CODES[one.outcome], score, one.threshold)
            if one.steps and "instrument" in one.steps:
                self._instruments[one.name][str(one.steps["instrument"])] += 1

    def summary(self) -> Summary:
        names, cluster = list(self._numbers), self._cluster()
        cases = np.frombuffer(self._cases, _CASE)
        had = self._outcomes(cases)
        flaky = had[_PASSED] & had[_FAILED]
        verdict = np.where(flaky, len(_CODES), had.argmax(0))
        metrics, spreads, inside = [], [], {}
        for name, packed in self._scores.items():
            rows = np.frombuffer(packed, _SCORE)
            metrics.append(self._metric(name, rows, cluster))
            if self._repeats > 1:
                worst, inside[name] = _spreads(name, rows, names)
                spreads += worst
        return Summary(
            counts=_counts(verdict[had.any(0)]),
            results=self._results,
            repeats=self._repeats,
            blocking=int(self._outcomes(cases[cases["blocking"]]).any(0).sum()),
            pass_rate=_pass_rate(cases, cluster),
            metrics=metrics,
            layers={name: _counts(verdict[np.unique(own)]) for name, own in self._layers.items()},
            flaky=[names[at] for at in np.flatnonzero(flaky).tolist()],
            spreads=sorted(spreads, key=lambda s: (-s.flips, -s.inside, -s.sd))[:MOST_SPREADS],
            inside={name: cases for name, cases in inside.items() if cases},
        )

    def _metric(self, name: str, rows: Rows, cluster: Ints | None) -> MetricSummary:
        scores, thresholds = rows["score"][~np.isnan(rows["score"])], rows["threshold"]
        return MetricSummary(
            name,
            _pass_rate(rows, cluster),
            float(scores.mean()) if len(scores) else None,
            float(thresholds[0]) if thresholds.min() == thresholds.max() else None,
            _counts(rows["outcome"]),
            dict(self._instruments[name]),
        )

    def _outcomes(self, rows: Rows) -> Mask:
        """For each outcome, which cases ever had it."""
        had = np.zeros((len(_CODES), len(self._numbers)), np.bool_)
        had[rows["outcome"], rows["case"]] = True
        return had

    def _cluster(self) -> Ints | None:
        if not self._groups:
            return None
        cluster = np.arange(len(self._numbers))
        cluster[list(self._groups)] = list(self._groups.values())
        return cluster


def _counts(codes: Ints) -> dict[str, int]:
    totals = np.bincount(codes, minlength=len(_CODES) + 1).tolist()
    return {name: n for name, n in zip((*WORST_FIRST, "flaky"), totals, strict=True) if n}


def _pass_rate(rows: Rows, cluster: Ints | None) -> Estimate:
    """Each case counts once, however often it was repeated. An error is not a pass."""
    tried = np.bincount(rows["case"][rows["outcome"] != _SKIPPED])
    passes = np.bincount(rows["case"][rows["outcome"] == _PASSED], minlength=len(tried))
    kept = np.flatnonzero(tried)
    shares = passes[kept] / tried[kept]
    distinct = np.unique(shares)
    pattern = np.searchsorted(distinct, shares)
    return proportion(distinct, pattern, None if cluster is None else cluster[kept])


def _spreads(metric: str, rows: Rows, names: list[str]) -> tuple[list[Spread], int]:
    """The cases whose scores vary most, and how many hold the threshold inside their jitter."""
    rows = rows[~np.isnan(rows["score"])]
    rows = rows[np.bincount(rows["case"])[rows["case"]] > 1]
    if not len(rows):
        return [], 0
    rows = rows[np.lexsort((rows["score"], rows["case"]))]
    cases, first, case = np.unique(rows["case"], return_index=True, return_inverse=True)
    score, threshold = rows["score"], rows["threshold"][first]
    shares = Shares.of(case, score, len(cases))
    n, mean, sd = shares.counts, shares.mean(), standard_deviations(shares)
    passes = np.bincount(case[rows["outcome"] == _PASSED], minlength=len(cases))
    flips = np.minimum(passes, n - passes)
    inside = (flips > 0) | (np.abs(mean - threshold) < NEAR * sd)
    columns = (score[first], score[first + n - 1], mean, sd, passes, n, threshold, inside)
    return [
        Spread(names[cases[at]], metric, *(column[at].item() for column in columns))
        for at in np.lexsort((-sd, ~inside, -flips))[:MOST_SPREADS]
    ], int(inside.sum())
