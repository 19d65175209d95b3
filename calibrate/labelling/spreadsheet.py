"""Exports cases to a spreadsheet for blind labelling, and imports the answers."""

import io
from dataclasses import dataclass
from pathlib import Path

from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing
from calibrate.core.identity import digest
from calibrate.core.scale import canonical
from calibrate.data import names
from calibrate.data.labels import BLANKS
from calibrate.data.table import read_table
from calibrate.data.writing import csv_text
from calibrate.labelling.file import Row
from calibrate.labelling.session import LabellingSession
from calibrate.render.fields import TITLES
from calibrate.render.text import printable

_MOST_CELL_CHARS = 32_767
_MOST_LIST_CHARS = 255


@dataclass(frozen=True)
class Imported:
    """What became of a sheet's rows."""

    saved: int
    changed: int
    """How many of those saved took the place of a different label."""
    blank: int
    unmatched: list[int]
    """The answered rows whose case is gone, or has changed since the sheet was made."""


def export_sheet(session: LabellingSession, path: Path) -> None:
    """Write the cases that are waiting, with empty `label` and `note` columns."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"--export {path}: name an .xlsx or .csv file.")
    rows = _rows(session)
    data = _workbook(session, rows) if path.suffix.lower() == ".xlsx" else csv_text(rows).encode()
    try:
        with path.open("xb") as out:
            out.write(data)
    except FileExistsError:
        raise InputError(f"{path} exists, and may hold labels. Name a new file.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def import_sheet(session: LabellingSession, path: Path) -> Imported:
    """Save a filled sheet's answers. One bad answer stops them all."""
    table = read_table(path, "sheet")
    found = {part: names.find(part, list(table.columns)) for part in ("id", "label", "note")}
    cells = {part: table.columns[header] for part, header in found.items() if header}
    if not {"id", "label"} <= set(cells):
        raise InputError(f"{path} needs the columns id and label, as --export writes them.")
    orders = (False, True) if session.task.scale.kind == "pairwise" else (False,)
    known = {_mark(session, c, flip): (c, flip) for c in session.task.cases for flip in orders}
    if not cells["id"].where(known.__contains__).any():
        raise InputError(
            f"no id in {path} belongs to this task. Import it with the same judge, --criterion, "
            "--queue and --settle as it was exported with."
        )
    answers: dict[str, tuple[int, Row]] = {}
    blank, unmatched = 0, []
    for at, row in enumerate(table.rows.tolist()):
        choice = _choice(session, cells["label"][at], f"{path}, row {row}")
        if choice is None:
            blank += 1
        elif cells["id"][at] not in known:
            unmatched.append(row)
        else:
            case, flipped = known[cells["id"][at]]
            answer = session.row(
                case, choice, cells["note"][at] if "note" in cells else "", flipped
            )
            first, earlier = answers.setdefault(case.id, (row, answer))
            if earlier["label"] != answer["label"]:
                raise InputError(f"{path}, rows {first} and {row}: two labels for one case.")
    rows, value = [answer for _, answer in answers.values()], session.task.scale.value
    before = [value(session.own(row["id"]).get("label", "")) for row in rows]
    if rows:
        session.task.file.put(rows)
    changed = (
        old not in (None, value(row["label"])) for old, row in zip(before, rows, strict=True)
    )
    return Imported(len(rows), sum(changed), blank, unmatched)


def _mark(session: LabellingSession, case: Case, flipped: bool) -> str:
    """A row's id. It gives nothing away, and no spreadsheet takes it for a number or a date."""
    task = session.task
    about = [task.criterion.casefold(), task.carried.get(case.id), session.settle]
    return f"row-{digest([case.id, case.hash(), flipped, about], 12)}"


def _choice(session: LabellingSession, cell: str, where: str) -> str | None:
    scale = session.task.scale
    for choice in session.choices:
        if canonical(choice) == canonical(cell):
            return choice
    # In a sheet, "a" might mean the first answer shown, so only first and second will do.
    if scale.kind != "pairwise" and (value := scale.value(cell)) is not None:
        return scale.label(value) if scale.numeric else session.task.labels[int(value) - scale.low]
    if canonical(cell) in BLANKS:
        return None
    raise InputError(
        f"{where}: unknown label {cell!r:.60}. Expected one of {listing(session.choices, 12)}."
    )


def _rows(session: LabellingSession) -> list[list[str]]:
    views = [session.shown(case) for case in session.waiting]
    titles = {part["field"]: part["title"] for view in views for part in view["parts"]}
    fields = [field for field in TITLES if field in titles]
    opinions = ["Opinions"] if session.settle else []
    rows = [["id", *map(titles.__getitem__, fields), *opinions, "label", "note"]]
    for case, view in zip(session.waiting, views, strict=True):
        texts = {part["field"]: "\n\n".join(part["texts"]) for part in view["parts"]}
        said = (f"{one['name']}: {one['label']}  {one['note']}".strip() for one in view["opinions"])
        row = [texts.get(field, "") for field in fields]
        if session.settle:
            row.append("\n".join(said))
        mark = _mark(session, case, session.flipped(case))
        rows.append([mark, *(printable(c.replace("\r\n", "\n")) for c in row), "", view["note"]])
    return rows


def _workbook(session: LabellingSession, rows: list[list[str]]) -> bytes:
    from xlsxwriter import Workbook

    if any(len(cell) > _MOST_CELL_CHARS for row in rows for cell in row):
        raise InputError(
            f"a case's text is longer than the {_MOST_CELL_CHARS:,} characters that a workbook's "
            "cell holds. Label it on the page, or export to .csv."
        )
    data, label = io.BytesIO(), len(rows[0]) - 2
    with Workbook(data, {"in_memory": True}) as book:
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        heading = book.add_format({"bold": True, "bottom": 1})
        sheet = book.add_worksheet("Labels")
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 0, 18, wrapped)
        sheet.set_column(1, label + 1, 50, wrapped)
        sheet.set_column(label, label, 14, wrapped)
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                if cell:  # as a string, whatever it looks like
                    sheet.write_string(at, column, cell, wrapped if at else heading)
        listed = ",".join(session.choices)
        if len(listed) <= _MOST_LIST_CHARS and listed.split(",") == session.choices:
            rule = {"validate": "list", "source": session.choices}
            sheet.data_validation(1, label, len(rows) - 1, label, rule)
        guide = book.add_worksheet("Guide")
        guide.set_column(0, 0, 110, wrapped)
        lines = [session.task.question, f"Labels: {', '.join(session.choices)}", ""]
        for at, line in enumerate([*lines, *session.task.guide.splitlines()]):
            guide.write_string(at, 0, printable(line))
    return data.getvalue()
