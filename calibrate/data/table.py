"""Opens a file of any format, a frame or a list as rows, and reads them into named columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.core.column import Coder, Column, Ints
from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.data import names, nested
from calibrate.data.cells import cell_text, is_plain, passage_text, unguard
from calibrate.data.files import JSON_FILES, as_path, shared_name
from calibrate.data.grid import BATCH, Grid, check_width, frame_grid, read_grid
from calibrate.data.records import Record, json_part, json_records, numbered

_Batch = tuple[Sequence[int], Iterable[tuple[Any, Sequence[Any]]]]
"""Some rows' numbers, and their cells by header."""

_SUMS = "total totals grandtotal sum average mean summe gesamt 合計 合计"
_MOST_DEPTH, _SAMPLE = 2, 50


@dataclass(frozen=True)
class Source:
    """Rows that can be read once, as `records` or, from a sheet, more quickly as its `grid`."""

    name: str
    first: Mapping[str, Any]
    """The first record, or a sheet's header as keys, by which another tool's export is known."""
    records: Iterator[Record]
    grid: Grid | None = None


def open_source(source: Any, name: str, encoding: str | None = None) -> Source:
    """Open a path, a frame or a list. Messages call the last two `name`."""
    if (path := as_path(source)) is not None:
        return _open_file(path, encoding)
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        return _from_grid(frame_grid(source, name))
    if not isinstance(source, Iterable):
        raise InputError(f"{name}: expected a path, a frame or a list; got {source!r:.60}.")
    return _from_records(name, numbered(source, name))


def _open_file(path: Path, encoding: str | None) -> Source:
    file, _, part = path.name.rpartition("#")
    if file.lower().endswith(".json"):
        return _from_records(str(path), json_part(path.with_name(file), part, encoding))
    if (suffix := path.suffix.lower()) in JSON_FILES:
        return _from_records(str(path), json_records(path, encoding))
    if suffix == ".eval":
        raise InputError(
            f"{path} is a packed Inspect log. Unpack it first with: "
            f"inspect log convert --to json --output-dir logs {path}"
        )
    if suffix in (".parquet", ".yaml", ".yml", ".gz", ".zip", ".numbers", ".pdf", ".docx"):
        raise InputError(f"{path}: {suffix} is not read. Save it as CSV, JSON, JSONL or xlsx.")
    return _from_grid(read_grid(path, encoding))


def _from_records(name: str, records: Iterator[Record]) -> Source:
    first = next(records, None)
    return Source(name, first[1], chain([first], records)) if first else Source(name, {}, records)


def _from_grid(grid: Grid) -> Source:
    return Source(grid.source, dict.fromkeys(grid.header, ""), _grid_records(grid), grid)


def _grid_records(grid: Grid) -> Iterator[Record]:
    """Blank rows are passed over, as are the header's repeats in files joined end to end."""
    for row, cells in enumerate(chain.from_iterable(grid.batches()), grid.first_row):
        record = dict(zip(grid.header, map(_value, cells), strict=True))
        if any(cell is not None and cell_text(cell) != name for name, cell in record.items()):
            yield row, record


def _value(cell: Any) -> Any:
    """In a sheet, an empty cell is an absent field."""
    if isinstance(cell, str):
        return unguard(passage_text(cell)) or None
    if isinstance(cell, list | dict | bool):
        return cell
    return cell.tolist() if getattr(cell, "ndim", 0) else cell_text(cell) or None


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, and for each row its number in the source."""

    source: str
    columns: dict[str, Column]
    rows: Ints
    notes: tuple[str, ...] = ()
    sample: Sequence[Mapping[str, Any]] = ()
    """The first few records, as they were."""

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        """The nested fields that could be named, with some of their values."""
        return nested.offered(self.sample)

    def named(self, name: str) -> list[str]:
        """The column that the user means by a name, or the columns of a list's items."""
        found = [header for header in self.columns if name in (header, names.SLOT.sub("", header))]
        return found or [h for h in self.columns if names.key(h) == names.key(name)][:1]

    def codes(self, headers: Sequence[str]) -> Ints:
        """A number from 0 for each row, which is the same where these columns are."""
        codes = np.zeros(len(self.rows), np.intp)
        for column in map(self.columns.__getitem__, headers):
            codes = np.unique(codes * len(column.values) + column.codes, return_inverse=True)[1]
        return codes

    def distinct(self, headers: Sequence[str]) -> int:
        """How many different rows these columns have between them."""
        if len(headers) == 1:
            return len(self.columns[headers[0]].values)
        return int(self.codes(headers).max()) + 1


def read_table(source: Any, name: str) -> Table:
    """Read a file, a frame, a dict of columns or a list of dicts. Messages call the last `name`."""
    return table_of(open_source(source, name))


