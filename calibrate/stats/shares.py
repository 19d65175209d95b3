"""Each case's ratings as a distribution, and two such distributions side by side."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrate.core.column import Floats, Ints, Mask


def nearest_level(values: Floats) -> Floats:
    """Round to a whole level; a half goes up."""
    return np.floor(values + 0.5)


def neighbours(values: Floats) -> tuple[Floats, Floats]:
    """The nearest level twice, or of a half the levels above and below. Each counts for half."""
    return nearest_level(values), np.ceil(values - 0.5)


def at_level(values: Floats, level: float) -> Floats:
    """How much of each value counts for `level`."""
    up, down = neighbours(values)
    return np.where(up == level, 0.5, 0.0) + np.where(down == level, 0.5, 0.0)


def same_level(a: Floats, b: Floats) -> Floats:
    """How far two values match: 3.5 matches 3.5 wholly, and 3 and 4 by half."""
    (a_up, a_down), (b_up, b_down) = neighbours(a), neighbours(b)
    return np.where(a_up == b_up, 0.5, 0.0) + np.where(a_down == b_down, 0.5, 0.0)


def totals(index: Ints, weights: Floats | Mask, size: int) -> Floats:
    """The sum of `weights` at each index."""
    return np.bincount(index, weights, size).astype(np.float64, copy=False)


def expand(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Ranges laid end to end: for each member, the number of its range and the member itself."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, (starts - np.cumsum(lengths) + lengths)[owner] + np.arange(len(owner))


@dataclass(frozen=True, eq=False)
class Shares:
    """Case `case[r]` gives `share[r]` of its weight to `value[r]`. A case's shares sum to 1."""

    case: Ints
    value: Floats
    share: Floats
    size: int

    @classmethod
    def of(cls, case: Ints, value: Floats, size: int) -> "Shares":
        """Ratings that count equally within their case."""
        counts = np.bincount(case, minlength=size)
        alone = counts.max(initial=0) <= 1
        shares = cls(case, value, np.ones(len(case)) if alone else 1.0 / counts[case], size)
        shares.__dict__["counts"] = counts
        return shares

    @cached_property
    def counts(self) -> Ints:
        """How many rows each case has."""
        return np.bincount(self.case, minlength=self.size)

    @cached_property
    def _in_order(self) -> bool:
        """Whether row `i` is the one rating of case `i`, as it is for two plain lists."""
        return len(self.case) == self.size and bool((self.case[1:] > self.case[:-1]).all())

    def take(self, cases: Ints) -> "Shares":
        """Only `cases`, numbered from 0 in the order given."""
        if self._in_order:
            return Shares(np.arange(len(cases)), self.value[cases], self.share[cases], len(cases))
        position = np.full(self.size, -1)
        position[cases] = np.arange(len(cases))
        case = position[self.case]
        rows = np.flatnonzero(case >= 0)
        return Shares(case[rows], self.value[rows], self.share[rows], len(cases))

    def rounded(self) -> "Shares":
        return replace(self, value=nearest_level(self.value))

    def merged(self) -> "Shares":
        """The same distributions with one row for each value of a case, sorted by both."""
        rows = np.lexsort((self.value, self.case))
        case, value = self.case[rows], self.value[rows]
        first = np.ones(len(rows), np.bool_)
        first[1:] = (case[1:] != case[:-1]) | (value[1:] != value[:-1])
        share = totals(np.cumsum(first) - 1, self.share[rows], int(first.sum()))
        return Shares(case[first], value[first], share, self.size)

    def mean(self) -> Floats:
        """Each case's mean value."""
        return totals(self.case, self.share * self.value, self.size)

    def expect(self, features: Callable[[Floats], Floats]) -> Floats:
        """Each case's mean of `features`, which turns values into a matrix with a row for each."""
        weighted = features(self.value) * self.share[:, None]
        return np.column_stack([totals(self.case, column, self.size) for column in weighted.T])

    def signature(self) -> NDArray[np.uint64]:
        """A hash of each case's rows that does not depend on their order."""
        rows = _mix((self.value + 1.0).view(np.uint64))
        rows ^= self.share.view(np.uint64)
        _mix(rows)
        if self._in_order:
            return rows
        sums = np.zeros(self.size, np.uint64)
        np.add.at(sums, self.case, rows)
        return sums


