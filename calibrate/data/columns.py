"""Gives each column its part: by the user's word, or by a whole name that has no rival."""

import re
from collections.abc import Collection

import numpy as np

from calibrate.core.errors import unknown
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.core.scale import BINARY_WORDS, canonical, number
from calibrate.data import names
from calibrate.data.table import Table

SIDES = ("label", "verdict")
PARTS = tuple(dict.fromkeys((*SIDES, "score", *names.ROLES, *names.CASE_FIELDS)))
ROW, NONE = "row", "none"
"""In place of a name: every row is a case of its own, or no column plays the part."""

_REMARK = re.compile(r" [-–(]|[:,;]|\.(?!\d)")
_OUR_VERDICTS = {"judge", "criterion", "repeat", "label"}
_SAMPLE = 200


class Columns:
    """`roles` has the columns of each part, and none for a side on which two readings are possible.

    The table holds one of the `sides` or both. From the user or the other file come the names of
    `criteria`, the `words` that people used, and the headers that stand `beside` these. Cases'
    `metadata` may hold anything, so there a column is no rival of `label` by its cells alone.
    """

    def __init__(
        self,
        table: Table,
        given: ColumnNames,
        sides: Collection[str],
        criteria: Collection[str] = (),
        words: Collection[str] = (),
        beside: Collection[str] = (),
        metadata: bool = False,
    ) -> None:
        self.table, self.sides, self.beside = table, sides, beside
        self.metadata, self.alone = metadata, len(sides) == 1 and not metadata
        self.criteria, self.words = list(criteria), set(map(canonical, words))
        self.roles: dict[str, list[str]] = {}
        for part in given:
            self._take_given(part, names_for(given, part))
        self.given = set(self.roles)
        for part, usual in {**names.CASE_FIELDS, **names.ROLES}.items():
            header = names.find(usual, self.unused)
            if header and part != "judge_name" and self._fits(part, header):
                self._take(part, header)
        if "label" in sides:
            labels = self.roles["label"] = self.roles.get("label") or self._ratings("label")
            self.words = {cell for header in labels for cell in self.cells(header)}
            self.criteria += labels
        if "verdict" in sides:
            if self.alone and _OUR_VERDICTS.issubset(table.columns):
                self._take("verdict", "label")
            self.roles["verdict"] = self.roles.get("verdict") or self._ratings("verdict")
        if self.roles.get("verdict"):
            self._take("judge_name", self._judge_name())
            self._take("score", names.find("score judge_score llm_score", self.unused))

    def role(self, part: str) -> str | None:
        return next(iter(self.roles.get(part, ())), None)

    @property
    def unused(self) -> list[str]:
        used = {header for headers in self.roles.values() for header in headers}
        return [header for header in self.table.columns if header not in used]

    @property
    def free(self) -> list[str]:
        """The unused columns that may hold ratings."""
        return [header for header in self.unused if not names.is_aside(header)]

    def cells(self, header: str) -> list[str]:
        """Filled cells from all over a column or a nested field, in canonical form."""
        if (column := self.table.columns.get(header)) is None:
            return [canonical(cell[:200]) for cell in self.table.paths[header][:_SAMPLE] if cell]
        filled = np.flatnonzero(~column.equals(""))
        return [canonical(column[row][:200]) for row in filled[:: len(filled) // _SAMPLE + 1]]

    def like(self, header: str, words: Collection[str], loosely: bool = False) -> bool:
        """Whether most cells begin with one of `words` or, `loosely`, with any rating at all."""
        cells = [_REMARK.split(cell)[0] for cell in self.cells(header)]
        rated = {cell for cell in cells if cell in BINARY_WORDS or number(cell) is not None}
        return sum(cell in words or (loosely and cell in rated) for cell in cells) * 2 > len(cells)

    def _take(self, part: str, header: str | None) -> None:
        if header:
            self.roles.setdefault(part, [header])

    def _take_given(self, part: str, wanted: list[str]) -> None:
        """A name that this table lacks may be for another file, unless it is of its ratings."""
        table = self.table
        if part not in PARTS:
            raise unknown("kind of column", part, PARTS)
        if part in self.sides and (lacking := [name for name in wanted if not table.named(name)]):
            raise unknown("column", lacking[0], [*table.columns, *table.paths], table.source)
        found = list(dict.fromkeys(header for name in wanted for header in table.named(name)))
        empty = wanted == [NONE] or (wanted == [ROW] and len(self.sides) == 2)
        if (found or empty) and (part in self.sides or part not in SIDES):
            self.roles[part] = found

    def _fits(self, part: str, header: str) -> bool:
        """A `criteria` may hold each case's own rubric, and an `order` an order's number."""
        cells = self.table.columns[header].values
        if part == "order":
            return {"ab", "ba", ""}.issuperset(map(str.lower, cells))
        return part != "criterion" or max(map(len, cells)) <= 80

    def _ratings(self, part: str) -> list[str]:
        """Those with the firmest name, if they go together and no other could be meant as well."""
        free = [header for header in self.free if names.side(header) in ("", part)]
        usual = _called(names.USUAL[part], free)
        any_value = " ".join(names.VALUE_WORDS) if self.alone else ""
        possible = _called(f"{names.POSSIBLE[part]} {any_value}", free)
        certain = [header for header in free if names.says_who(header)]
        if len({*certain, *usual, *possible}) > 1:  # `judge` may say whose the other column is
            judges = _called(names.ROLES["judge_name"], certain)
            certain = [h for h in certain if h not in judges or self.like(h, self.words, True)]
        if about := self._about(free, part, only_sided=bool(certain or usual or possible)):
            return [] if certain or usual else about
        named = [h for h in free if names.words(h)[:1] == ["judge"] and self.like(h, self.words)]
        if len(named) > 1 and names.go_together(named) and not names.are_qualities(named):
            certain, usual = [], named  # `judge_big` and `judge_cheap`
        if not (own := certain or usual or possible) or not names.go_together(own):
            return []
        final = _called(names.FINAL, possible)
        if certain and len(final) == 1 and not usual and names.series(own[0]) != names.key(own[0]):
            return own + final  # `rater 1`, `rater 2` and `gold`
        if certain:
            rivals = dict.fromkeys(usual + final + self._long_label(own[0], possible), True)
        else:
            rivals = self._rivals(part, free, firm=bool(usual))
        words = self.words.union(*map(self.cells, own))
        return [] if any(self.like(h, words, rivals[h]) for h in rivals if h not in own) else own

    def _long_label(self, judge: str, possible: list[str]) -> list[str]:
        """In the long form, `judge` says who gave the `label`, and a judge may be named `1`."""
        rates = self.like(judge, self.words) and self.table.distinct([judge]) > 1
        names_one = names.find(names.ROLES["judge_name"], [judge]) and not rates
        return _called("label", possible) if names_one else []

    def _rivals(self, part: str, free: list[str], firm: bool) -> dict[str, bool]:
        """The rivals of a name that does not say who rated, and whether each counts `loosely`."""
        other = "verdict" if part == "label" else "label"
        theirs = _called(f"{names.USUAL[other]} {names.POSSIBLE[other]}", free)
        output = self.roles.get("actual_output", []) if "label" not in self.sides else []
        if not firm:
            return {h: True for h in free + output if self.alone or h not in theirs}
        hinted = {h: bool(names.side(h)) or part in names.words(h) for h in free if h not in theirs}
        return {header: hint for header, hint in hinted.items() if hint or not self.metadata}

    def _about(self, free: list[str], part: str, only_sided: bool) -> list[str]:
        """Those named for a criterion, as `human_tone` is beside `judge_tone`."""
        paired = [h for h in self.free if names.side(h) == "verdict" and part == "label"]
        known = {names.key(names.topic(name)) for name in self.criteria} - {""}
        either = known | {names.key(names.topic(header)) for header in paired} - {""}
        topics = {h: names.key(names.topic(h)) for h in free if not self.role("criterion")}
        own = [header for header in topics if names.side(header) and topics[header] in either]
        plain = [h for h in topics if topics[h] in known and h not in self.beside]
        beside_labels = part == "verdict" and not self.alone  # there, `tone` could be anyone's
        return own if own or only_sided or beside_labels else plain

    def _judge_name(self) -> str | None:
        """`model` may be who answered. It is not the judge beside people's labels, if it varies."""
        name = names.find(names.ROLES["judge_name"], self.unused)
        if name is None or (self.like(name, self.words) and not self.role("repeat")):
            return None
        if not names.find("model model_name", [name]):
            return name
        answered = self.table.distinct([name]) > 1 and (not self.alone or name in self.beside)
        return None if answered or any(map(names.side, self.roles["verdict"])) else name


def _called(usual: str, headers: list[str]) -> list[str]:
    return [header for header in headers if names.find(usual, [names.series(header)])]
