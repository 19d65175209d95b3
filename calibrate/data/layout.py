"""Splits a table, long or wide, into sheets of human labels and of judges' verdicts."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np

from calibrate.core.column import Column, Numbered
from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.core.scale import canonical
from calibrate.data import names, questions
from calibrate.data.columns import SIDES, Columns
from calibrate.data.sheet import Ids, Sheet
from calibrate.data.table import Table

_REPEAT = re.compile(
    r"(.*?)[\W_]*(?:(?:run|repeat|trial)[\W_]*|\[|^(?:verdict|label|score|rating)[\W_]*)(\d+)\]?",
    re.IGNORECASE,
)
_CARRIED = {
    "label": "annotator criterion weight group stratum case_hash scale order_shown note",
    "verdict": "judge_name criterion repeat order group",
}
_FIELDS = {"annotator": "rater", "judge_name": "rater", "note": "reason", "actual_output": "output"}
_SAID = ("annotator", "judge_name", "criterion", "repeat", "order", "weight", "error")


@dataclass(frozen=True)
class Layout:
    """Reads ratings from a table whose ids, if it has any, are of the kind `ids`."""

    table: Table
    given: ColumnNames
    ids: Ids = "own"
    wanted: Collection[str] = ()
    """The criteria that the user or the other file names."""

    def criteria(self) -> list[str]:
        """The criteria that a file of verdicts names, in a column or in its headers."""
        columns = Columns(self.table, self.given, sides=())
        if header := columns.role("criterion"):
            return list(self.table.columns[header].values[:100])
        sided = [header for header in columns.free if names.side(header) == "verdict"]
        topics = list(map(names.topic, names_for(self.given, "verdict") or sided))
        return topics if all(topics) else []

    def labels(self) -> Sheet:
        return self._sheets(Columns(self.table, self.given, ["label"], self.wanted))[0]

    def labels_of_cases(self, ids: list[str]) -> Sheet:
        """Labels among the metadata of the cases with these `ids`, which may hold anything."""
        columns = Columns(self.table, self.given, ["label"], self.wanted, metadata=True)
        if not columns.roles["label"]:
            raise questions.which_ratings(columns, "label")
        return _noting_unread(_sheet(columns, "label", Column(np.arange(len(ids)), ids)), columns)

    def verdicts(self, words: Collection[str], beside: Collection[str] = ()) -> Sheet:
        """A file of verdicts. The labels are these `words`, in a file with the headers `beside`."""
        columns = Columns(self.table, self.given, ["verdict"], self.wanted, words, beside)
        return self._sheets(columns)[0]

    def side_by_side(self) -> tuple[Sheet, Sheet]:
        """Labels and verdicts from one table, in which a row need have no id."""
        labels, verdicts = self._sheets(Columns(self.table, self.given, SIDES, self.wanted))
        return labels, verdicts

    def _sheets(self, columns: Columns) -> list[Sheet]:
        questions.settle(columns)
        ids, known_by, own = _ids(columns)
        sheets = []
        for side in columns.sides:
            sheet = _sheet(columns, side, ids)
            sheet = replace(sheet, ids=self.ids if own else "none", read=(known_by, *sheet.read))
            extra = "an annotator" if side == "label" else "a repeat"
            sheets.append(sheet.without_copies(f"tell them apart with {extra} column"))
        read = {names.key(header) for header in columns.roles[next(iter(columns.sides))]}
        if read <= set(map(names.key, self.wanted)):  # the rest are other criteria
            return sheets
        return [_noting_unread(sheets[0], columns), *sheets[1:]]


def _ids(columns: Columns) -> tuple[Column, str, bool]:
    """Each row's case, how it is known, and whether that is by an id in the table."""
    table, headers = columns.table, columns.roles.get("id", [])
    cells, rows = table.columns, table.rows
    if questions.needs_id(columns):
        texts = [h for part in ("input", "actual_output") if (h := columns.role(part))]
        same = table.codes(texts)
        first = rows[np.unique(same, return_index=True)[1]].tolist()
        return Column(same, [f"row {n}" for n in first]), f"cases known by {listing(texts)}", False
    if "id" not in columns.roles:  # every row is a case, so that an id only gives it a name
        full = (h for h in cells if names.is_id(h) and "" not in cells[h].values)
        headers = [header for header in full if len(cells[header].values) == len(rows)][:1]
    if not headers:
        return Column(rows - 1, Numbered(range(1, rows[-1] + 1))), "row numbers as ids", False
    for header in headers:
        if (blank := cells[header].equals("")).any():
            raise InputError(
                f"{table.source}, row {rows[blank][0]}, column {header!r}: the id is empty. "
                "Fill it in, or delete the row."
            )
    joined = map(names.ID_JOINT.join, zip(*(cells[header] for header in headers), strict=True))
    ids = cells[headers[0]] if len(headers) == 1 else Column.of(joined)
    return ids, f"id {' + '.join(map(repr, headers))}", True


