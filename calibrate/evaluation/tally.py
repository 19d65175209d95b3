"""A run's figures, gathered one result at a time in a few bytes each."""

import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.data.layers import layer_of
from calibrate.stats.interval import Estimate, proportion
from calibrate.stats.repeats import standard_deviations
from calibrate.stats.shares import Shares
from calibrate.store.results import WORST_FIRST, CaseResult

MOST_SPREADS = 1000
NEAR = 2.0
"""A threshold within this many standard deviations of a case's mean score is inside its jitter."""

_CODES = {outcome: code for code, outcome in enumerate(WORST_FIRST)}
_FAILED, _PASSED, _SKIPPED = (_CODES[name] for name in ("failed", "passed", "skipped"))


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


class Tally:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._cases = array("i")  # (case, outcome, blocking)
        self._scores: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._groups: dict[int, str] = {}
        self._layers: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._instruments: dict[str, Counter[str]] = defaultdict(Counter)
        self._results, self._repeats = 0, 1

    def add(self, result: CaseResult) -> None:
        case = self._numbers.setdefault(result.name, len(self._numbers))
        self._results += 1
        if result.repeat >= self._repeats:
            self._repeats = result.repeat + 1
        if not result.part:
            self._cases.extend((case, _CODES[result.outcome], result.blocking))
        if result.case.metadata:
            if (group := result.case.metadata.get("group")) not in (None, ""):
                self._groups[case] = str(group)
            if (layer := layer_of(result.case)) and not result.part:
                self._layers[layer].append(case)
        for metric in result.metrics:
            score = math.nan if metric.score is None else metric.score
            self._scores[metric.name].extend(
                (case, _CODES[metric.outcome], score, metric.threshold)
            )
            if metric.steps and "instrument" in metric.steps:
                self._instruments[metric.name][str(metric.steps["instrument"])] += 1

    def summary(self) -> Summary:
        names, cluster = list(self._numbers), self._cluster()
        case, code, blocking = np.array(self._cases, np.intp).reshape(-1, 3).T
        table = self._table(case, code)
        flaky = (table[:, _PASSED] > 0) & (table[:, _FAILED] > 0)
        verdict = np.where(flaky, len(_CODES), (table > 0).argmax(1))
        metrics, spreads, inside = [], [], {}
        for name, values in self._scores.items():
            rows = np.frombuffer(values).reshape(-1, 4)
            metrics.append(self._metric(name, rows, cluster))
            if self._repeats > 1:
                worst, inside[name] = _spreads(name, rows, names)
                spreads += worst
        return Summary(
            counts=_counts(verdict[table.any(1)]),
            results=self._results,
            repeats=self._repeats,
            blocking=len(np.unique(case[blocking > 0])),
            pass_rate=_pass_rate(table, cluster),
            metrics=metrics,
            layers={name: _counts(verdict[np.unique(own)]) for name, own in self._layers.items()},
            flaky=[names[at] for at in np.flatnonzero(flaky).tolist()],
            spreads=sorted(spreads, key=lambda s: (-s.flips, -s.inside, -s.sd))[:MOST_SPREADS],
            inside={name: cases for name, cases in inside.items() if cases},
        )

    def _metric(self, name: str, rows: Floats, cluster: Ints | None) -> MetricSummary:
        case, code = rows[:, :2].astype(np.intp).T
        scores, thresholds = rows[~np.isnan(rows[:, 2]), 2], np.unique(rows[:, 3])
        return MetricSummary(
            name,
            _pass_rate(self._table(case, code), cluster),
            float(scores.mean()) if len(scores) else None,
            float(thresholds[0]) if len(thresholds) == 1 else None,
            _counts(code),
            dict(self._instruments[name]),
        )

    def _table(self, case: Ints, code: Ints) -> Ints:
        """How often each case had each outcome."""
        cells = len(self._numbers) * len(_CODES)
        return np.bincount(case * len(_CODES) + code, minlength=cells).reshape(-1, len(_CODES))

    def _cluster(self) -> Ints | None:
        if not self._groups:
            return None
        cluster, first = np.arange(len(self._numbers)), dict[str, int]()
        cluster[list(self._groups)] = [first.setdefault(g, at) for at, g in self._groups.items()]
        return cluster


def _counts(codes: Ints) -> dict[str, int]:
    totals = np.bincount(codes, minlength=len(_CODES) + 1).tolist()
    return {name: n for name, n in zip((*WORST_FIRST, "flaky"), totals, strict=True) if n}


def _pass_rate(table: Ints, cluster: Ints | None) -> Estimate:
    """Each case counts once, however often it was repeated. An error is not a pass."""
    tried = table.sum(1) - table[:, _SKIPPED]
    kept = np.flatnonzero(tried)
    shares, pattern = np.unique(table[kept, _PASSED] / tried[kept], return_inverse=True)
    return proportion(shares, pattern, None if cluster is None else cluster[kept])


def _spreads(metric: str, rows: Floats, names: list[str]) -> tuple[list[Spread], int]:
    """The cases whose scores vary most, and how many hold the threshold inside their jitter."""
    rows = rows[~np.isnan(rows[:, 2])]
    case = rows[:, 0].astype(np.intp)
    rows = rows[np.bincount(case)[case] > 1]
    if not len(rows):
        return [], 0
    rows = rows[np.lexsort((rows[:, 2], rows[:, 0]))]
    cases, first, case = np.unique(rows[:, 0], return_index=True, return_inverse=True)
    scores, threshold = Shares.of(case, rows[:, 2], len(cases)), rows[first, 3]
    n, mean, sd = scores.counts, scores.mean(), standard_deviations(scores)
    passes = np.bincount(case[rows[:, 1] == _PASSED], minlength=len(cases))
    flips = np.minimum(passes, n - passes)
    inside = (flips > 0) | (np.abs(mean - threshold) < NEAR * sd)
    columns = (rows[first, 2], rows[first + n - 1, 2], mean, sd, passes, n, threshold, inside)
    return [
        Spread(names[int(cases[at])], metric, *(column[at].item() for column in columns))
        for at in np.lexsort((-sd, ~inside, -flips))[:MOST_SPREADS]
    ], int(inside.sum())
