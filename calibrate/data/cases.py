"""Cases from a file, a frame or a list."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, unknown
from calibrate.data import names
from calibrate.data.cells import cell_text, is_missing, passage_text, unguard
from calibrate.data.grid import read_grid
from calibrate.data.layers import case_files
from calibrate.data.records import (
    JSON_FILES,
    Record,
    as_path,
    frame_columns,
    json_records,
    numbered,
)

_Given = tuple[tuple[str, str], ...]
"""(field, header) for each column that the user named."""

_LISTS = ("context", "retrieval_context")
_STRUCTURED = (*_LISTS, "tools_called", "expected_tools", "turns", "metadata")


@dataclass(frozen=True)
class CaseSet:
    """Cases with distinct ids, and the row that each came from."""

    source: str
    cases: list[Case]
    rows: list[int]
    unnamed: int
    """How many were given no id."""

    def groups(self) -> dict[str, str]:
        return {case.id: cell_text(case.metadata.get("group")) for case in self.cases}


class Entry(NamedTuple):
    """A case, where it stands, and whether it came with an id."""

    case: Case
    source: str
    row: int
    named: bool

    @property
    def place(self) -> str:
        return f"{self.source}, row {self.row}"


def read_cases(
    source: Any, columns: Mapping[str, Any] | None = None, encoding: str | None = None
) -> CaseSet:
    """Read cases from a file, a dataset or its folder, a frame or a list.

    Fields go by their usual names or by `columns`; other keys become metadata.
    """
    found = list(_distinct(source, columns, encoding))
    cases, rows = [entry.case for entry in found], [entry.row for entry in found]
    return CaseSet(_name(source), cases, rows, sum(not entry.named for entry in found))


def iter_cases(
    source: Any, columns: Mapping[str, Any] | None = None, encoding: str | None = None
) -> Iterator[Case]:
    """The cases of `read_cases`, each made when it is reached."""
    return (entry.case for entry in _distinct(source, columns, encoding))


def entries(
    source: Any, columns: Mapping[str, Any] | None = None, encoding: str | None = None
) -> Iterator[Entry]:
    """Every case as it stands, even where two have one id."""
    given = tuple(
        (field, header)
        for field, headers in (columns or {}).items()
        if field in names.CASE_FIELDS
        for header in ([headers] if isinstance(headers, str) else headers)
    )
    path = as_path(source)
    twins: Counter[str] = Counter()
    for part, layer in [(source, None)] if path is None else case_files(path).items():
        name = _name(part)
        for row, record in _records(part, name, encoding, given):
            if isinstance(record, Case):
                case = record
                named = case.id not in twins or case.id != case.content_id()
            else:
                fields = _fields(record, given, name)
                case, named = _case(fields, name, row), "id" in fields
            if layer:
                case.metadata["layer"] = layer
            twins[case.id] += 1
            if not named and twins[case.id] > 1:
                # Several answers to one question have one content id, so number them.
                case = case.model_copy(update={"id": f"{case.id}-{twins[case.id]}"})
            yield Entry(case, name, row, named)


def _distinct(
    source: Any, columns: Mapping[str, Any] | None, encoding: str | None
) -> Iterator[Entry]:
    seen: dict[str, tuple[str, int]] = {}
    for entry in entries(source, columns, encoding):
        if entry.case.id in seen:
            file, row = seen[entry.case.id]
            both = f"rows {row} and {entry.row}"
            both = both if file == entry.source else f"row {row}, and {entry.place}"
            raise InputError(
                f"{file}, {both}: duplicate id {entry.case.id!r}. Give each case an id of its own."
            )
        seen[entry.case.id] = entry.source, entry.row
        yield entry
    if not seen:
        raise InputError(f"{_name(source)} holds no cases.")


def _name(source: Any) -> str:
    name = as_path(source) or getattr(source, "source", None)
    return str(name) if isinstance(name, str | Path) else "cases"


def _records(
    source: Any, name: str, encoding: str | None, given: _Given
) -> Iterator[tuple[int, Any]]:
    if (path := as_path(source)) is not None:
        if path.suffix.lower() in JSON_FILES:
            yield from json_records(path, encoding)
            return
        grid = read_grid(path, encoding)
        rows = (row for batch in grid.batches() for row in batch)
        yield from _sheet_records(grid.header, enumerate(rows, grid.first_row), given)
    elif (columns := frame_columns(source)) is not None:
        yield from _sheet_records(
            list(columns), enumerate(zip(*columns.values(), strict=True), 1), given
        )
    elif isinstance(source, Iterable) and not isinstance(source, Case | Mapping):
        for row, item in enumerate(source, 1):
            yield row, item if isinstance(item, Case) else next(numbered([item], name))[1]
    else:
        raise InputError(f"cases: expected a path, a frame or a list; got {source!r:.60}.")


def _sheet_records(
    header: list[str], rows: Iterable[tuple[int, Any]], given: _Given
) -> Iterator[Record]:
    """In a sheet an empty cell is an absent field, and a list or an object is written as JSON."""
    fields = _field_names(tuple(header), given, "")
    for row, cells in rows:
        record = {}
        for name, cell in zip(header, cells, strict=True):
            if isinstance(cell, str):
                text = unguard(passage_text(cell))
                record[name] = _json_cell(text) if fields.get(name) in _STRUCTURED else text
            elif hasattr(cell, "tolist"):
                record[name] = cell.tolist()
            else:
                record[name] = cell if isinstance(cell, list | dict | bool) else cell_text(cell)
        record = {name: cell for name, cell in record.items() if cell != ""}
        if record and list(record.values()) != list(record):
            yield row, record


def _json_cell(text: str) -> Any:
    try:
        parsed = json.loads(text) if text.startswith(("[", "{")) else text
    except (ValueError, RecursionError):
        return text
    return parsed


@lru_cache(maxsize=256)
def _field_names(headers: tuple[str, ...], given: _Given, source: str) -> dict[str, str]:
    """For each header that names a field of `Case`, that field."""
    found: dict[str, str] = {}
    for field, usual in [*((k, names.key(v)) for k, v in given), *names.CASE_FIELDS.items()]:
        header = names.find(usual, [h for h in headers if h not in found])
        if header and field not in found.values():
            found[header] = field
    absent = [field for field in CONTENT if field not in found.values()]
    for header in headers if source else ():
        # Left as metadata, a misspelt field would silently be hidden from the judge.
        if header not in found and get_close_matches(header.lower(), absent, 1, 0.85):
            raise unknown("field", header, absent, source)
    return found


def _fields(record: Mapping[str, Any], given: _Given, source: str) -> dict[str, Any]:
    field_of = _field_names(tuple(map(str, record)), given, source)
    fields: dict[str, Any] = {}
    extra = {}
    for header, value in record.items():
        if is_missing(value):
            continue
        if header not in field_of:
            name = str(header).removeprefix("metadata.")
            extra["group" if names.find(names.ROLES["group"], [name]) else name] = value
        elif field_of[header] != "id":
            fields[field_of[header]] = value
        elif case_id := cell_text(value):
            fields["id"] = case_id
    for field in _LISTS:
        if isinstance(passages := fields.get(field), dict | list):
            items = passages if isinstance(passages, list) else [passages]
            fields[field] = [item if isinstance(item, str) else cell_text(item) for item in items]
    if extra and isinstance(fields.setdefault("metadata", {}), Mapping):
        fields["metadata"] = {**extra, **fields["metadata"]}
    return fields


def _case(fields: dict[str, Any], source: str, row: int) -> Case:
    try:
        return Case(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(
            f"{source}, row {row}, {field}: {first['msg']}; got {first['input']!r:.60}."
        ) from None
