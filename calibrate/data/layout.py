"""Splits a table, long or wide, into sheets of human labels and of judges' verdicts."""

import re
from collections.abc import Collection
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from calibrate.core.column import Column, Numbered
from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames
from calibrate.core.scale import canonical
from calibrate.data import names
from calibrate.data.columns import Columns
from calibrate.data.sheet import Ids, Sheet
from calibrate.data.table import Table

_REPEAT = re.compile(
    r"(.*?)[\W_]*(?:(?:run|repeat|trial)[\W_]*|\[|^(?:verdict|label|score|rating)[\W_]*)(\d+)\]?",
    re.IGNORECASE,
)
_HUMAN_ROLES = ("criterion", "group", "stratum", "weight", "case_hash")
_JUDGE_ROLES = ("criterion", "group", "repeat", "order")


class Layout:
    """Reads ratings from a table whose ids, if it has any, are of the kind `ids`."""

    def __init__(self, table: Table, overrides: ColumnNames, ids: Ids = "own") -> None:
        self.table, self.columns, self.ids = table, Columns(table, overrides), ids

    def labels(self, ids: Column | None = None) -> Sheet:
        """People's labels. Rows are identified by `ids`, or else by the table's own id column."""
        values = self.columns.humans()
        sheet = self._sheet(values, ids or self._ids(joined=True), by_judge=False)
        return self._noting_unread(sheet, values, names.JUDGE_WORDS)

    def verdicts(self, vocabulary: Collection[str], humans: Sheet | None = None) -> Sheet:
        """A file of verdicts. `vocabulary` is the labels that people used, as in `humans`."""
        ids = self._ids(joined=True)
        values = humans and self._beside_copy(humans, ids, vocabulary)
        return self._sheet(values or self.columns.judges([], vocabulary), ids, by_judge=True)

    def _beside_copy(self, humans: Sheet, ids: Column, vocabulary: Collection[str]) -> list[str]:
        """The verdicts' columns, if this is the labels file over again with the judge's added."""
        columns, cells = self.columns, self.table.columns
        copied = [h for h in columns.headers if h in humans.header.values]
        if not copied or columns.given("verdict") or columns.role("repeat"):
            return []
        named = columns.role("judge_name")
        others = [
            header
            for header in columns.judges(copied, vocabulary)
            if any(cells[header].values) and (header != named or len(cells[header].values) > 1)
        ]
        if not others or columns.role("annotator"):
            return others
        said = set(zip(humans.case, humans.label.map(canonical), strict=True))
        rows = zip(ids, cells[copied[0]].map(canonical), strict=True)
        known = set(humans.case.values)
        return others if all(row in said for row in rows if row[0] in known and row[1]) else []

    def side_by_side(self) -> tuple[Sheet, Sheet]:
        """Labels and verdicts from one table, in which a row need have no id."""
        humans = self.columns.humans()
        cells = (cell for name in humans for cell in self.table.columns[name].values[:1000])
        if not (judges := self.columns.judges(humans, set(map(canonical, cells)) - {""})):
            raise self.columns.missing("verdict", " Or give the verdicts as a second file.")
        long = self.columns.role("annotator", humans) or self.columns.role("repeat", judges)
        ids = self._ids(joined=bool(long and self.columns.role("input")))
        labels = self._sheet(humans, ids, by_judge=False)
        return self._noting_unread(labels, humans + judges), self._sheet(judges, ids, by_judge=True)

    def _ids(self, joined: bool) -> Column:
        """Without an id column, rows that must be `joined` to others are known by their text."""
        rows, header = self.table.rows, self.columns.role("id")
        if header is None:
            self.ids = "none"
            if not joined:
                return Column(rows - 1, Numbered(range(1, rows[-1] + 1)))
            if not (texts := self._texts()).get("input"):
                raise self.columns.missing(
                    "id", " Two files are joined by id or by their inputs, never by position."
                )
            codes = np.stack([column.codes for column in texts.values()], axis=1)
            _, first, same = np.unique(codes, axis=0, return_index=True, return_inverse=True)
            return Column(same.ravel(), [f"row {row}" for row in rows[first].tolist()])
        ids = self.table.columns[header]
        if (blank := ids.equals("")).any():
            raise InputError(
                f"{self.table.source}, row {rows[blank][0]}, column {header!r}: the id is empty. "
                "Fill it in, or delete the row."
            )
        return ids

    def _texts(self, taken: Collection[str] = ()) -> dict[str, Column]:
        found = {"input": "input", "output": "actual_output"}.items()
        return {
            k: self.table.columns[h] for k, part in found if (h := self.columns.role(part, taken))
        }

    def _shared(self, values: list[str], by_judge: bool) -> dict[str, Column]:
        """What a row says about each of its ratings."""
        roles = [*(_JUDGE_ROLES if by_judge else _HUMAN_ROLES)]
        if by_judge and len(values) == 1:
            roles += ["reason", "error", "score"]
        shared = {r: self.table.columns[h] for r in roles if (h := self.columns.role(r, values))}
        if "criterion" in shared and any(len(v) > 80 for v in shared["criterion"].values):
            del shared["criterion"]  # each case's own rubric text, not a criterion's name
        if "order" in shared:
            shared["order"] = shared["order"].map(str.lower)
            if not set(shared["order"].values) <= {"ab", "ba", ""}:
                del shared["order"]
        return shared | self._texts(values)

    def _sheet(self, values: list[str], ids: Column, *, by_judge: bool) -> Sheet:
        table, size = self.table, len(self.table.rows)
        shared = {**self._shared(values, by_judge), "case": ids}
        rater = (
            self.columns.judge_name(values) if by_judge else self.columns.role("annotator", values)
        )
        topics = list(map(names.topic, values))
        # Where a column names the rater, or the headers name qualities, they are criteria.
        criteria = len(set(topics)) > 1 and all(topics) and "criterion" not in shared
        criteria &= bool(rater) or (not by_judge and any(map(names.is_quality, values)))
        # Beside other annotators, `final_label` is the one who has the last word.
        final = [h for h in values if set(names.words(h)) & names.FINAL_WORDS and not by_judge]
        parts = []
        for header, topic in zip(values, topics, strict=True):
            name, own = header, {"header": header}
            plain = "judge" if by_judge else "human"
            if criteria:
                own["criterion"] = topic
                name = plain if by_judge else names.whose(header)
            if by_judge and "repeat" not in shared and (run := _REPEAT.fullmatch(header)):
                name, own["repeat"] = run[1], run[2]
            name = plain if not name or names.key(name) in names.VALUE_WORDS else name
            name = "final" if final == [header] != values else name
            part = {role: Column.constant(text, size) for role, text in own.items()}
            part["rater"] = Column.constant(name, size)
            if rater and (len(values) == 1 or name == plain or criteria):
                part["rater"] = _named(table.columns[rater], name)
            elif rater and by_judge:
                part["rater"] = _suffixed(table.columns[rater], name)
            parts.append({**shared, **part, "label": table.columns[header]})
        empty = Column.constant("", size)
        columns = (
            parts[0]
            if len(parts) == 1
            else {
                role: Column.stack([part.get(role, empty) for part in parts])
                for role in {role for part in parts for role in part}
            }
        )
        sheet = Sheet.of(table.source, np.tile(table.rows, len(values)), **columns)
        extra = "a repeat" if by_judge else "an annotator"
        return replace(sheet, ids=self.ids, notes=table.notes).without_copies(
            f"tell them apart with {extra} column"
        )

    def _noting_unread(
        self, sheet: Sheet, read: list[str], other: frozenset[str] = frozenset()
    ) -> Sheet:
        """Point out columns that look just like those that were read."""
        free = self.columns.spare([h for h in self.columns.headers if h not in read], other)
        used = {canonical(cell) for cell in sheet.label.values[:1000]} | {""}
        cells = {header: self.table.columns[header].values for header in free}
        like = [
            header
            for header, some in cells.items()
            if 1 < len(some) < 20 and set(map(canonical, some)) <= used
        ]
        if not like:
            return sheet
        return sheet.noting(f"Did not read {listing(like)}. To read a column, use --column.")


def _named(raters: Column, blank: str) -> Column:
    """`Ann` and `ann` are one person."""
    spelled = {"": blank}
    return raters.map(lambda name: spelled.setdefault(normalize("NFKC", name).casefold(), name))


def _suffixed(raters: Column, suffix: str) -> Column:
    return raters.map(lambda name: f"{name} {suffix}".strip())
