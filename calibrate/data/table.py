"""Any tabular source as columns of text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibrate.core.column import Coder, Column, Ints
from calibrate.core.errors import InputError
from calibrate.data.cells import cell_text
from calibrate.data.grid import Grid, read_grid
from calibrate.data.records import (
    JSON_FILES,
    Record,
    as_path,
    frame_columns,
    json_records,
    numbered,
)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, and for each row its number in the source."""

    source: str
    columns: dict[str, Column]
    rows: Ints

    @classmethod
    def of(cls, source: str, columns: dict[str, Column], rows: Ints) -> "Table":
        """A table without its blank rows, or the header's repeats from files joined end to end."""
        blank, header = np.ones(len(rows), np.bool_), np.ones(len(rows), np.bool_)
        for name, column in columns.items():
            blank &= column.equals("")
            header &= column.equals(name) | name.startswith("unnamed ")
        keep = ~(blank | header)
        if not keep.any():
            raise InputError(f"{source} has no rows.")
        if not keep.all():
            columns = {name: column.take(keep).compact() for name, column in columns.items()}
        return cls(source, columns, rows[keep])


def read_table(source: object, name: str, encoding: str | None = None) -> Table:
    """Read a file, a frame, a dict of columns or a list of dicts. Messages call the last `name`."""
    if (path := as_path(source)) is not None:
        if path.suffix.lower() in JSON_FILES:
            return from_records(json_records(path, encoding), str(path))
        return _from_grid(read_grid(path, encoding))
    columns = source if isinstance(source, Mapping) else frame_columns(source)
    if columns is not None:
        lengths = {len(cells) for cells in columns.values()}
        if len(lengths) != 1:
            raise InputError(f"{name}: the columns must have one length; got {sorted(lengths)}.")
        texts = {str(header): text_column(cells) for header, cells in columns.items()}
        return Table.of(name, texts, np.arange(1, lengths.pop() + 1))
    if not isinstance(source, Iterable):
        raise InputError(f"{name}: expected a path, a frame or a list; got {source!r:.60}.")
    return from_records(numbered(source, name), name)


def from_records(records: Iterable[Record], source: str) -> Table:
    """A column for each key, and `metadata.KEY` for each key of a record's metadata."""
    rows, flat = [], []
    for row, record in records:
        if isinstance(metadata := record.get("metadata"), Mapping):
            record = {**record, "metadata": "", **{f"metadata.{k}": v for k, v in metadata.items()}}
        rows.append(row)
        flat.append(record)
    headers = dict.fromkeys(header for record in flat for header in record)
    columns = {str(h): text_column([record.get(h) for record in flat]) for h in headers}
    return Table.of(source, columns, np.array(rows, np.intp))


def text_column(cells: Sequence[Any]) -> Column:
    try:
        return Column.of(cells).map(cell_text)
    except TypeError:  # a list or an object, which cannot be hashed
        return Column.of(map(cell_text, cells))


def _from_grid(grid: Grid) -> Table:
    coders, count = [Coder() for _ in grid.header], 0
    for batch in grid.batches():
        count += len(batch)
        for coder, cells in zip(coders, zip(*batch, strict=True), strict=True):
            coder.add(cells)
    columns = {h: c.column().map(cell_text) for h, c in zip(grid.header, coders, strict=True)}
    return Table.of(grid.source, columns, np.arange(grid.first_row, grid.first_row + count))
