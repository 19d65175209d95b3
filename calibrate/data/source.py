"""Opens a file of any format, a frame, a dict of columns or a list of dicts as rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.data.cells import cell_text, passage_text, unguard
from calibrate.data.files import JSON_FILES, as_path
from calibrate.data.grid import Grid, frame_grid, read_grid
from calibrate.data.records import Record, json_records, numbered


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
