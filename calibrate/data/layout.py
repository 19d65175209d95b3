"""Which columns of a table hold people's labels, and which a judge's verdicts."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.core.column import Column, Numbered
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.scale import BINARY_WORDS, canonical, number
from calibrate.data import names
from calibrate.data.sheet import Sheet
from calibrate.data.table import Table

Overrides = Mapping[str, str | Sequence[str]]
"""For a part that a column plays, the column's name; for `label` and `verdict`, one or several."""

PARTS = ("label", "verdict", "score", *names.ROLES, *names.CASE_FIELDS)

_SLOT = re.compile(r"[ahr]\d+")
_REPEAT = re.compile(r"(.*?)[\W_]*(?:run|repeat|trial)[\W_]*(\d+)", re.IGNORECASE)
_NAME_KEYS = frozenset(f"{names.ROLES['annotator']} {names.ROLES['judge_name']}".split())


@dataclass(frozen=True)
class Layout:
    """A table, and what the user has said about its columns."""

    table: Table
    overrides: Overrides

    def __post_init__(self) -> None:
        for part in self.overrides:
            if part not in PARTS:
                raise unknown("kind of column", part, PARTS)

    def labels(self, ids: Column | None = None) -> Sheet:
        """People's labels. Rows are identified by `ids`, or else by the table's own id column."""
        values = self._human_columns()
        annotator = self._role("annotator", values) if len(values) == 1 else None
        return self._sheet(values, annotator, ids, by_judge=False)

    def verdicts(self, vocabulary: Collection[str]) -> Sheet:
        """A file of verdicts alone. `vocabulary` is the labels that people used."""
        values = self._judge_columns([], vocabulary) or self._only_other("verdict")
        return self._sheet(values, self._judge_name(values), None, by_judge=True)

    def side_by_side(self) -> tuple[Sheet, Sheet]:
        """Labels and verdicts from one table, in which a row need have no id."""
        rows = self.table.rows
        ids = None if self._role("id") else Column(rows - 1, Numbered(range(1, rows[-1] + 1)))
        humans = self._human_columns()
        vocabulary = {canonical(v) for name in humans for v in self.table.columns[name].values}
        judges = self._judge_columns(humans, vocabulary)
        if not judges:
            raise self._missing("verdict", " Or give the verdicts as a second file.")
        annotator = self._role("annotator", humans) if len(humans) == 1 else None
        # human_tone beside judge_tone: the columns are criteria, not raters.
        criteria = {_rest(name) for name in humans} & {_rest(name) for name in judges}
        criteria = {name for name in criteria if name and not name.isdigit()}
        return (
            self._sheet(humans, annotator, ids, by_judge=False, criteria=criteria),
            self._sheet(judges, self._judge_name(judges), ids, by_judge=True, criteria=criteria),
        )

    @property
    def _headers(self) -> list[str]:
        return list(self.table.columns)

    def _given(self, part: str) -> list[str]:
        given = self.overrides.get(part, [])
        wanted = [given] if isinstance(given, str) else given
        found = [self._header(name) for name in wanted]
        if None in found and part in ("label", "verdict"):
            raise unknown("column", wanted[found.index(None)], self._headers, self.table.source)
        return [header for header in found if header]

    def _header(self, name: str) -> str | None:
        return name if name in self.table.columns else names.find(names.key(name), self._headers)

    def _role(self, part: str, taken: Collection[str] = ()) -> str | None:
        free = [header for header in self._headers if header not in taken]
        return next(iter(self._given(part)), None) or names.find(names.ROLES[part], free)

    def _sided(self, side: frozenset[str], other: frozenset[str]) -> list[str]:
        """Columns whose names say whose values they hold, such as `human_label` or `judge 2`."""
        found = []
        for header in self._headers:
            parts = set(names.words(header))
            slot = side is names.HUMAN_WORDS and _SLOT.fullmatch(names.key(header))
            plays_a_role = any(self._role(part) == header for part in ("id", "repeat", "group"))
            if (
                (parts & side or slot)
                and not parts & (names.TEXT_WORDS | other)
                and not plays_a_role
            ):
                found += [] if names.key(header) in _NAME_KEYS else [header]
        return found

    def _human_columns(self) -> list[str]:
        if given := self._given("label"):
            return given
        sided = self._sided(names.HUMAN_WORDS, names.JUDGE_WORDS)
        plain = names.find(names.HUMAN_VALUES, self._headers)
        if plain is None:
            return sided or self._only_other("label")
        # Beside `label`, a column such as `human_checked` is not a second annotator.
        clear = [name for name in sided if not _rest(name) or _rest(name).isdigit()]
        if clear and names.key(plain) == "label" and self._role("annotator"):
            raise self._ambiguous("label", [plain, *clear])
        return clear or (sided if sided and names.key(plain) in ("verdict", "score") else [plain])

    def _judge_columns(self, taken: list[str], vocabulary: Collection[str]) -> list[str]:
        if given := self._given("verdict"):
            return given
        free = [header for header in self._headers if header not in taken]
        sided = [h for h in self._sided(names.JUDGE_WORDS, names.HUMAN_WORDS) if h in free]
        # A column called `judge` may hold the verdicts or the judge's name: its cells tell which.
        bare = [h for h in free if names.key(h) in names.ROLES["judge_name"].split()]
        sided += [h for h in bare if _holds_labels(self.table.columns[h], vocabulary)]
        plain = names.find(names.JUDGE_VALUES, free)
        if sided and (plain is None or any(not _rest(name) for name in sided)):
            return [header for header in free if header in sided]
        return [plain] if plain else [h for h in bare if names.key(h) in ("judge", "llm")][:1]

    def _judge_name(self, values: list[str]) -> str | None:
        name = self._role("judge_name", values) if len(values) == 1 else None
        # Beside `judge_score`, `model` is the application's model.
        own = name and not set(names.words(values[0])) & names.JUDGE_WORDS
        return name if own or not (name or "").lower().startswith("model") else None

    def _only_other(self, part: str) -> list[str]:
        """The one column that is left when every column that we know is set aside."""
        known = {self._role(role) for role in names.ROLES}
        others = [
            header
            for header in self._headers
            if header not in known
            and not names.is_usual(header)
            and not set(names.words(header)) & names.TEXT_WORDS
        ]
        if len(others) > 1:
            raise self._ambiguous(part, others)
        if not others:
            raise self._missing(part)
        return others

    def _missing(self, part: str, more: str = "") -> InputError:
        return InputError(
            f"{self.table.source} has no {part} column among {listing(self._headers, 12)}. "
            f"Name it with --column {part}=NAME (columns = {{ {part} = ... }} in calibrate.toml)."
            + more
        )

    def _ambiguous(self, part: str, headers: list[str]) -> InputError:
        return InputError(
            f"{self.table.source}: any of the columns {listing(headers, 12)} could hold the "
            f"{part}s. Name one with --column {part}=NAME, or repeat that for one column a rater."
        )

    def _ids(self) -> Column:
        header = self._role("id")
        if header is None:
            raise self._missing("id", " Rows of two files are joined by id, never by position.")
        ids = self.table.columns[header]
        if (blank := ids.equals("")).any():
            raise InputError(
                f"{self.table.source}, row {self.table.rows[blank][0]}, column {header!r}: the id "
                "is empty. Fill it in, or delete the row."
            )
        return ids

    def _sheet(
        self,
        values: list[str],
        rater: str | None,
        ids: Column | None,
        *,
        by_judge: bool,
        criteria: Collection[str] = (),
    ) -> Sheet:
        table, size = self.table, len(self.table.rows)
        roles = ["criterion", "group"] + ["repeat", "order"] * by_judge
        roles += ["reason", "error"] * (by_judge and len(values) == 1)
        shared = {role: table.columns[h] for role in roles if (h := self._role(role, values))}
        shared["case"] = self._ids() if ids is None else ids
        if "criterion" in shared and any(len(v) > 80 for v in shared["criterion"].values):
            del shared["criterion"]  # each case's own rubric text, not a criterion's name
        if "order" in shared:
            shared["order"] = shared["order"].map(str.lower)
            if not set(shared["order"].values) <= {"ab", "ba", ""}:
                del shared["order"]
        score = next(iter(self._given("score")), None) or names.find("score", self._headers)
        if by_judge and len(values) == 1 and score and score not in values:
            shared["score"] = table.columns[score]

        parts = []
        for header in values:
            name, own = header, {"header": header}
            if names.key(header) in names.VALUE_WORDS or _rest(header) in criteria:
                name = "judge" if by_judge else "human"
            if _rest(header) in criteria:
                own["criterion"] = _rest(header)
            if by_judge and (run := _REPEAT.fullmatch(header)):
                name, own["repeat"] = run[1] or "judge", run[2]
            part = {role: Column.constant(text, size) for role, text in own.items()}
            part["rater"] = (
                Column.constant(name, size)
                if rater is None
                else table.columns[rater].map(lambda cell, name=name: cell or name)  # type: ignore[misc]
            )
            parts.append({**shared, **part, "label": table.columns[header]})
        empty = Column.constant("", size)
        columns = {
            role: Column.stack([part.get(role, empty) for part in parts])
            for role in {role for part in parts for role in part}
        }
        sheet = Sheet.of(table.source, np.tile(table.rows, len(values)), **columns)
        extra = "a repeat" if by_judge else "an annotator"
        return sheet.without_copies(f"tell them apart with {extra} column")


def _rest(header: str) -> str:
    """What a column's name says beyond whose values it holds."""
    generic = names.VALUE_WORDS | names.HUMAN_WORDS | names.JUDGE_WORDS
    rest = " ".join(word for word in names.words(header) if word not in generic)
    return header[1:] if _SLOT.fullmatch(names.key(header)) else rest


def _holds_labels(column: Column, vocabulary: Collection[str]) -> bool:
    def is_label(cell: str) -> bool:
        word = canonical(cell)
        return bool(word) and (
            word in vocabulary or word in BINARY_WORDS or number(word) is not None
        )

    return bool(column.where(is_label).sum() * 2 > (~column.equals("")).sum())
