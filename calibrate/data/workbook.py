"""Picks one sheet of a workbook and reads its rows."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile, is_zipfile
from zlib import error as ZlibError

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from calibrate.core.errors import InputError, listing, unknown
from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.files import HEADER_WITHIN, MAX_FILE_BYTES, open_bytes

MAX_CELLS = 50_000_000
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>')
_ROW = re.compile(rb'<row r="(\d+)"')


def workbook_rows(path: Path, wanted: str) -> Iterator[list[Any]]:
    """The sheet named, or else the only visible one that holds a table."""
    with open_bytes(path) as file:
        try:
            _check_size(file, path)
            book = CalamineWorkbook.from_filelike(file)
            if wanted and wanted not in book.sheet_names:
                raise unknown("sheet", wanted, book.sheet_names, str(path))
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            merges = path.suffix.lower() != ".ods"
            sheets = {name: _rows(book, name, merges) for name in ([wanted] if wanted else shown)}
        except (CalamineError, BadZipFile, ZlibError) as error:
            raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    filled = [name for name, rows in sheets.items() if rows]
    tables = [name for name in filled if any(map(_is_header, sheets[name][:HEADER_WITHIN]))]
    if len(tables := tables or filled) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {listing(tables)}. "
            f"Name one after the file, as in '{path}#{tables[0]}'."
        )
    return iter(sheets[tables[0]] if tables else [])


def _is_header(row: list[Any]) -> bool:
    return names.likeness(list(map(cell_text, row))) > 2


def _rows(book: CalamineWorkbook, name: str, merges: bool) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # A cell that is merged downwards, such as an annotator's name, holds for each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _check_size(file: BinaryIO, path: Path) -> None:
    """A small file may unpack to gigabytes, or have one far cell that makes its sheet vast."""
    if is_zipfile(file):
        archive = ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of 1 GB. Save it as CSV.")
        for name in (n for n in archive.namelist() if n.startswith("xl/worksheets/")):
            xml = archive.read(name)
            last = _ROW.match(xml, max(xml.rfind(b'<row r="'), 0))
            for letters in set(_FAR_CELL.findall(xml)):
                width = sum((c - 64) * 26**i for i, c in enumerate(reversed(letters)))
                if last and width * int(last[1]) > MAX_CELLS:
                    raise InputError(
                        f"{path} reaches column {letters.decode()} and row {int(last[1]):,}, over "
                        f"the limit of {MAX_CELLS:,} cells. Delete the stray cells."
                    )
    file.seek(0)
