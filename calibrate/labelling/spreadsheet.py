"""Exports cases to a spreadsheet for blind labelling, and imports the answers."""

import io
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing
from calibrate.core.identity import digest
from calibrate.core.scale import Scale, canonical
from calibrate.data import names
from calibrate.data.kept_scale import same_scale, scale_cell
from calibrate.data.labels import BLANKS
from calibrate.data.table import Table, read_table
from calibrate.data.writing import csv_text
from calibrate.labelling.file import Row
from calibrate.labelling.question import Question
from calibrate.labelling.session import LabellingSession
from calibrate.labelling.task import Task
from calibrate.render.fields import TITLES, passages
from calibrate.render.text import printable

_MOST_CELL_CHARS = 32_767
_MOST_LIST_CHARS = 255


class Stamp(BaseModel):
    """What a sheet was exported for. Every row has it, since any row may be deleted."""

    scales: dict[str, str]
    """By criterion."""
    queue: str | None = None
    settle: bool = False

    def queue_file(self, sheet: Path) -> Path | None:
        """The sheet names its queue, and holds none of it: a stratum gives the verdict away."""
        if self.queue is not None and not Path(self.queue).is_file():
            raise InputError(
                f"{sheet} was exported from the queue {self.queue!r:.200}, which is not here. "
                "Name it with --queue."
            )
        return None if self.queue is None else Path(self.queue)


@dataclass(frozen=True)
class FilledSheet:
    path: Path
    table: Table
    stamp: Stamp | None
    """None if its column was deleted, or the sheet is from before there was one."""

    @classmethod
    def read(cls, path: Path) -> "FilledSheet":
        table = read_table(path, "sheet")
        header = names.find("task", list(table.columns))
        cells = [cell for cell in table.columns[header].values if cell] if header else []
        if len(cells) > 1:
            raise InputError(f"{path} mixes the rows of several exports. Import each by itself.")
        try:
            return cls(path, table, Stamp.model_validate_json(cells[0]) if cells else None)
        except ValidationError:
            raise InputError(f"{path}: the `task` column is not as --export wrote it.") from None


@dataclass(frozen=True)
class Imported:
    """What became of a sheet's rows."""

    saved: int
    changed: int
    """How many of those saved took the place of a different label."""
    blank: int
    notes: int
    """How many of the blank rows had a new note."""
    unmatched: list[int]
    """The filled rows whose case is gone, or has changed since the sheet was made."""


def export_sheet(session: LabellingSession, path: Path) -> None:
    """Write the cases that are waiting, with a column to fill in for each criterion."""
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


def import_sheet(session: LabellingSession, sheet: FilledSheet) -> Imported:
    """Save a filled sheet's answers. One bad answer stops them all, and no empty cell erases."""
    path, table, questions = sheet.path, sheet.table, session.task.questions
    _check_stamp(session.task, sheet)
    headers, wanted = list(table.columns), ["id", *_label_headers(session.task)]
    found = [name if name in headers else names.find(names.key(name), headers) for name in wanted]
    if None in found:
        raise InputError(f"{path} needs the columns {listing(wanted)}, as --export writes them.")
    ids, *labels = (table.columns[str(header)] for header in found)
    notes = table.columns.get(names.find("note", headers) or "")
    orders = (False, True) if session.task.pairwise else (False,)
    known = {_mark(session, c, flip): (c, flip) for c in session.task.cases for flip in orders}
    if not ids.where(known.__contains__).any():
        raise InputError(
            f"no id in {path} belongs to this task. Import it with the same judge, --criterion, "
            "--queue and --settle as it was exported with."
        )
    answers: dict[tuple[str, str], tuple[int, Row]] = {}
    blank, noted, unmatched = 0, 0, []
    changed: set[tuple[str, str]] = set()
    for at, number in enumerate(table.rows.tolist()):
        where, note = f"{path}, row {number}", notes[at] if notes is not None else ""
        said = [_choice(q, cells[at], where) for q, cells in zip(questions, labels, strict=True)]
        blank += not any(said)
        if ids[at] not in known:
            unmatched += [number] if note or any(said) else []
            continue
        case, flipped = known[ids[at]]
        rows = session.rows(case, said, note or session.note(case), flipped)
        noted += bool(rows) and not any(said)
        for row in rows:
            first, earlier = answers.get(key := (case.id, row["criterion"]), (number, {}))
            if len({earlier.get("label", ""), row.get("label", "")} - {""}) > 1:
                raise InputError(f"{path}, rows {first} and {number}: two labels for one case.")
            answers[key] = first, earlier | {k: v for k, v in row.items() if v or k not in earlier}
        for question, new in zip(questions, said, strict=True):
            old = question.choice(session.own(case, question).get("label", ""), flipped)
            if old and new and old != new:
                changed.add((case.id, question.criterion))
    if rows := [row for _, row in answers.values()]:
        session.task.file.put(rows)
    saved = sum(bool(row.get("label")) for row in rows)
    return Imported(saved, len(changed), blank, noted, unmatched)