@dataclass(frozen=True, eq=False)
class Paired:
    """Two raters' shares for the same cases, with each distinct pattern kept once.

    Patterns are sorted by their content, so the order of the rows cannot change a result.
    """

    first: Shares
    second: Shares
    pattern: Ints
    """Each case's pattern."""
    counts: Floats
    """Each pattern's number of cases, or their total weight."""
    weight: Floats | None = None
    """Each case's sampling weight."""

    @classmethod
    def of(cls, first: Shares, second: Shares, weight: Floats | None = None) -> "Paired":
        if (cell := _table_cells(first, second)) is None:
            pattern, example = _patterns(first, second)
        else:  # cases in one cell are alike, so only one of each needs hashing
            some = np.full(cell.max() + 1, -1)
            some[cell] = first.case
            used = np.flatnonzero(some >= 0)
            own, example = _patterns(first.take(some[used]), second.take(some[used]))
            example, some[used] = some[used][example], own
            pattern = some[cell]
        counts = np.bincount(pattern, weight).astype(np.float64)
        return cls(first.take(example), second.take(example), pattern, counts, weight)

    @cached_property
    def cells(self) -> tuple[Ints, Floats, Floats, Floats]:
        """Every pairing of a first and a second value within a pattern: (pattern, a, b, share)."""
        one, two = self.first.merged(), self.second.merged()
        starts = np.cumsum(two.counts) - two.counts
        left, right = expand(starts[one.case], two.counts[one.case])
        return one.case[left], one.value[left], two.value[right], one.share[left] * two.share[right]

    def expect(self, between: Callable[[Floats, Floats], Floats | Mask]) -> Floats:
        """Each pattern's mean of `between`, over one rating from each side."""
        pattern, a, b, share = self.cells
        return totals(pattern, share * between(a, b), len(self.counts))

    def table(self, low: int, levels: int) -> Floats:
        """The confusion table, in cases: the first rater in rows, values rounded to levels."""
        pattern, a, b, share = self.cells
        weights, table = share * self.counts[pattern] / 2, np.zeros(levels**2)
        for row, column in zip(neighbours(a), neighbours(b), strict=True):
            cell = (row - low) * levels + (column - low)
            table += totals(cell.astype(np.intp), weights, levels**2)
        return table.reshape(levels, levels)


def _patterns(first: Shares, second: Shares) -> tuple[Ints, Ints]:
    """Each case's pattern, and a case of each pattern."""
    signature = _mix(first.signature())
    signature += second.signature()
    distinct, _ = np.unique(signature, return_counts=True)
    pattern = np.searchsorted(distinct, signature)
    example = np.empty(len(distinct), np.intp)
    example[pattern] = np.arange(len(pattern))
    return pattern, example


def _table_cells(first: Shares, second: Shares) -> Ints | None:
    """Each case's cell of a confusion table, if both sides gave it one whole level under 256."""
    if not (first.size and first._in_order and second._in_order):
        return None
    with np.errstate(invalid="ignore"):
        row, column = first.value.astype(np.uint8), second.value.astype(np.uint8)
    if not (np.array_equal(row, first.value) and np.array_equal(column, second.value)):
        return None
    cell = row.astype(np.intp)
    cell *= int(column.max()) + 1
    cell += column
    return cell


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Spread every input bit over the whole word, in place."""
    for shift, odd in ((32, 0x9E3779B97F4A7C15), (29, 0xBF58476D1CE4E5B9)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(odd)
    return bits
