"""Splits a table, long or wide, into sheets of human labels and of judges' verdicts."""

import re
from collections.abc import Collection
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from calibrate.core.column import Column, Numbered
from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import names_for
from calibrate.core.scale import canonical
from calibrate.data import names, questions
from calibrate.data.columns import Columns
from calibrate.data.sheet import Ids, Sheet

_REPEAT = re.compile(
    r"(.*?)[\W_]*(?:(?:run|repeat|trial)[\W_]*|\[|^(?:verdict|label|score|rating)[\W_]*)(\d+)\]?",
    re.IGNORECASE,
)
_HUMAN_ROLES = ("criterion", "group", "stratum", "weight", "case_hash", "scale", "order_shown")
_JUDGE_ROLES = ("criterion", "group", "repeat", "order")
_SAID = ("criterion", "repeat", "order", "weight", "error")


class Layout:
    """Reads ratings from a table whose ids, if it has any, are of the kind `ids`."""

    def __init__(self, columns: Columns, ids: Ids = "own") -> None:
        self.table, self.columns, self.ids = columns.table, columns, ids
        self._known_by = "the cases' ids"

    def criteria(self) -> list[str]:
        """The criteria that a file of verdicts names, in a column or in its headers."""
        if header := self.columns.role("criterion"):
            return list(self.table.columns[header].values[:100])
        sided = [header for header in self.columns.free if names.side(header) == "verdict"]
        topics = list(map(names.topic, self.columns.given("verdict") or sided))
        return topics if all(topics) else []

    def knowing(self, criteria: Collection[str], other: object) -> "Layout":
        """The same table, beside the `other` file."""
        beside = other.columns.headers if isinstance(other, Layout) else ()
        return Layout(replace(self.columns, criteria=criteria, beside=beside), self.ids)

    def labels(self, ids: Column | None = None) -> Sheet:
        """People's labels. Rows are identified by `ids`, or else by the table's own id column."""
        self.columns = self.columns.without("verdict")
        if not (values := self.columns.labels(alone=ids is None)):
            raise questions.which_ratings(self.columns, "label")
        sheet = self._sheet(values, ids or self._ids(values, []), by_judge=False)
        return self._noting_unread(sheet, values)

    def verdicts(self, vocabulary: Collection[str]) -> Sheet:
        """A file of verdicts. `vocabulary` is the labels that people used."""
        self.columns, vocabulary = self.columns.without("label"), set(map(canonical, vocabulary))
        if not (values := self.columns.verdicts([], vocabulary)):
            raise questions.which_ratings(self.columns, "verdict", (), vocabulary)
        return self._sheet(values, self._ids([], values), by_judge=True)

    def side_by_side(self) -> tuple[Sheet, Sheet]:
        """Labels and verdicts from one table, in which a row need have no id."""
        if not (humans := self.columns.labels(alone=False)):
            raise questions.which_ratings(self.columns, "label")
        words = {cell for name in humans for cell in self.columns.cells(name)}
        if not (judges := self.columns.verdicts(humans, words)):
            raise questions.which_ratings(self.columns, "verdict", humans, words)
        if both := set(humans) & set(judges):
            raise InputError(f"{self.table.source}: {listing(both)} cannot be label and verdict.")
        ids = self._ids(humans, judges)
        labels = self._sheet(humans, ids, by_judge=False, other=judges)
        verdicts = self._sheet(judges, ids, by_judge=True, other=humans)
        return self._noting_unread(labels, humans + judges), verdicts

    def _ids(self, labels: list[str], verdicts: list[str]) -> Column:
        columns, cells, rows = self.columns, self.table.columns, self.table.rows
        questions.refuse_one_object(columns)
        given = columns.given("id")
        whole = bool(labels and verdicts)
        if whole and not given and names_for(columns.overrides, "id") == [questions.ROW]:
            return self._row_numbers()
        headers = given or ([usual] if (usual := columns.role("id")) else [])
        long = questions.long_form(columns, labels + verdicts)
        if not headers and (long or not whole):
            shared = [h for h in columns.headers if names.is_id(h) and h in columns.beside]
            if len(headers := shared) != 1 or columns.role("input"):
                return self._by_text(labels + verdicts, whole)
        if not given and (not headers or len(cells[headers[0]].values) == len(rows)):
            questions.check_rows(columns, headers, labels, verdicts)
        if not headers:  # every row is a case, so that an id only gives it a name
            full = (h for h in columns.headers if names.is_id(h) and "" not in cells[h].values)
            if not (headers := [h for h in full if len(cells[h].values) == len(rows)][:1]):
                return self._row_numbers()
        for header in headers:
            if (blank := cells[header].equals("")).any():
                raise InputError(
                    f"{self.table.source}, row {rows[blank][0]}, column {header!r}: the id is "
                    "empty. Fill it in, or delete the row."
                )
        questions.check_ids(columns, headers, labels, verdicts)
        self._known_by = f"id {' + '.join(map(repr, headers))}"
        if len(headers) == 1:
            return cells[headers[0]]
        return Column.of(map(names.ID_JOINT.join, zip(*(cells[h] for h in headers), strict=True)))

    def _row_numbers(self) -> Column:
        self.ids, self._known_by = "none", "row numbers as ids"
        return Column(self.table.rows - 1, Numbered(range(1, self.table.rows[-1] + 1)))

    def _by_text(self, ratings: list[str], whole: bool) -> Column:
        """Rows that must be joined to others, and have no id, are known by their text."""
        if not self.columns.role("input"):
            why = "Two files are joined by id or by their inputs, never by position."
            why = "A case may have several rows." if whole else why
            raise questions.which_id(self.columns, why, ratings, whole)
        texts = [h for part in ("input", "actual_output") if (h := self.columns.role(part))]
        self.ids, self._known_by = "none", f"cases known by {listing(texts)}"
        same = questions.row_codes(self.columns, texts)
        first = self.table.rows[np.unique(same, return_index=True)[1]]
        return Column(same, [f"row {row}" for row in first.tolist()])

    def _roles(self, values: list[str], taken: list[str], by_judge: bool) -> dict[str, str]:
        """For each part of a sheet, the column that says it of all the ratings in a row."""
        columns, cells = self.columns, self.table.columns
        parts = {part: part for part in (_JUDGE_ROLES if by_judge else _HUMAN_ROLES)}
        parts |= {"input": "input", "output": "actual_output"}
        if by_judge and len(values) == 1:
            parts |= {part: part for part in ("reason", "error", "score")}
        found = {part: columns.role(role, taken) for part, role in parts.items()}
        found["rater"] = columns.judge_name(taken) if by_judge else columns.role("annotator", taken)
        if by_judge:
            found["model"] = names.find(names.JUDGE_MODEL, columns.headers)
        if not by_judge:  # beside a judge's verdicts, a plain `reason` is the judge's
            judged = any(names.side(header) == "verdict" for header in columns.headers)
            own = None if judged or taken != values else columns.role("reason", taken)
            found["reason"] = columns.role("note", taken) or own
        if by_judge and len(values) == 1 and not found["score"]:
            scores = (h for h in columns.free if names.is_score(h) and h not in taken)
            whose = names.whose(values[0], "judge")
            found["score"] = next((h for h in scores if names.whose(h, "judge") == whose), None)
        roles = {part: header for part, header in found.items() if header}
        if "criterion" in roles and any(len(v) > 80 for v in cells[roles["criterion"]].values):
            del roles["criterion"]  # each case's own rubric text, not a criterion's name
        if "order" in roles and {*map(str.lower, cells[roles["order"]].values)} - {"ab", "ba", ""}:
            del roles["order"]
        return roles

    def _sheet(
        self, values: list[str], ids: Column, *, by_judge: bool, other: Collection[str] = ()
    ) -> Sheet:
        table, roles = self.table, self._roles(values, [*values, *other], by_judge)
        topics = list(map(names.topic, values))
        # Where a column names the rater, or the headers name qualities, they are criteria.
        criteria = len(set(topics)) > 1 and all(topics) and "criterion" not in roles
        criteria &= "rater" in roles or (not by_judge and len({*map(names.quality, values)}) > 1)
        parts = [self._part(header, values, roles, by_judge, criteria) for header in values]
        columns, empty = {"case": ids, **parts[0]}, Column.constant("", len(table.rows))
        if len(parts) > 1:
            every = {role for part in parts for role in part}
            columns = {role: Column.stack([p.get(role, empty) for p in parts]) for role in every}
            columns["case"] = Column.stack([ids] * len(parts))
        listed = columns.pop("listed", None)
        sheet = Sheet.of(table.source, np.tile(table.rows, len(values)), **columns)
        if listed is not None:  # a list that is shorter than others has no more ratings
            sheet = sheet.take(~(listed.equals("") & sheet.label.equals("")))
        shown = dict.fromkeys(names.SLOT.sub("", h) if len(values) > 1 else h for h in values)
        read = [self._known_by, f"{'verdicts' if by_judge else 'labels'} {listing(shown)}"]
        said = {"judge" if by_judge else "annotator": "rater"} | {part: part for part in _SAID}
        varied = {part for part, header in roles.items() if len(table.columns[header].values) > 1}
        read += [f"{word} {roles[part]!r}" for word, part in said.items() if part in varied]
        extra = "a repeat" if by_judge else "an annotator"
        return replace(sheet, ids=self.ids, read=tuple(read), notes=table.notes).without_copies(
            f"tell them apart with {extra} column"
        )

    def _part(
        self, header: str, values: list[str], roles: dict[str, str], by_judge: bool, criteria: bool
    ) -> dict[str, Column]:
        """One column of ratings, with all that is known of them."""
        cells, plain = self.table.columns, "judge" if by_judge else "human"
        # Beside a list of ratings, a list of raters or criteria goes item by item.
        slot = found[0] if (found := names.SLOT.search(header)) else ""
        listed = {part for part, name in roles.items() if slot and names.SLOT.search(name)}
        roles = {
            p: names.SLOT.sub(slot, name) if p in listed else name for p, name in roles.items()
        }
        part = {role: cells[name] for role, name in roles.items() if name in cells}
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
                part["reason"] = cells[notes] if notes else Column.constant("", len(cells[header]))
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
        constants = {role: Column.constant(text, len(cells[header])) for role, text in own.items()}
        return {**part, **constants, "label": cells[header]}

    def _noting_unread(self, sheet: Sheet, read: list[str]) -> Sheet:
        """Point out columns that look just like those that were read."""
        used = {canonical(cell) for cell in sheet.label.values[:1000]} | {""}
        cells = {h: self.table.columns[h].values for h in self.columns.free if h not in read}
        like = [h for h, some in cells.items() if 1 < len(some) < 20]
        if not (like := [h for h in like if used.issuperset(map(canonical, cells[h]))]):
            return sheet
        return sheet.noting(f"Did not read {listing(like)}. To read a column, use --column.")