def _check_stamp(task: Task, sheet: FilledSheet) -> None:
    if sheet.stamp is None:
        return
    theirs = {name.casefold(): spec for name, spec in sheet.stamp.scales.items()}
    if theirs.keys() != {question.criterion.casefold() for question in task.questions}:
        about = listing(sheet.stamp.scales) if any(theirs) else "labels that name no criterion"
        raise InputError(f"{sheet.path} was exported for {about}, and this task is another.")
    for question in task.questions:
        spec = theirs[question.criterion.casefold()]
        if spec and not same_scale(Scale.parse(spec), question.scale):
            raise InputError(f"{sheet.path} is on the scale {spec}, not {question.scale}.")


def _label_headers(task: Task) -> list[str]:
    several = len(task.questions) > 1
    return [f"label: {one.criterion}" for one in task.questions] if several else ["label"]


def _mark(session: LabellingSession, case: Case, flipped: bool) -> str:
    """A row's id. It gives nothing away, and no spreadsheet takes it for a number or a date."""
    criteria = sorted(question.criterion.casefold() for question in session.task.questions)
    about = [",".join(criteria), session.task.carried.get(case.id), session.settle]
    return f"row-{digest([case.id, case.hash(), flipped, about], 12)}"


def _choice(question: Question, cell: str, where: str) -> str | None:
    for choice in question.choices:
        if canonical(choice) == canonical(cell):
            return choice
    # In a sheet, "a" might mean the first answer shown, so only first and second will do.
    if not question.pairwise and (same := question.choice(cell, False)) in question.choices:
        return same
    if canonical(cell) in BLANKS:
        return None
    raise InputError(
        f"{where}: unknown label {cell!r:.60}. Expected one of {listing(question.choices, 12)}."
    )


def _rows(session: LabellingSession) -> list[list[str]]:
    task = session.task
    views = [session.ordered(case, passages(case)) for case in session.waiting]
    titles = {field: title for view in views for field, title, _ in view}
    fields = [field for field in TITLES if field in titles]
    opinions, labels = ["Opinions"] if session.settle else [], _label_headers(task)
    stamp = Stamp(
        scales={question.criterion: scale_cell(question.scale) for question in task.questions},
        queue=task.queue.as_posix() if task.queue else None,
        settle=session.settle,
    ).model_dump_json(exclude_defaults=True)
    rows = [["id", *map(titles.__getitem__, fields), *opinions, *labels, "note", "task"]]
    for case, view in zip(session.waiting, views, strict=True):
        texts = {field: "\n\n".join(items) for field, _, items in view}
        row = [texts.get(field, "") for field in fields]
        if session.settle:
            row.append("\n".join(_opinion(one, len(labels) > 1) for one in session.opinions(case)))
        row = [printable(cell.replace("\r\n", "\n")) for cell in row]
        mark = _mark(session, case, session.flipped(case))
        rows.append([mark, *row, *[""] * len(labels), session.note(case), stamp])
    return rows


def _opinion(said: dict[str, str | None], several: bool) -> str:
    who = f"{said['name']} on {said['criterion']}" if several else said["name"]
    return "  ".join(filter(None, [f"{who}: {said['label']}", said["note"], said["order"]]))


def _workbook(session: LabellingSession, rows: list[list[str]]) -> bytes:
    from xlsxwriter import Workbook

    if any(len(cell) > _MOST_CELL_CHARS for row in rows for cell in row):
        raise InputError(
            f"a case's text is longer than the {_MOST_CELL_CHARS:,} characters that a workbook's "
            "cell holds. Label it on the page, or export to .csv."
        )
    data, questions, last = io.BytesIO(), session.task.questions, len(rows[0]) - 1
    with Workbook(data, {"in_memory": True}) as book:
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        # As text, so that a note such as "1/2" or "- too long" is no date and no formula.
        typed = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        heading = book.add_format({"bold": True, "bottom": 1})
        sheet = book.add_worksheet("Labels")
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 0, 18, wrapped)
        sheet.set_column(1, last - 2, 50, wrapped)
        sheet.set_column(last - 1, last - 1, 50, typed)
        sheet.set_column(last, last, options={"hidden": True})
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                look = heading if not at else wrapped if column < last else None
                if cell:  # as a string, whatever it looks like
                    sheet.write_string(at, column, cell, look)
        lines = []
        for column, question in enumerate(questions, last - 1 - len(questions)):
            sheet.set_column(column, column, max(14, len(rows[0][column]) + 2), wrapped)
            listed = ",".join(question.choices)
            if len(listed) <= _MOST_LIST_CHARS and listed.split(",") == question.choices:
                rule = {"validate": "list", "source": question.choices}
                sheet.data_validation(1, column, len(rows) - 1, column, rule)
            asked = ": ".join(filter(None, [question.criterion, question.wording]))
            lines += [asked, f"Labels: {', '.join(question.choices)}", ""]
        guide = book.add_worksheet("Guide")
        guide.set_column(0, 0, 110, wrapped)
        for at, line in enumerate([*lines, *session.task.guide.splitlines()]):
            guide.write_string(at, 0, printable(line))
    return data.getvalue()
