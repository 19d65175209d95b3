"""Delimited text and workbooks, as a header and rows."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.files import read_bytes, read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_CELL_CHARS = 2**24
_HEADER_WITHIN = 30
_BATCH = 512

Row = Sequence[Any]


@dataclass(frozen=True)
class Grid:
    """A sheet below its header. Rows are numbered as a spreadsheet would show them."""

    source: str
    header: list[str]
    first_row: int
    rows: Iterator[Row]

    def batches(self) -> Iterator[list[Row]]:
        """The rows, each as wide as the header."""
        width, at = len(self.header), self.first_row
        while batch := _take(self.rows, _BATCH):
            if set(map(len, batch)) != {width}:
                batch = [self._fit(row, at + i) for i, row in enumerate(batch)]
            yield batch
            at += len(batch)

    def _fit(self, row: Row, at: int) -> Row:
        width = len(self.header)
        if any(map(cell_text, row[width:])):
            raise InputError(
                f"{self.source}, row {at}: {len(row)} cells under a header of {width}. "
                "Put quotes round any cell that holds the delimiter."
            )
        return [*row[:width], *[""] * (width - len(row))]


def read_grid(path: Path, encoding: str | None = None) -> Grid:
    """Open a sheet and find its header, which may have a title and blank rows above it."""
    rows = _workbook(path) if path.suffix.lower() in WORKBOOKS else _delimited(path, encoding)
    top = _take(rows, _HEADER_WITHIN)
    texts = [[cell_text(cell) for cell in row] for row in top]
    if not any(map(any, texts)):
        raise InputError(f"{path} is empty.")
    at = max(range(len(top)), key=lambda i: _header_likeness(texts[i]))
    header = [name or f"unnamed {i + 1}" for i, name in enumerate(texts[at])]
    for name in header:
        if header.count(name) > 1:
            raise InputError(f"{path}, row {at + 1}: two columns are named {name!r}. Rename one.")
    return Grid(str(path), header, at + 2, chain(top[at + 1 :], rows))


def _header_likeness(cells: list[str]) -> tuple[int, int]:
    usual = len({cell for cell in cells if len(cell) < 60 and names.is_usual(cell)})
    # A data row may hold one usual name (an annotator called "gold"), so width counts next.
    return usual, sum(map(bool, cells))


def _take(rows: Iterator[Row], count: int) -> list[Row]:
    # The limit is global to the csv module, so it is raised only while we read.
    before = csv.field_size_limit(MAX_CELL_CHARS)
    try:
        return list(islice(rows, count))
    finally:
        csv.field_size_limit(before)


def _delimited(path: Path, encoding: str | None) -> Iterator[Row]:
    from clevercsv import Detector

    text = read_text(path, encoding)
    dialect = Detector().detect(text[:8192], delimiters=list(",;\t|")) if text.strip() else None
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=""),
        delimiter=(dialect and dialect.delimiter) or ",",
        skipinitialspace=True,
        strict=True,
    )
    del text
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(
            f"{path}, near line {reader.line_num}: {error}. Check the quotes there and above it."
        ) from None


def _workbook(path: Path) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    filled = {name: rows for name, rows in sheets.items() if rows}
    tables = [
        name
        for name, rows in filled.items()
        if any(_header_likeness(list(map(cell_text, r)))[0] > 1 for r in rows[:_HEADER_WITHIN])
    ] or list(filled)
    if len(tables) > 1:
        raise InputError(
            f"{path} has data on several sheets ({', '.join(tables)}). "
            "Save the one that you mean as a file of its own."
        )
    return iter(filled[tables[0]] if tables else [])
