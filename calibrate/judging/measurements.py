"""A judge's scores by case and repeat, kept so that a million of them take little memory."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrate.core.case import Case
from calibrate.core.column import Column, Ints
from calibrate.core.errors import listing
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale, canonical
from calibrate.core.score import Score
from calibrate.core.spill import IN_MEMORY, SpillList
from calibrate.project.lock import Locked
from calibrate.stats.shares import expand

_Part = tuple[str, str, float | None, str | None, str | None]
"""One verdict, less its reason: the criterion, the order shown, and its value, label and error."""
_MISSING = -1


class Measurements:
    """Takes scores in any order, and gives them as `Ratings`. A case is named by its position.

    Scores that differ only in their reasons share a shape, so each takes two small numbers.
    """

    def __init__(self, cases: Sequence[Case], labelled: Sequence[str] = ()) -> None:
        self.cases, self._labelled = cases, labelled
        self._shapes: dict[tuple[_Part, ...], int] = {}
        self._shape_of: dict[int, array[int]] = defaultdict(self._blank)
        self._reason_of: dict[int, array[int]] = defaultdict(self._blank)
        self._reasons: SpillList[str] = SpillList()
        self._known_reasons: dict[tuple[str, ...], int] = {}

    @cached_property
    def by_id(self) -> "CasesById":
        return CasesById(self.cases, self._labelled)

    def add(self, at: int, repeat: int, score: Score) -> None:
        """Keep a score, in place of any that the case had in that repeat."""
        parts = [
            (criterion, order, part)
            for criterion, whole in (score.criteria or {"": score}).items()
            for order, part in (whole.orders or {"": whole}).items()
        ]
        shape = tuple((name, order, one.value, one.label, one.error) for name, order, one in parts)
        self._shape_of[repeat][at] = self._shapes.setdefault(shape, len(self._shapes))
        self._reason_of[repeat][at] = self._keep(tuple(one.reason for _, _, one in parts))

    def add_locked(self, locked: Locked) -> None:
        """Take an accepted judge's scores, for the cases that have none and are unchanged."""
        for at, case in enumerate(self.cases):
            for repeat, score in enumerate(locked.scores(case.id, case.hash(locked.reads))):
                if not self.has(at, repeat):
                    self.add(at, repeat, score)

    def has(self, at: int, repeat: int) -> bool:
        return repeat in self._shape_of and self._shape_of[repeat][at] != _MISSING

    def counts(self, repeats: int | None = None) -> Ints:
        """How many scores each case has, in all or in the first `repeats`."""
        counts: Ints = (self._grid(self._shape_of)[:, :repeats] != _MISSING).sum(axis=1)
        return counts

    def missing(self, repeats: int) -> int:
        return len(self.cases) * repeats - int(self.counts(repeats).sum())

    def __len__(self) -> int:
        return int(self.counts().sum())

    def __iter__(self) -> Iterator[tuple[int, int, Score]]:
        """Each score with its case's position and its repeat, in that order."""
        shapes, grid = list(self._shapes), self._grid(self._shape_of)
        for at, repeat in np.argwhere(grid != _MISSING).tolist():
            first = self._reason_of[repeat][at]
            found: dict[str, dict[str, Score]] = defaultdict(dict)
            for place, (name, order, value, label, error) in enumerate(shapes[grid[at, repeat]]):
                found[name][order] = Score(value, label, self._reasons[first + place], error)
            each = {name: one.get("") or Score(None, orders=one) for name, one in found.items()}
            yield at, repeat, each.get("") or Score(None, criteria=each)

    def ratings(
        self,
        judge: str,
        scale: Scale,
        threshold: float,
        cuts: Sequence[float] | None = None,
        criterion: str | None = None,
        only: Sequence[tuple[int, int]] | None = None,
    ) -> Ratings:
        """The verdicts on one criterion, on the labels' scale, sorted by case id and repeat.

        With `only`, they are those of these positions and repeats, in that order.
        """
        shapes, positions = self._grid(self._shape_of), self.by_id.positions
        if only is None:
            case, repeat = np.nonzero(shapes[positions] != _MISSING)
        else:
            at, repeat = np.array(only, np.intp).T
            case = np.argsort(positions)[at]
        shape = shapes[positions[case], repeat]
        first = self._grid(self._reason_of)[positions[case], repeat]
        chosen = [_on_criterion(parts, criterion) for parts in self._shapes]
        flat = [verdict for some in chosen for verdict in some]
        samples = (("", 0, Score(None, orders={order: score})) for _, order, score in flat)
        each = Ratings.from_scores(judge, samples, scale, threshold, cuts)
        lengths = np.array(list(map(len, chosen)), np.intp)
        row, verdict = expand((np.cumsum(lengths) - lengths)[shape], lengths[shape])
        place = np.array([place for place, _, _ in flat], np.intp)[verdict]
        reason = first[row] + place
        for lacking in np.unique(verdict[place == _MISSING]).tolist():
            reason[verdict == lacking] = self._keep((flat[lacking][2].reason,))
        return replace(
            each.take(verdict),
            case=self.by_id.ids.take(case[row]).compact(),
            repeat=Column(repeat[row], list(map(str, range(shapes.shape[1])))).compact(),
            reason=Column(reason, self._reasons.settled()),
        )

    def _keep(self, reasons: tuple[str, ...]) -> int:
        """Where these reasons begin in the list of them all."""
        if (first := self._known_reasons.get(reasons)) is None:
            first = len(self._reasons)
            for reason in reasons:
                self._reasons.append(reason)
            if first < IN_MEMORY:
                self._known_reasons[reasons] = first
        return first

    def _blank(self) -> "array[int]":
        return array("i", [_MISSING]) * len(self.cases)

    def _grid(self, by_repeat: Mapping[int, "array[int]"]) -> NDArray[np.intc]:
        """A row for each case, and a column for each repeat."""
        grid = np.full((len(self.cases), max(by_repeat, default=-1) + 1), _MISSING, np.intc)
        for repeat, numbers in by_repeat.items():
            grid[:, repeat] = numbers
        return grid