def _sheet(columns: Columns, side: str, ids: Column) -> Sheet:
    table, values, roles = columns.table, columns.roles[side], _carried(columns, side)
    fields = {_FIELDS.get(part, part): header for part, header in roles.items()}
    parts = [{**_part(table, header, values, fields, side), "case": ids} for header in values]
    empty = Column.constant("", len(table.rows))
    every = {field for part in parts for field in part}
    stacked = {field: Column.stack([part.get(field, empty) for part in parts]) for field in every}
    listed = stacked.pop("listed", None)
    sheet = Sheet.of(table.source, np.tile(table.rows, len(values)), **stacked)
    if listed is not None:  # a list that is shorter than others has no more ratings
        sheet = sheet.take(~(listed.equals("") & sheet.label.equals("")))
    shown = dict.fromkeys(names.SLOT.sub("", h) if len(values) > 1 else h for h in values)
    varied = [p for p in _SAID if p in roles and len(table.columns[roles[p]].values) > 1]
    said = (f"{part.removesuffix('_name')} {roles[part]!r}" for part in varied)
    return replace(sheet, read=(f"{side}s {listing(shown)}", *said), notes=table.notes)


def _carried(columns: Columns, side: str) -> dict[str, str]:
    """For each part of a sheet, the column that says it of all the ratings in a row."""
    parts = [*_CARRIED[side].split(), "input", "actual_output"]
    if side == "verdict" and len(columns.roles[side]) == 1:
        parts += ["reason", "error", "score"]
    judged = any(names.side(h) == "verdict" or h == "verdict" for h in columns.table.columns)
    if list(columns.sides) == ["label"] and not judged:  # otherwise it is the judge's reason
        parts.insert(0, "reason")
    found = {part: columns.role(part) for part in parts}
    if side == "verdict":
        found["model"] = names.find(names.JUDGE_MODEL, list(columns.table.columns))
    return {part: header for part, header in found.items() if header}


def _part(
    table: Table, header: str, values: list[str], fields: dict[str, str], side: str
) -> dict[str, Column]:
    """One column of ratings, with all that is known of them."""
    cells, by_judge = table.columns, side == "verdict"
    # Beside a list of ratings, a list of raters or criteria goes item by item.
    slot = found[0] if (found := names.SLOT.search(header)) else ""
    listed = {field for field, name in fields.items() if slot and names.SLOT.search(name)}
    fields = {f: names.SLOT.sub(slot, name) if f in listed else name for f, name in fields.items()}
    part = {field: cells[name] for field, name in fields.items() if name in cells}
    # Where a column names the rater, or the headers name qualities, they are criteria.
    topics = set(map(names.topic, values))
    criteria = len(topics) > 1 and all(topics) and "criterion" not in part
    criteria &= "rater" in part or (not by_judge and names.are_qualities(values))
    plain = "judge" if by_judge else "human"
    name, own = header, {"header": header}
    if telling := sorted(listed & {"rater", "criterion", "repeat", "order"} & part.keys()):
        name, part["listed"] = plain, part[telling[0]]
    elif criteria:
        name, own["criterion"] = plain if by_judge else names.whose(header), names.topic(header)
    elif by_judge and "repeat" not in part and (run := _REPEAT.fullmatch(header)):
        name, own["repeat"] = run[1], run[2]
    if not by_judge and "reason" not in listed:
        notes = names.find(" ".join(names.key(header) + n for n in names.NOTES), [*cells])
        if notes or (header != values[0] and not criteria):  # a note is of one annotator
            part["reason"] = cells[notes] if notes else Column.constant("", len(table.rows))
    name = plain if not name or names.key(name) in names.VALUE_WORDS else name
    if not by_judge and len(values) > 1 and [header] == list(filter(names.settles, values)):
        name = "final"
    if "rater" in part and (len(values) == 1 or name == plain or criteria):
        spelled = {"": name}  # `Ann` and `ann` are one person
        part["rater"] = part["rater"].map(
            lambda one: spelled.setdefault(normalize("NFKC", one).casefold(), one)
        )
    elif "rater" in part and by_judge:
        part["rater"] = part["rater"].map(lambda one: f"{one} {name}".strip())
    else:
        own["rater"] = name
    if "order" in part:
        part["order"] = part["order"].map(str.lower)
    constants = {field: Column.constant(text, len(table.rows)) for field, text in own.items()}
    return {**part, **constants, "label": cells[header]}


def _noting_unread(sheet: Sheet, columns: Columns) -> Sheet:
    """Point out columns that look just like those that were read."""
    used = {canonical(cell) for cell in sheet.label.values[:1000]} | {""}
    cells = {h: columns.table.columns[h].values for h in columns.free if h not in columns.beside}
    like = [h for h, some in cells.items() if 1 < len(some) < 20]
    if not (like := [h for h in like if used.issuperset(map(canonical, cells[h]))]):
        return sheet
    return sheet.noting(f"Did not read {listing(like)}. To read a column, use --column.")
