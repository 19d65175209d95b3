"""Reads cases from a file, a dataset's folder, a frame or a list."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames
from calibrate.core.spill import SpillList
from calibrate.data.cells import cell_text
from calibrate.data.fields import CaseReader
from calibrate.data.files import as_path
from calibrate.data.importers import deepeval, read_export
from calibrate.data.layers import case_files
from calibrate.data.source import open_source


@dataclass(frozen=True)
class CaseSet:
    """Cases with distinct ids, and the row that each came from."""

    source: str
    cases: Sequence[Case]
    rows: Sequence[int]
    unnamed: int
    """How many were given no id."""

    def groups(self) -> dict[str, str]:
        groups = ((case.id, cell_text(case.metadata.get("group"))) for case in self.cases)
        return {name: group for name, group in groups if group}


class Entry(NamedTuple):
    """A case, where it stands, and whether it came with an id."""

    case: Case
    source: str
    row: int
    named: bool | None
    """None for a ready `Case`, of which that is not known."""


def read_cases(
    source: Any, columns: ColumnNames | None = None, encoding: str | None = None
) -> CaseSet:
    """Read cases from a file, a dataset or its folder, a frame or a list.

    Fields go by their usual names or by `columns`; other keys become metadata.
    """
    cases: SpillList[Case] | list[Case] = [] if as_path(source) is None else SpillList()
    rows, unnamed = array("q"), 0
    for entry in _distinct(source, columns, encoding):
        cases.append(entry.case)
        rows.append(entry.row)
        unnamed += entry.named is False
    held = cases.settled() if isinstance(cases, SpillList) else cases
    return CaseSet(_name(source), held, rows, unnamed)


def iter_cases(
    source: Any, columns: ColumnNames | None = None, encoding: str | None = None
) -> Iterator[Case]:
    """The cases of `read_cases`, each made when it is reached. Only their ids are kept."""
    return (entry.case for entry in _distinct(source, columns, encoding))


def entries(
    source: Any,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    seen: dict[str, tuple[str, int]] | None = None,
) -> Iterator[Entry]:
    """Every case, even where two have one id. `seen` is filled with where each id first stood."""
    seen = {} if seen is None else seen
    twins: Counter[str] = Counter()
    for entry in _read(source, columns or {}, encoding):
        case = entry.case
        # Several answers to one question have one content id, so they are numbered.
        if case.id in seen and not entry.named and case.id == case.content_id():
            twins[case.id] += 1
            case = case.model_copy(update={"id": f"{case.id}-{twins[case.id] + 1}"})
            entry = entry._replace(case=case)
        yield entry
        seen.setdefault(case.id, (entry.source, entry.row))


def _distinct(source: Any, columns: ColumnNames | None, encoding: str | None) -> Iterator[Entry]:
    seen: dict[str, tuple[str, int]] = {}
    for entry in entries(source, columns, encoding, seen):
        if entry.case.id in seen:
            file, row = seen[entry.case.id]
            both = f"rows {row} and {entry.row}"
            both = (
                both if file == entry.source else f"row {row}, and {entry.source}, row {entry.row}"
            )
            raise InputError(
                f"{file}, {both}: duplicate id {entry.case.id!r}. Give each case an id of its own."
            )
        yield entry
    if not seen:
        raise InputError(f"{_name(source)} holds no cases.")


def _read(source: Any, columns: ColumnNames, encoding: str | None) -> Iterator[Entry]:
    if (path := as_path(source)) is not None:
        for file, layer in case_files(path).items():
            for entry in _from_table(file, columns, encoding):
                if layer:
                    entry.case.metadata["layer"] = layer
                yield entry
    elif hasattr(source, "columns"):
        yield from _from_table(source, columns, encoding)
    elif isinstance(source, Iterable) and not isinstance(source, Case | Mapping):
        reader = CaseReader(name := _name(source), columns)
        for row, item in enumerate(source, 1):
            if not isinstance(item, Case | Mapping):
                raise InputError(f"{name}, row {row}: expected a Case or a dict, got {item!r:.60}.")
            case, named = (item, None) if isinstance(item, Case) else reader.read(item, row)
            yield Entry(case, name, row, named)
    else:
        raise InputError(f"cases: expected a path, a frame or a list; got {source!r:.60}.")


def _from_table(table: Any, columns: ColumnNames, encoding: str | None) -> Iterator[Entry]:
    source = open_source(table, "cases", encoding)
    separator = "|" if deepeval.are_goldens(source.first) else None
    reader = CaseReader(source.name, columns, source.grid is not None, separator)
    export = read_export(source, columns)
    for row, record in export.cases() if export else source.records:
        case, named = reader.read(record, row)
        yield Entry(case, source.name, row, named)


def _name(source: Any) -> str:
    name = as_path(source) or getattr(source, "source", None)
    return str(name) if isinstance(name, str | Path) else "cases"
