"""Reads delimited text, a workbook or a frame as a header and rows."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.files import HEADER_WITHIN, MAX_CELL_CHARS, WORKBOOKS, open_text

MAX_COLUMNS = 2000
BATCH = 512
_DELIMITERS = ",;\t|"

Row = Sequence[Any]


@dataclass(frozen=True)
class Grid:
    """A sheet below its header. Rows are numbered as a spreadsheet would show them."""

    source: str
    header: list[str]
    first_row: int
    rows: Iterator[Row]

    @classmethod
    def of(cls, source: str, rows: Iterator[Row]) -> "Grid":
        """Find the header, which may have a title and blank rows above it."""
        top = _take(rows, HEADER_WITHIN)
        texts = [[cell_text(cell) for cell in row[: MAX_COLUMNS + 1]] for row in top]
        widths = [sum(map(bool, row)) for row in texts]
        if not any(widths):
            raise InputError(f"{source} is empty.")
        # A title may be a usual name too ("Judge"), but it stands alone.
        least = 2 if sum(width > 1 for width in widths) > 1 else 1
        at = max(
            (i for i, width in enumerate(widths) if width >= least),
            key=lambda i: (names.likeness(texts[i]), widths[i] * 2 > max(widths)),
        )
        header = _header(texts[at], f"{source}, row {at + 1}")
        return cls(source, header, at + 2, chain(top[at + 1 :], rows))

    def batches(self) -> Iterator[list[Row]]:
        """The rows, each as wide as the header."""
        width, at = len(self.header), self.first_row
        while batch := _take(self.rows, BATCH):
            if set(map(len, batch)) != {width}:
                batch = [self._fit(row, at + i) for i, row in enumerate(batch)]
            yield batch
            at += len(batch)

    def _fit(self, row: Row, at: int) -> Row:
        width = len(self.header)
        if len(row) == 1 and row[0] == "```":  # the end of a table that was pasted from a chat
            row = []
        if any(map(cell_text, row[width:])):
            raise InputError(
                f"{self.source}, row {at}: {len(row)} cells under a header of {width}. "
                "Put quotes round any cell that holds the delimiter."
            )
        return [*row[:width], *[""] * (width - len(row))]


def read_grid(path: Path, encoding: str | None = None) -> Grid:
    """Open delimited text, or a workbook, whose sheet may be named as in `labels.xlsx#Round 2`."""
    file, _, sheet = path.name.rpartition("#")
    if not file.lower().endswith(WORKBOOKS):
        file, sheet = path.name, ""
    if not file.lower().endswith(WORKBOOKS):
        return Grid.of(str(path), _delimited(path, encoding))
    from calibrate.data.workbook import workbook_rows

    return Grid.of(str(path), workbook_rows(path.with_name(file), sheet))


def frame_grid(source: Any, name: str) -> Grid:
    """A pandas or polars frame, or a dict of columns."""
    if isinstance(source, Mapping):
        header, columns = list(source), [list(cells) for cells in source.values()]
        if len(lengths := set(map(len, columns))) != 1:
            raise InputError(f"{name}: the columns must have one length; got {sorted(lengths)}.")
    else:
        index = getattr(getattr(source, "index", None), "names", ())
        if any(level is not None and level not in source.columns for level in index):
            source = source.reset_index()
        header = list(source.columns)
        series = (cells for _, cells in source.items()) if index else source.get_columns()
        columns = [cells.to_list() for cells in series]
    return Grid(name, _header(list(map(cell_text, header)), name), 1, zip(*columns, strict=True))


def _delimited(path: Path, encoding: str | None) -> Iterator[Row]:
    with open_text(path, encoding) as file:
        top = list(islice(file, HEADER_WITHIN))
        reader = csv.reader(
            chain(top, file), delimiter=find_delimiter(top), skipinitialspace=True, strict=True
        )
        try:
            yield from reader
        except csv.Error as error:
            problem = str(error).replace(
                f"field larger than field limit ({MAX_CELL_CHARS})",
                "a cell is over the limit of 16 million characters",
            )
            raise InputError(
                f"{path}, near line {reader.line_num}: {problem}. Check the quotes there and above."
            ) from None


def check_width(columns: int, where: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{where}: over the limit of {MAX_COLUMNS:,} columns.")


def find_delimiter(lines: list[str]) -> str:
    """The delimiter of a file that starts with these lines."""
    lines = lines[:HEADER_WITHIN]
    # A header of usual names settles it, where titles, prose and decimal commas would mislead.
    splits = [(mark, line[:2048].split(mark)) for line in lines for mark in _DELIMITERS]
    scored = [(names.likeness(cells), mark) for mark, cells in splits if len(cells) > 1]
    score, mark = max(scored, key=itemgetter(0), default=(0, ","))
    if score or not scored:
        return mark
    from clevercsv import Detector

    sample = "".join(lines)[:8192].replace("\0", "")
    dialect = Detector().detect(sample, delimiters=list(_DELIMITERS))
    return (dialect and dialect.delimiter) or ","


def _header(cells: list[str], where: str) -> list[str]:
    while cells and not cells[-1] and len(cells) > MAX_COLUMNS:  # a row formatted to its end
        cells = cells[:-1]
    check_width(len(cells), where)
    header: dict[str, str] = {}
    for at, cell in enumerate(cells, 1):
        name = cell or f"unnamed {at}"
        if name.casefold() in header:
            # Each annotator may have a "notes" column, but two of labels or ids are ambiguous.
            if names.is_usual(name) or not set(names.words(name)) & names.TEXT_WORDS:
                raise InputError(f"{where}: two columns are named {name!r}. Rename one.")
            name = f"{name} {at}"
        header[name.casefold()] = name
    return list(header.values())


def _take(rows: Iterator[Row], count: int) -> list[Row]:
    with long_cells():
        return list(islice(rows, count))


@contextmanager
def long_cells() -> Iterator[None]:
    """Raise the csv module's limit on a cell's size. It is global, so only while we read."""
    before = csv.field_size_limit(MAX_CELL_CHARS)
    try:
        yield
    finally:
        csv.field_size_limit(before)
