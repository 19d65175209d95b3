"""Works out which columns of a table hold human labels and which a judge's verdicts."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrate.core.column import Column
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.inputs import ColumnNames
from calibrate.core.scale import BINARY_WORDS, PAIRWISE_LEVELS, canonical, number
from calibrate.data import names
from calibrate.data.table import Table

"""For a part that a column plays, the column's name; for `label` and `verdict`, one or several."""

PARTS = tuple(dict.fromkeys(("label", "verdict", "score", *names.ROLES, *names.CASE_FIELDS)))

_USUAL = {**names.CASE_FIELDS, **names.ROLES, "score": "score"}
_SLOT = re.compile(r"[ahr]\d+")
_NAME_KEYS = f"{names.ROLES['annotator']} {names.ROLES['judge_name']}".replace("_", "").split()
_SAMPLE = 200


@dataclass(frozen=True)
class Columns:
    """A table, and what the user has said about its columns. Names decide first, then cells."""

    table: Table
    overrides: ColumnNames

    def __post_init__(self) -> None:
        for part in self.overrides:
            if part not in PARTS:
                raise unknown("kind of column", part, PARTS)

    @cached_property
    def headers(self) -> list[str]:
        return list(self.table.columns)

    def given(self, part: str) -> list[str]:
        """The columns that the user named. One for another file's sake may be absent here."""
        given = self.overrides.get(part, [])
        wanted = [given] if isinstance(given, str) else given
        found = [n if n in self.headers else names.find(names.key(n), self.headers) for n in wanted]
        if None in found and part in ("label", "verdict"):
            raise unknown("column", wanted[found.index(None)], self.headers, self.table.source)
        return [header for header in found if header]

    def role(self, part: str, taken: Collection[str] = ()) -> str | None:
        free = [header for header in self.headers if header not in taken]
        return next(iter(self.given(part)), None) or names.find(_USUAL[part], free)

    def humans(self) -> list[str]:
        if given := self.given("label"):
            return given
        free = [header for header in self.headers if header not in self._named("verdict")]
        sided = [h for h in self._sided(names.HUMAN_WORDS, names.JUDGE_WORDS) if h in free]
        plain = names.find(names.HUMAN_VALUES, free)
        rated = self._best([*sided, plain] if plain else sided)
        # Beside `human` or `label`, a column such as `human_checked` is not a second annotator.
        bare = {names.whose(h) for h in sided if h in rated and not names.topic(h)}
        sided = [h for h in sided if h in rated and not (names.topic(h) and names.whose(h) in bare)]
        if plain in rated or (plain and not sided):
            clear = [header for header in sided if not names.topic(header)]
            if clear and names.key(plain) == "label" and self.role("annotator"):
                raise self.ambiguous("label", [plain, *clear])
            judged = sided and names.key(plain) in ("verdict", "score")
            sided = clear or (sided if judged else [plain])
        return sided or self._others("label", free, names.JUDGE_WORDS | {"verdicts"})

    def judges(self, humans: list[str], vocabulary: Collection[str]) -> list[str]:
        """Beside `humans`, or in a table of verdicts alone. `vocabulary` is what people wrote."""
        if given := self.given("verdict"):
            return given
        free = [header for header in self.headers if header not in humans]
        sided = [h for h in self._sided(names.JUDGE_WORDS, names.HUMAN_WORDS) if h in free]
        # A column called `judge` may hold the verdicts or the judge's name: its cells tell which.
        bare = [h for h in free if names.find(names.ROLES["judge_name"], [h])]
        plain = names.find(names.JUDGE_VALUES, free)
        sided += [
            h
            for h in bare
            if self.holds_labels(h, vocabulary) and not (plain and self._names_judges(h, plain))
        ]
        rated = self._best([*sided, plain] if plain else sided, vocabulary)
        sided = [header for header in sided if header in rated]
        if plain and not (sided and (plain not in rated or "" in map(names.topic, sided))):
            return [plain]
        unnamed = [h for h in self.spare(free, names.HUMAN_WORDS) if h not in sided]
        like = [h for h in unnamed if not set(self._cells(h)).isdisjoint(vocabulary)]
        # Beside people's labels, another column of yes and no could be anything.
        found = sided if sided and humans else sided + like
        found = found or [header for header in bare if names.key(header) in ("judge", "llm")][:1]
        if found or humans:
            return [header for header in free if header in found]
        return self._others("verdict", free, frozenset())

    def judge_name(self, values: list[str]) -> str | None:
        name = self.role("judge_name", values)
        if name is None or self.given("judge_name") or not names.key(name).startswith("model"):
            return name
        # Beside `judge_score`, `model` is the application's model.
        return None if set(names.words(values[0])) & names.JUDGE_WORDS else name

    def spare(self, free: list[str], other: frozenset[str] = frozenset()) -> list[str]:
        """Of `free`, the columns that play no part that we know, and so may hold ratings."""
        return [
            header
            for header in free
            if header not in self._roles
            and not set(names.words(header)) & (names.TEXT_WORDS | other)
            and names.key(header) not in _NAME_KEYS
            and not names.find(" ".join(names.CASE_FIELDS.values()), [header])
        ]

    def holds_labels(self, header: str, vocabulary: Collection[str] = ()) -> bool:
        """Whether most cells are numbers, words for pass and fail, or in `vocabulary`."""
        known = {*(vocabulary or PAIRWISE_LEVELS), *BINARY_WORDS}
        cells = self._cells(header)
        return sum(cell in known or number(cell) is not None for cell in cells) * 2 > len(cells)

    def missing(self, part: str, more: str = "") -> InputError:
        return InputError(
            f"{self.table.source} has no {part} column among {listing(self.headers, 12)}. "
            f"Name it with --column {part}=NAME (columns = {{ {part} = ... }} in calibrate.toml)."
            + more
        )

    def ambiguous(self, part: str, headers: list[str]) -> InputError:
        return InputError(
            f"{self.table.source}: any of the columns {listing(headers, 12)} could hold the "
            f"{part}s. Name one with --column {part}=NAME, or repeat that for one column a rater."
        )

    @cached_property
    def _roles(self) -> set[str | None]:
        return {self.role(part) for part in (*names.ROLES, *names.CASE_FIELDS)}

    def _named(self, part: str) -> Sequence[str]:
        given = self.overrides.get(part, [])
        return [given] if isinstance(given, str) else given

    def _cells(self, header: str) -> list[str]:
        """Filled cells from all over a column, in canonical form."""
        column: Column = self.table.columns[header]
        filled = np.flatnonzero(~column.equals(""))
        return [canonical(column[row][:100]) for row in filled[:: len(filled) // _SAMPLE + 1]]

    def _names_judges(self, header: str, plain: str) -> bool:
        """Whether a column beside `plain` holds names, though they read like labels: 1, `right`."""
        ids, cells = self.table.columns[self.role("id") or header], self.table.columns[header]
        if names.key(plain) != "score" and (len(cells.values) == 1 or self.role("repeat")):
            return True
        pairs = np.unique(ids.codes * len(cells.values) + cells.codes)
        return len(pairs) >= 2 * len(ids.values) - 1 > 1  # every case has several of them

    def _sided(self, side: frozenset[str], other: frozenset[str]) -> list[str]:
        """Columns whose names say whose values they hold, such as `human_label` or `judge 2`."""
        return [
            header
            for header in self.spare(self.headers, other)
            if set(names.words(header)) & side
            or (side is names.HUMAN_WORDS and _SLOT.fullmatch(names.key(header)))
        ]

    def _best(self, headers: list[str], vocabulary: Collection[str] = ()) -> list[str]:
        """Those that hold what ratings usually are; failing that, any that are not prose."""
        if len(headers) < 2:
            return headers
        cells = {header: self._cells(header) for header in headers}
        usual = {header for header in headers if self.holds_labels(header, vocabulary)}
        classes = {h for h, some in cells.items() if len(set(some)) <= max(3, len(some) / 2)}
        words = {cell for header in usual for cell in cells[header]}
        usual |= {header for header in classes if not words.isdisjoint(cells[header])}
        blank = {header for header, some in cells.items() if not some}
        return [h for h in headers if h in (usual or classes - blank or headers) or h in blank]

    def _others(self, part: str, free: list[str], other: frozenset[str]) -> list[str]:
        """What is left when every column that we know is set aside, such as `Ann` and `Bo`."""
        others = [h for h in self._best(self.spare(free, other)) if self._cells(h)]
        if not others:
            raise self.missing(part)
        first = set(self._cells(others[0]))
        alike = all(first & set(self._cells(header)) for header in others)
        if not (alike or all(map(names.is_quality, others))):
            raise self.ambiguous(part, others)
        return others
