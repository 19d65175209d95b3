"""A column of text that keeps each distinct cell once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Coder:
    """Numbers cells in order of first appearance, a batch at a time."""

    def __init__(self) -> None:
        self._first_row: dict[Hashable, int] = {}
        self._rows = count()
        self._batches: list[Ints] = [np.empty(0, np.intp)]

    def add(self, cells: Iterable[Hashable]) -> "Coder":
        first_rows = map(self._first_row.setdefault, cells, self._rows)
        self._batches.append(np.fromiter(first_rows, np.intp))
        return self

    def column(self) -> "Column":
        first_rows = np.concatenate(self._batches)
        distinct_so_far = np.cumsum(first_rows == np.arange(len(first_rows)))
        values: list[Any] = list(self._first_row)
        return Column(distinct_so_far[first_rows] - 1, values)


@dataclass(frozen=True, eq=False)
class Column:
    """Row `i` holds `values[codes[i]]`. Work on a cell is done once, however often it occurs."""

    codes: Ints
    values: Sequence[str]

    @classmethod
    def of(cls, cells: Iterable[Hashable]) -> "Column":
        return Coder().add(cells).column()

    @classmethod
    def constant(cls, cell: str, rows: int) -> "Column":
        return cls(np.zeros(rows, np.intp), [cell])

    @classmethod
    def stack(cls, columns: Sequence["Column"]) -> "Column":
        """The columns' rows, one column after another."""
        if len(columns) == 1:
            return columns[0]
        if all(column.values is columns[0].values for column in columns):
            return cls(np.concatenate([column.codes for column in columns]), columns[0].values)
        merged = cls.of(value for column in columns for value in column.values)
        starts = np.cumsum([0, *(len(column.values) for column in columns)])
        codes = [merged.codes[start + c.codes] for start, c in zip(starts, columns, strict=False)]
        return cls(np.concatenate(codes), merged.values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int | np.intp) -> str:
        return self.values[int(self.codes[row])]

    def __iter__(self) -> Iterator[str]:
        return map(self.values.__getitem__, self.codes.tolist())

    def take(self, rows: Ints | Mask) -> "Column":
        if len(self.values) == 1:  # zeros take no memory until they are written to
            size = int(rows.sum()) if rows.dtype == np.bool_ else len(rows)
            return Column.constant(self.values[0], size)
        return Column(self.codes[rows], self.values)

    def map(self, change: Callable[[Any], str]) -> "Column":
        """The column with `change` applied to every cell; cells that become equal are merged."""
        changed = list(map(change, self.values))
        with suppress(TypeError):  # pandas' NA is neither equal nor unequal to anything
            if changed == self.values:
                return Column(self.codes, changed)
        merged = Column.of(changed)
        return Column(merged.codes[self.codes], merged.values)

    def where(self, holds: Callable[[str], bool]) -> Mask:
        """Which rows have a cell for which `holds` is true."""
        if len(self.values) == 1:
            return np.full(len(self), bool(holds(self.values[0])))
        return np.fromiter(map(holds, self.values), np.bool_, len(self.values))[self.codes]

    def equals(self, cell: str) -> Mask:
        """Which rows hold `cell`."""
        if len(self.values) == 1:
            return np.full(len(self), self.values[0] == cell)
        code = self.values.index(cell) if cell in self.values else -1
        same: Mask = self.codes == code
        return same

    def counts(self) -> dict[str, int]:
        """How often each cell occurs."""
        counts = self._tally()
        return {self.values[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}

    def rows(self) -> dict[str, Ints]:
        """For each cell, the rows that hold it."""
        counts = self.counts()
        parts = np.split(np.argsort(self.codes, kind="stable"), np.cumsum(list(counts.values())))
        return dict(zip(counts, parts, strict=False))

    def compact(self) -> "Column":
        """The same column, without the values that no row holds."""
        used = self._tally() > 0
        if used.all():
            return self
        kept = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return Column((np.cumsum(used) - 1)[self.codes], kept)

    def _tally(self) -> Ints:
        if len(self.values) in (1, 2):  # bincount is slowest when every row hits the same bin
            second = np.count_nonzero(self.codes) if len(self.values) == 2 else 0
            return np.array([len(self) - second, second][: len(self.values)], np.intp)
        return np.bincount(self.codes, minlength=len(self.values))


@dataclass(frozen=True)
class Numbered(Sequence[str]):
    """The ids of cases that are known only by position, spelled out when asked for."""

    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> "Numbered": ...
    def __getitem__(self, at: int | slice) -> "str | Numbered":
        return Numbered(self.numbers[at]) if isinstance(at, slice) else str(self.numbers[at])