def table_of(source: Source, columns: ColumnNames | None = None) -> Table:
    """The source's columns, and one for each nested field that `columns` names."""
    grid = source.grid
    given = [name for part in columns or {} for name in names_for(columns or {}, part)]
    if paths := nested.finders(given, source.first, grid is not None):
        return from_records(source.records, source.name, paths, grid is not None)
    if grid is None:
        return from_records(source.records, source.name)

    def batches(at: int) -> Iterator[_Batch]:
        for batch in grid.batches():
            cells = zip(*batch, strict=True)
            yield range(at, at := at + len(batch)), zip(grid.header, cells, strict=True)

    return _table(batches(grid.first_row), source.name)


def from_records(
    records: Iterable[Record], source: str, paths: nested.Finders | None = None, sheet: bool = False
) -> Table:
    """A column for each key, and for each of `paths`."""
    sample: list[Mapping[str, Any]] = []

    def batches(rest: Iterator[Record]) -> Iterator[_Batch]:
        while batch := list(islice(rest, BATCH)):
            rows, objects = zip(*batch, strict=True)
            sample.extend(objects[: _SAMPLE - len(sample)])
            if paths:
                objects = tuple(nested.with_paths(one, paths, sheet) for one in objects)
            yield rows, _by_key(objects, source).items()

    return replace(_table(batches(iter(records)), source), sample=sample)


def text_column(cells: Sequence[Any]) -> Column:
    return _as_text(Column.of(_hashable(cells)))


def _table(batches: Iterable[_Batch], source: str) -> Table:
    coders: dict[str, Coder] = {}
    filled: dict[str, int] = {}
    numbers, count = [], 0
    for rows, columns in batches:
        for header, cells in _flat(dict(columns), source, 0).items():
            coder = coders.get(header) or coders.setdefault(header, Coder())
            if gap := count - filled.get(header, 0):
                coder.add(repeat("", gap))
            coder.add(cells)
            filled[header] = count + len(rows)
        check_width(len(coders), source)
        numbers.append(np.fromiter(rows, np.intp, len(rows)))
        count += len(rows)
    # Blank rows go, as do the header's repeats in files that were joined end to end.
    blank, again, table = np.ones(count, np.bool_), np.ones(count, np.bool_), {}
    while coders:
        name = next(iter(coders))
        table[name] = _as_text(coders.pop(name).add(repeat("", count - filled[name])).column())
        if blank.any():
            blank &= table[name].equals("")
        if again.any() and not name.startswith("unnamed "):
            again &= table[name].equals(name)
    if not (keep := ~(blank | again)).any():
        raise InputError(f"{source} has no rows.")
    every, last = np.concatenate(numbers), np.flatnonzero(keep)[-1]
    first = next(iter(table.values()))
    notes = []
    if names.find(_SUMS, [first[last]]) and keep.sum() > 1 == first.equals(first[last]).sum():
        keep[last] = False
        notes = [
            f"Did not read row {every[last]} of {shared_name(source)}, which says {first[last]!r}."
        ]
    if not keep.all():
        table = {name: column.take(keep).compact() for name, column in table.items()}
    return Table(source, table, every[keep], tuple(notes))


def _by_key(objects: Sequence[Mapping[Any, Any]], source: str) -> dict[Any, Sequence[Any]]:
    keys = dict.fromkeys(chain.from_iterable(objects))
    check_width(len(keys), source)
    if sum(map(len, objects)) == len(objects) * len(keys):  # every object has every key
        return {key: list(map(itemgetter(key), objects)) for key in keys}
    return {key: [one.get(key) for one in objects] for key in keys}


def _flat(columns: dict[Any, Sequence[Any]], source: str, depth: int) -> dict[str, Sequence[Any]]:
    """`{"human": {"label": 1}}` becomes `human.label`, and `{"labels": [1, 0]}` `labels[0]`..."""
    flat: dict[str, Sequence[Any]] = {}
    for key, cells in columns.items():
        header = cell_text(key)
        try:
            hash(tuple(cells))
        except TypeError:
            words = set(names.words(header))
            metadata = "metadata" in words and not depth
            if not metadata and (depth == _MOST_DEPTH or not (depth or words & names.RATING_WORDS)):
                # Passages and turns hold no labels, but a list of one choice does.
                flat[header] = (
                    _hashable(cells) if words.isdisjoint(names.TEXT_WORDS) else [""] * len(cells)
                )
                continue
            parts = _by_key([_parts(cell) for cell in cells], source)
            for part, inner in _flat(parts, source, depth + 1).items():
                joint = "" if part[:1] in ("", "[") else "."
                own = (
                    metadata and part not in columns and set(names.words(part)) & names.LABEL_WORDS
                )
                flat[part if own else f"{header}{joint}{part}"] = inner
        else:
            flat[header] = cells
    return flat


def _parts(cell: Any) -> Mapping[str, Any]:
    if isinstance(cell, list | np.ndarray):
        return {f"[{at}]": item for at, item in enumerate(cell)}
    return cell if isinstance(cell, Mapping) else {} if cell is None else {"": cell}


def _hashable(cells: Sequence[Any]) -> Sequence[Any]:
    if all(kind.__hash__ for kind in set(map(type, cells))):
        return cells
    return list(map(nested.single, cells))


def _as_text(column: Column) -> Column:
    return column if is_plain(column.values) else column.map(cell_text)