class CasesById(Mapping[str, Case]):
    """A sequence of cases as a mapping, at less than a dict's cost in memory."""

    def __init__(self, cases: Sequence[Case], labelled: Sequence[str]) -> None:
        self._cases = cases
        ids = [case.id for case in cases]
        self.positions = _in_order(ids)
        self.ids = Column(self.positions, ids)
        """The ids in order. Where all are labelled they are the labels' own, and need no join."""
        shared = Column(_in_order(labelled), labelled)
        if len(shared) == len(ids) and all(shared[at] == self.ids[at] for at in range(len(ids))):
            self.ids = shared
        self._sorted = [self.ids.values[code] for code in self.ids.codes]

    def position(self, case_id: str) -> int:
        at = bisect_left(self._sorted, case_id)
        if self._sorted[at : at + 1] != [case_id]:
            raise KeyError(case_id)
        return int(self.positions[at])

    def __getitem__(self, case_id: str) -> Case:
        return self._cases[self.position(case_id)]

    def __iter__(self) -> Iterator[str]:
        return (self._sorted[at] for at in np.argsort(self.positions))

    def __len__(self) -> int:
        return len(self.ids)


def _on_criterion(parts: Sequence[_Part], criterion: str | None) -> list[tuple[int, str, Score]]:
    """The verdicts that are on a criterion, each with its place among `parts` and its order."""
    names = list(dict.fromkeys(part[0] for part in parts))
    if criterion is None or names == [""]:
        wanted = names if len(names) == 1 else []
    else:
        wanted = [name for name in names if canonical(name) == canonical(criterion)][:1]
    if not wanted:
        remedy = "Set `criterion`." if criterion is None else f"It has none on {criterion!r}."
        said = f"The judge gave verdicts on {listing(names)}. {remedy}"
        return [(_MISSING, "", Score.failed("missing_criterion", said))]
    return [
        (place, order, Score(value, label, error=error))
        for place, (name, order, value, label, error) in enumerate(parts)
        if name in wanted
    ]


def _in_order(ids: Sequence[str]) -> Ints:
    return np.argsort(np.array(ids, object))
