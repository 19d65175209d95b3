"""Ratings in long form, before a scale is applied, and matching two sheets' rows by their text."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import count
from typing import Any, Literal

import numpy as np

from calibrate.core.column import Column, Ints, Mask
from calibrate.core.errors import InputError, listing
from calibrate.core.scale import canonical
from calibrate.data.files import shared_name

Ids = Literal["own", "borrowed", "none"]
"""Whether the cases' ids are the user's, another tool's own numbering, or only row numbers."""
_Text = tuple[str, str]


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
    scale: Column
    order_shown: Column
    model: Column
    input: Column
    output: Column
    ids: Ids = "own"
    read: tuple[str, ...] = ()
    """Which of the source's columns were read, and as what."""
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
            f"{shared_name(self.source)} repeats {copies:,} of its ratings, first in row "
            f"{self.row[filled].min()}. Each counts once."
        )


def aligned(one: Sheet, other: Sheet) -> tuple[Sheet, Sheet]:
    """Both sheets with one set of ids: the user's own, where either has those."""
    if one.ids != "own" and (other.ids == "own" or (one.ids, other.ids) == ("none", "borrowed")):
        return aligned(other, one)[::-1]
    texts = any(one.input.values) and any(other.input.values)
    if other.ids == "own" and not (texts and set(one.case.values).isdisjoint(other.case.values)):
        return one, other
    both = any(one.output.values) and any(other.output.values)
    ours, theirs = (_texts(sheet, both) if texts else [] for sheet in (one, other))
    ids = {text: one.case[row] for row, text in reversed(list(enumerate(ours))) if text[0]}
    if ids.keys().isdisjoint(theirs):
        return one, _by_id(one, other, texts)
    if not both:
        for sheet, keys in ((one, ours), (other, theirs)):
            _refuse_ambiguity(sheet, keys, set(ours) & set(theirs))
    same = {(text, one.case[row]) for row, text in enumerate(ours)} if one.ids == "own" else ()
    found = [
        other.case[row] if (text, other.case[row]) in same else ids.get(text)
        for row, text in enumerate(theirs)
    ]
    source = shared_name(other.source)
    strays = (f"{other.case[row]} of {source}" for row in range(len(found)))
    other = _renamed(other, [case or stray for case, stray in zip(found, strays, strict=True)])
    if one.ids != "own":
        one = _renamed(one, [ids.get(text, one.case[row]) for row, text in enumerate(ours)])
    how = "inputs and outputs" if both else "inputs"
    note = f"Joined {source} to {shared_name(one.source)} by the text of their {how}."
    return one, replace(other, ids=one.ids).noting(note)


def _texts(sheet: Sheet, with_output: bool) -> list[_Text]:
    def spelled(column: Column) -> list[str]:
        values = [" ".join(cell.split()) for cell in column.values]
        return [values[code] for code in column.codes.tolist()]

    outputs = spelled(sheet.output) if with_output else [""] * len(sheet.row)
    return list(zip(spelled(sheet.input), outputs, strict=True))


def _by_id(one: Sheet, other: Sheet, texts: bool) -> Sheet:
    """With no text in common, a tool's own ids serve only if one side has all the other's."""
    if other.ids == "own":
        return other
    ours, theirs = set(one.case.values), set(other.case.values)
    if other.ids == "borrowed" and one.ids != "none" and (ours <= theirs or theirs <= ours):
        return other.noting(f"Joined by the ids that the tool gave in {shared_name(other.source)}.")
    why = (
        f"and none of its cases ({listing(other.input.values, 2)}) has the text of one in "
        f"{one.source} ({listing(one.input.values, 2)})"
        if texts
        else f"that match those in {one.source} ({listing(one.case.values, 3)})"
    )
    raise InputError(
        f"{other.source} has no case ids {why}. Give both an id column, or both an `input` column, "
        "or give the cases with --cases."
    )


def _refuse_ambiguity(sheet: Sheet, texts: list[_Text], shared: set[_Text]) -> None:
    """An input alone does not tell two answers to it apart."""
    first: dict[_Text, int] = {}
    for row, text in enumerate(texts):
        at = first.setdefault(text, row)
        two = sheet.ids == "own" and sheet.case[at] != sheet.case[row]
        if text in shared and (two or sheet.output[at] != sheet.output[row]):
            raise InputError(
                f"{sheet.source}, rows {sheet.row[at]} and {sheet.row[row]}: two cases have the "
                f"input {text[0][:60]!r}. To join by text, give both files an `output` column too."
            )


def _renamed(sheet: Sheet, ids: list[str]) -> Sheet:
    sheet = replace(sheet, case=Column.of(ids))
    if any(sheet.repeat.values):  # a tool that judged one text twice has repeated itself
        sheet = replace(sheet, repeat=occurrences(sheet))
    return sheet.without_copies("give each case an id")


def occurrences(sheet: Sheet) -> Column:
    """For each row, how many before it have the same judge on the same case."""
    parts = (sheet.case, sheet.rater, sheet.criterion, sheet.order)
    seen: dict[tuple[int, ...], Iterator[int]] = defaultdict(count)
    keys = zip(*(part.codes.tolist() for part in parts), strict=True)
    return Column.of(next(seen[key]) for key in keys).map(str)
