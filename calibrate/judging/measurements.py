"""A run's scores and cases, kept so that a million of them take little memory."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from calibrate.core.case import Case
from calibrate.core.column import Column, Ints
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.core.spill import IN_MEMORY, SpillList
from calibrate.metrics.base import Metric

_Kind = tuple[str, float | None, str | None, str | None]
"""A verdict less its reason: the order shown, and the score's value, label and error."""


class Collected:
    """Takes scores in any order, and gives them as `Ratings` sorted by case and repeat."""

    def __init__(self, cases: Sequence[Case], labelled: Sequence[str]) -> None:
        self.texts = _ById(cases, labelled)
        self._rows = array("i")
        self._kinds: dict[_Kind, int] = {}
        self._reasons: SpillList[str] = SpillList()
        self._known_reasons: dict[str, int] = {}

    def add(self, case_id: str, repeat: int, whole: Score) -> None:
        if (case := self.texts.rank(case_id)) is None:
            return
        for order, score in (whole.orders or {"": whole}).items():
            kind = order, score.value, score.label, score.error
            if (reason := self._known_reasons.get(score.reason)) is None:
                reason = len(self._reasons)
                self._reasons.append(score.reason)
                if reason < IN_MEMORY:
                    self._known_reasons[score.reason] = reason
            self._rows.extend(
                (case, repeat, self._kinds.setdefault(kind, len(self._kinds)), reason)
            )

    def ratings(self, metric: Metric, scale: Scale) -> Ratings:
        rows = np.frombuffer(self._rows, np.intc).reshape(-1, 4)
        in_order = np.lexsort((rows[:, 1], rows[:, 0]))
        case, repeat, kind, reason = (column[in_order].astype(np.intp) for column in rows.T)
        samples = (
            ("", 0, Score(None, orders={order: Score(value, label, error=error)}))
            for order, value, label, error in self._kinds
        )
        each_kind = Ratings.from_scores(metric.name, samples, scale, metric.threshold, metric.cuts)
        repeats = list(map(str, range(repeat.max(initial=0) + 1)))
        return replace(
            each_kind.take(kind),
            case=self.texts.ids.take(case).compact(),
            repeat=Column(repeat, repeats).compact(),
            reason=Column(reason, self._reasons.settled()),
        )


class _ById(Mapping[str, Case]):
    def __init__(self, cases: Sequence[Case], labelled: Sequence[str]) -> None:
        self._cases = cases
        ids = [case.id for case in cases]
        self._places = _in_order(ids)
        self.ids = Column(self._places, ids)
        """The ids in order. Where all are labelled they are the labels' own, and need no join."""
        shared = Column(_in_order(labelled), labelled)
        if len(shared) == len(ids) and all(shared[at] == self.ids[at] for at in range(len(ids))):
            self.ids = shared
        self._sorted = [self.ids.values[code] for code in self.ids.codes]

    def rank(self, case_id: str) -> int | None:
        at = bisect_left(self._sorted, case_id)
        return at if self._sorted[at : at + 1] == [case_id] else None

    def __getitem__(self, case_id: str) -> Case:
        if (at := self.rank(case_id)) is None:
            raise KeyError(case_id)
        return self._cases[int(self._places[at])]

    def __iter__(self) -> Iterator[str]:
        return (self._sorted[at] for at in np.argsort(self._places))

    def __len__(self) -> int:
        return len(self.ids)


def _in_order(ids: Sequence[str]) -> Ints:
    return np.argsort(np.array(ids, object))
