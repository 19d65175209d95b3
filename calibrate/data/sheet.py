"""Ratings in long form as they were written, before a scale is applied."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from calibrate.core.column import Column, Ints, Mask
from calibrate.core.errors import InputError, listing
from calibrate.core.scale import canonical

Ids = Literal["own", "borrowed", "none"]
"""Whether the cases' ids are the user's, another tool's own numbering, or only row numbers."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    """One rating a row. A column that the source lacks is empty in every row."""

    source: str
    row: Ints
    header: Column
    """The source's column that each label came from."""
    case: Column
    rater: Column
    label: Column
    criterion: Column
    repeat: Column
    order: Column
    score: Column
    reason: Column
    error: Column
    group: Column
    stratum: Column
    weight: Column
    case_hash: Column
    input: Column
    output: Column
    ids: Ids = "own"
    notes: tuple[str, ...] = ()
    """What was a matter of judgement in reading the source."""

    @classmethod
    def of(cls, source: str, row: Ints, **columns: Column) -> "Sheet":
        empty = Column.constant("", len(row))
        names = [field.name for field in fields(cls) if field.type is Column]
        every: dict[str, Any] = {name: columns.get(name, empty) for name in names}
        return cls(source=source, row=row, **every)

    def take(self, rows: Ints | Mask) -> "Sheet":
        taken: dict[str, Any] = {
            name: column.take(rows)
            for name, column in vars(self).items()
            if isinstance(column, Column)
        }
        return replace(self, row=self.row[rows], **taken)

    def noting(self, *notes: str) -> "Sheet":
        return replace(self, notes=(*self.notes, *notes))

    def split(self, by: Column) -> dict[str, "Sheet"]:
        """The rows for each value of one of this sheet's columns."""
        if len(by.values) == 1:
            return {by.values[0]: self}
        return {value: self.take(rows) for value, rows in by.rows().items()}

    def place(self, at: int | np.intp) -> str:
        """Where a rating stands, for a message."""
        column = f", column {self.header[at]!r}" if self.header[at] else ""
        return f"{self.source}, row {self.row[at]}{column}"

    def without_copies(self, remedy: str) -> "Sheet":
        """Count a rating that was entered twice once, and refuse two that differ."""
        key = np.zeros(len(self.row), np.intp)
        for column in (self.case, self.rater, self.criterion, self.repeat, self.order):
            if key.max() > 2**62 // len(column.values):
                key = np.unique(key, return_inverse=True)[1]
            key = key * len(column.values) + column.codes
        ordered = np.sort(key)
        if not (ordered[1:] == ordered[:-1]).any():
            return self
        label = self.label.map(canonical)
        blank = label.equals("")
        rows = np.lexsort((blank, key))  # a blank entry gives way to a filled one
        earlier, later = rows[:-1], rows[1:]
        again = key[earlier] == key[later]
        clashes = again & ~blank[later] & (label.codes[earlier] != label.codes[later])
        if clashes.any():
            one, two = earlier[clashes][0], later[clashes][0]
            raise InputError(
                f"{self.source}, rows {self.row[one]} and {self.row[two]}: {self.rater[one]} rates "
                f"case {self.case[one]!r} twice, as {listing([self.label[one], self.label[two]])}. "
                f"Delete one row, or {remedy}."
            )
        keep = np.ones(len(key), np.bool_)
        keep[later[again]] = False
        filled = later[again & ~blank[later]]
        if not (copies := len(filled)):
            return self.take(keep)
        return self.take(keep).noting(
            f"{self.source} repeats {copies:,} of its ratings, first in row "
            f"{self.row[filled].min()}. Each counts once."
        )
