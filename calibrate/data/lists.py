"""Ratings given in Python without column names: lists, arrays, series and dicts by id."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from calibrate.core.column import Column, Numbered
from calibrate.core.errors import InputError
from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.files import as_path
from calibrate.data.sheet import Sheet
from calibrate.data.table import text_column


def is_table(source: Any) -> bool:
    """Whether `source` has named columns, rather than being bare ratings."""
    if as_path(source) is not None or hasattr(source, "columns"):
        return True
    if isinstance(source, Mapping):
        return any(names.is_usual(str(k)) and np.ndim(v) == 1 for k, v in source.items())
    return isinstance(source, Sequence) and bool(source) and isinstance(source[0], Mapping)


def by_index(first: Any, second: Any) -> tuple[Any, Any]:
    """Two pandas series whose indexes differ as dicts, so that they are joined by id."""
    if not all(hasattr(getattr(side, "index", None), "equals") for side in (first, second)):
        return first, second
    if is_table(first) or is_table(second) or first.index.equals(second.index):
        return first, second
    if not (first.index.is_unique and second.index.is_unique):
        raise InputError("the two series have different indexes, and one repeats an id.")
    return first.to_dict(), second.to_dict()


def bare_sheet(source: Any, name: str, *, by_judge: bool, ids: Sequence[str] | None) -> Sheet:
    """One entry a case: a label, or a list with one for each annotator or repeat.

    A dict's keys are the ids. A list's entries belong to `ids` in order, or are numbered from 0.
    """
    label = _few_values(source)
    if isinstance(source, Mapping):
        case, entries = text_column(list(source)), list(source.values())
    else:
        try:
            entries = source if label else getattr(source, "tolist", lambda: list(source))()
        except TypeError:
            raise InputError(
                f"{name}: expected a list, a frame or a path: {source!r:.60}"
            ) from None
        if ids is not None and len(ids) != len(entries):
            raise InputError(
                f"{len(entries):,} {name} for {len(ids):,} cases. Lists are joined by position, so "
                "put None where one is missing, or give dicts by id."
            )
        case = Column(
            np.arange(len(entries)), Numbered(range(len(entries))) if ids is None else ids
        )
    if not len(entries):
        raise InputError(f"there are no {name}.")
    row, slot = np.arange(len(entries)), np.zeros(len(entries), np.intp)
    several = (list, tuple, np.ndarray)
    if label is None and any(issubclass(kind, several) for kind in set(map(type, entries))):
        entries = [entry if isinstance(entry, several) else [entry] for entry in entries]
        row = np.repeat(row, list(map(len, entries)))
        slot = np.array([i for entry in entries for i in range(len(entry))], np.intp)
        case, entries = case.take(row), [label for entry in entries for label in entry]
    slots = range(slot.max(initial=0) + 1)
    if by_judge:
        own = {"rater": Column.constant("judge", len(row)), "repeat": Column(slot, Numbered(slots))}
    else:
        own = {"rater": Column(slot, [f"a{i + 1}" for i in slots] if len(slots) > 1 else ["human"])}
    return Sheet.of(name, row + 1, case=case, label=label or text_column(entries), **own)


def _few_values(source: Any) -> Column | None:
    """A list or an array of a few distinct single labels as text, found in one pass over it."""
    if isinstance(source, list):
        numbers: dict[Any, int] = defaultdict(count().__next__)
        try:
            codes = np.frombuffer(bytes(map(numbers.__getitem__, source)), np.uint8)
        except (TypeError, ValueError):  # an entry is itself a list, or there are over 256 values
            return None
        several = any(isinstance(value, tuple) for value in numbers)
        return None if several else Column(codes.astype(np.intp), list(numbers)).map(cell_text)
    array = np.asarray(source if getattr(source, "ndim", 0) == 1 else ())
    if not len(array) or array.dtype.kind not in "biufU":
        return None
    left, codes, values = np.ones(len(array), np.bool_), np.zeros(len(array), np.uint8), []
    for _ in range(12):
        values.append(array[left.argmax()].item())
        left &= array != values[-1]
        if not left.any():
            return Column(codes.astype(np.intp), values).map(cell_text)
        codes += left
    return None
