"""Writing to a labels file that other people may be writing to as well."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames
from calibrate.core.scale import Scale, number
from calibrate.data import names
from calibrate.data.cells import cell_text, guard
from calibrate.data.files import read_text, write_bytes
from calibrate.data.grid import find_delimiter, long_cells, read_grid
from calibrate.data.kept_scale import same_scale, spelled_scale
from calibrate.data.loading import label_sheet
from calibrate.data.sheet import Sheet

Row = dict[str, str]
"""Cells by the part that they play: id, annotator, criterion, label, or a column's own name."""

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_USUAL = {**names.ROLES, "label": names.HUMAN_VALUES, "note": "note notes comment comments"}
_READ = (
    "id",
    "annotator",
    "criterion",
    "label",
    "note",
    "case_hash",
    "stratum",
    "weight",
    "order_shown",
)
_LOCK_SECONDS = 20
_UNREAD = (-1, -1, -1)


@dataclass(frozen=True, slots=True)
class Line:
    """A record's cells, and its text as it stands in the file, so that it is kept exactly."""

    cells: list[str]
    text: str
    case: str = ""


class LabelFile:
    """A long-form CSV or TSV file. Each change is made under a lock, and replaces it whole."""

    def __init__(self, path: Path, columns: ColumnNames, encoding: str | None) -> None:
        if path.suffix.lower() not in _DELIMITERS:
            raise InputError(
                f"{path}: labels are written only to a .csv or .tsv file. Name one with --labels."
            )
        self.path, self._columns, self._encoding = path, columns, encoding
        self._load()

    def rows(self, case: str | None = None) -> Iterator[Row]:
        """Every row, or those of one case, as the file now stands."""
        self._refresh()
        places = {part: at for part in _READ if (at := self._place(part)) is not None}
        for line in self._body if case is None else [x for x in self._body if x.case == case]:
            if line.case and line.cells != self._head.cells:
                yield {part: _cell(line, at) for part, at in places.items()}

    def has(self, part: str) -> bool:
        return self._place(part) is not None

    def put(self, rows: list[Row]) -> list[Line]:
        """Save `rows` over the same annotator's earlier ones, which are returned.

        A part that a row lacks keeps its earlier cell.
        """
        with self._changing():
            self._check_scales(rows)
            self._widen([part for row in rows for part in row if row[part] or part == "label"])
            earlier = self._remove(rows)
            key, places = self._keys(), {part: self._place(part) for part in set().union(*rows)}
            kept = {key(line): line for line in earlier}
            self._body += [self._line(row, places, kept.get(_key(row))) for row in rows]
        return earlier

    def take_back(self, rows: list[Row], earlier: list[Line]) -> None:
        """Undo a `put`."""
        with self._changing():
            self._remove(rows)
            self._body += earlier

    def scales(self) -> dict[str, Scale]:
        """By criterion in lower case, the scale that its latest label was given on."""
        at, topic, label = map(self._place, ("scale", "criterion", "label"))
        if at is None or label is None:
            return {}
        last = {
            "" if topic is None else line.cells[topic]: line
            for line in self._body
            if len(line.cells) > max(at, label, topic or 0) and line.cells[at] and line.cells[label]
        }
        found = {_cell(x, topic).casefold(): spelled_scale(_cell(x, at)) for x in last.values()}
        return {criterion: scale for criterion, scale in found.items() if scale}

    def _check_scales(self, rows: list[Row]) -> None:
        """Someone may have begun on another scale since this sitting did."""
        ours = {_key(row)[2]: row["scale"] for row in rows if row.get("scale")}
        for criterion, theirs in self.scales().items():
            if (own := ours.get(criterion)) and not same_scale(theirs, Scale.parse(own)):
                raise InputError(f"{self.path} now has labels on the scale {theirs}, not {own}.")

    def _load(self) -> None:
        self._stamp = self._now()
        self.sheet: Sheet | None = None
        self._label: str | None = None
        text = read_text(self.path, self._encoding) if self._stamp and self._stamp[1] else ""
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self._delimiter = _DELIMITERS[self.path.suffix.lower()]
        self._above: list[Line] = []
        self._head, self._body = Line([], ""), list[Line]()
        self._written_as = self._encoding or "utf-8"
        self._text = text
        if not text.strip():
            return
        if self._encoding is None and self.path.read_bytes() != text.encode():
            self._written_as = "utf-8-sig"  # holds any note, and a spreadsheet still reads it
        grid = read_grid(self.path, self._encoding)
        at = grid.first_row - 2
        raw = list(io.StringIO(text, newline=""))
        self._delimiter = find_delimiter(raw)
        if not text.endswith(("\n", "\r")):
            raw[-1] += self._newline
        lines = _lines(raw, self._delimiter)
        self._above, self._head, self._body = lines[:at], lines[at], lines[at + 1 :]
        self._body = self._identified(self._body)
        if any(cell.strip() for line in self._body for cell in line.cells):
            self.sheet = label_sheet(self.path, self._columns, self._encoding)
            self._label, *others = self.sheet.header.counts()
            if others:
                raise InputError(
                    f"{self.path} has a column for each rater ({listing([self._label, *others])}), "
                    "and labels are written a row each. Name a new file with --labels."
                )
            ids = {line.case for line in self._body}
            if self._label not in grid.header or not ids.issuperset(self.sheet.case.counts()):
                raise InputError(
                    f"{self.path} is not a plain table of ids and labels, so rows cannot be added "
                    "to it. Name a new file with --labels."
                )

    def _identified(self, lines: list[Line]) -> list[Line]:
        at = self._place("id")
        return [Line(line.cells, line.text, _cell(line, at)) for line in lines]

    def _catch_up(self) -> bool:
        """Read only the rows that another sitting has added, if that is all that has changed."""
        if not (self._body and self._text.endswith("\n") and self.path.exists()):
            return False
        known, data = self._text.encode(self._written_as, "replace"), self.path.read_bytes()
        if not (data.startswith(known) and data.endswith(b"\n") and "utf-8" in self._written_as):
            return False
        tail = data[len(known) :].decode()
        lines = self._identified(_lines(list(io.StringIO(tail, newline="")), self._delimiter))
        key, cases = self._keys(), {line.case for line in lines}
        keys = [key(line) for line in (*self._body, *lines) if line.case in cases]
        whole = all(line.case and len(line.cells) == len(self._head.cells) for line in lines)
        if not whole or len(set(keys)) < len(keys):
            return False
        self._body += lines
        self._text += tail
        return True

    def _keys(self) -> Callable[[Line], tuple[str, str, str]]:
        """Gives the `_key` of a line's row."""
        who, topic = self._place("annotator"), self._place("criterion")
        return lambda line: (line.case, _cell(line, who).casefold(), _cell(line, topic).casefold())

    def _place(self, part: str) -> int | None:
        header = [cell_text(cell) for cell in self._head.cells]
        if part == "label" and self._label in header:
            return header.index(self._label)
        free = [name for name in header if name != self._label]
        found = names.find(self._named(part) or _USUAL.get(part, part), free)
        return None if found is None else header.index(found)

    def _named(self, part: str) -> str:
        given = self._columns.get(part, ())
        return " ".join(map(names.key, [given] if isinstance(given, str) else given))

    def _widen(self, parts: list[str]) -> None:
        """Add columns at the right for those of `parts` that have none."""
        new = [part for part in dict.fromkeys(parts) if not self.has(part)]
        if not new:
            return
        old = self._head.cells
        added = [self._named(part) or ("case_id" if part == "id" else part) for part in new]
        self._head = self._extended(self._head, added) if old else self._spelled(added)
        self._body = [
            self._head
            if line.cells == old
            else self._extended(line, [""] * (len(self._head.cells) - len(line.cells)))
            for line in self._body
        ]

    def _extended(self, line: Line, cells: list[str]) -> Line:
        if not line.cells:
            return line
        tail = "".join(self._delimiter + cell for cell in cells)
        return Line(line.cells + cells, line.text.rstrip("\r\n") + tail + self._newline, line.case)

    def _remove(self, rows: list[Row]) -> list[Line]:
        key, keys, cases = self._keys(), set(map(_key, rows)), {row["id"] for row in rows}
        kept: list[Line] = []
        removed: list[Line] = []
        for line in self._body:
            (removed if line.case in cases and key(line) in keys else kept).append(line)
        self._body = kept
        return removed

    def _line(self, row: Row, places: Mapping[str, int | None], earlier: Line | None) -> Line:
        """The row's cells, with whatever the row that it replaces held in other columns."""
        cells = list(earlier.cells) if earlier else []
        cells += [""] * (len(self._head.cells) - len(cells))
        for part, cell in row.items():
            if (at := places[part]) is not None:
                cells[at] = cell if number(cell) is not None else guard(cell)
        return self._spelled(cells, row["id"])

    def _spelled(self, cells: list[str], case: str = "") -> Line:
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter).writerow(cells)
        return Line(cells, text.getvalue().removesuffix("\r\n") + self._newline, case)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        target = self.path.resolve()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_SECONDS):
                self._refresh()
                self._stamp = _UNREAD  # if this fails, the file is read again
                yield
                text = "".join(line.text for line in (*self._above, self._head, *self._body))
                write_bytes(self.path, text.encode(self._written_as))
                self._stamp, self._text = self._now(), text
        except (OSError, UnicodeError) as error:
            raise InputError(f"{self.path} cannot be written: {error}") from None

    def _refresh(self) -> None:
        if self._stamp == (now := self._now()):
            return
        with suppress(UnicodeError, csv.Error):  # reading it whole gives the proper message
            if self._stamp != _UNREAD and self._catch_up():
                self._stamp = now
                return
        try:
            self._load()
        except InputError:
            self._stamp = _UNREAD  # never write back a file that was only half read
            raise

    def _now(self) -> tuple[int, int, int] | None:
        found = self.path.stat() if self.path.exists() else None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)


def _key(row: Row) -> tuple[str, str, str]:
    """A file has one row for each case, annotator and criterion."""
    return row["id"], row.get("annotator", "").casefold(), row.get("criterion", "").casefold()


def _cell(line: Line, at: int | None) -> str:
    return cell_text(line.cells[at]) if at is not None and at < len(line.cells) else ""


def _lines(raw: list[str], delimiter: str) -> list[Line]:
    reader = csv.reader(raw, delimiter=delimiter, skipinitialspace=True)
    lines, start = [], 0
    with long_cells():
        for cells in reader:
            lines.append(Line(cells, "".join(raw[start : reader.line_num])))
            start = reader.line_num
    return lines
