"""Which columns hold ids, labels and verdicts: those the user names, or whose whole name says."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrate.core.errors import unknown
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.core.scale import BINARY_WORDS, canonical, number
from calibrate.data import names
from calibrate.data.table import Table

PARTS = tuple(dict.fromkeys(("label", "verdict", "score", *names.ROLES, *names.CASE_FIELDS)))

_USUAL = {**names.CASE_FIELDS, **names.ROLES, "score": "score"}
_MAYBE_JUDGE = "model model_name llm evaluator grader"
_SAMPLE = 200


@dataclass(frozen=True)
class Columns:
    """A table, and what is known of its columns. Cells can rule a column out, but never in.

    `labels` and `verdicts` give no columns where that would take a guess.
    """

    table: Table
    overrides: ColumnNames
    criteria: Collection[str] = ()
    """The criteria that the user or the other file names."""
    beside: Collection[str] = ()
    """The other file's headers."""

    def __post_init__(self) -> None:
        for part in self.overrides:
            if part not in PARTS:
                raise unknown("kind of column", part, PARTS)

    @cached_property
    def headers(self) -> list[str]:
        return list(self.table.columns)

    def without(self, part: str) -> "Columns":
        """The same, less the names that the user gave for a part that another file plays."""
        return replace(self, overrides={k: v for k, v in self.overrides.items() if k != part})

    def named(self, name: str) -> list[str]:
        """The column that the user means by a name, or the columns of a list's items."""
        found = [header for header in self.headers if name in (header, names.SLOT.sub("", header))]
        return found or [h for h in self.headers if names.key(h) == names.key(name)][:1]

    def given(self, part: str, strict: bool = False) -> list[str]:
        """The columns that the user named. Unless `strict`, a name may be for another file."""
        wanted = names_for(self.overrides, part)
        for name in (name for name in wanted if strict and not self.named(name)):
            raise unknown("column", name, [*self.headers, *self.table.paths], self.table.source)
        return list(dict.fromkeys(header for name in wanted for header in self.named(name)))

    def role(self, part: str, taken: Collection[str] = ()) -> str | None:
        if given := self.given(part):
            return given[0]
        free = [header for header in self.headers if header not in {*taken, *self._named}]
        return names.find(_USUAL[part], free)

    @cached_property
    def free(self) -> list[str]:
        """The columns that play no other part, and so may hold ratings."""
        roles = {self.role(part) for part in _USUAL if part not in ("score", "judge_name")}
        unnamed = (h for h in self.headers if h not in roles and h not in self._named)
        return [header for header in unnamed if not names.is_aside(header)]

    def labels(self, alone: bool) -> list[str]:
        """People's columns. The table is `alone` if the user gave it as a file of labels."""
        if given := self.given("label", strict=True):
            return given
        sided = [h for h in self.free if names.side(h) == "label"]
        if about := self._about(sided, self.criteria):
            return about
        whole = [header for header in sided if not names.topic(header)]
        plain = [h for h in self.free if names.is_plain(h, names.HUMAN_VALUES)]
        people = [header for header in whole if not names.settles(header)]
        theirs = {cell for header in people or plain for cell in self.cells(header)}
        # `ground_truth` may be the reference answer, and `final_label` the application's.
        settled = [h for h in whole if h not in people and (not theirs or self.like(h, theirs))]
        if people:
            numbered = len(people) > 1 or names.series(people[0]) != names.key(people[0])
            sure = self._one_series(people) and len(settled) <= numbered
            return people + settled if sure else []
        if own := settled + plain:
            return own if self._sure_labels(own, whole) else []
        paired = [names.topic(h) for h in self.free if names.side(h) == "verdict"]
        own = self._about([h for h in sided if not names.settles(h)], paired)
        own = own or self._about([h for h in self.free if not names.side(h)], self.criteria)
        return own or (self._only("label") if alone else [])

    def verdicts(self, labels: list[str], vocabulary: Collection[str]) -> list[str]:
        """The judges' columns, beside any `labels`. `vocabulary` is what people wrote."""
        if given := self.given("verdict", strict=True):
            return given
        free = [h for h in self.free if h not in labels and names.side(h) != "label"]
        sided = [h for h in free if names.side(h) == "verdict"]
        if about := self._about(sided, [*self.criteria, *map(names.topic, labels)]):
            return about
        usual = names.PREDICTED if labels else names.JUDGE_VALUES
        plain = [header for header in free if names.is_plain(header, usual)]
        whole = [h for h in sided if not names.topic(h) and names.key(h) != "judgemodel"]
        if (name := self.role("judge_name")) in whole:
            others = [h for h in whole + plain if h != name]
            scores = self.like(name, vocabulary) or self.numeric(name)
            constant = len(self.table.columns[name].values) == 1
            few = self.rated(name) and not any(" " in cell for cell in self.cells(name))
            listed = others and (not scores or self._lists_judges(name))
            if listed or (vocabulary and not scores and (constant or few)):
                whole.remove(name)
            elif others and constant and not names.is_score(others[0]):
                return []
        if all(names.whose(header, "judge") != "judge" for header in whole):
            # With no plain `judge`, columns such as `judge_big` and `judge_cheap` are one each.
            named = [h for h in sided if names.names_a_judge(h) and self.like(h, vocabulary)]
            whole = [h for h in sided if h in whole + named] if len(whole + named) > 1 else whole
        if whole:
            return self._judges(whole, vocabulary)
        if plain:
            return self._unrivalled(plain, labels, vocabulary)
        own = self._about([h for h in free if h not in {*sided, *self.beside}], self.criteria)
        return own or ([] if labels else self._only("verdict"))

    def judge_name(self, ratings: Collection[str]) -> str | None:
        """The column that names each verdict's judge. `model` may be who answered instead."""
        name = self.role("judge_name", ratings)
        if name is None or self.given("judge_name") or not names.find(_MAYBE_JUDGE, [name]):
            return name
        verdicts = [header for header in ratings if names.side(header) != "label"]
        if len(self.table.columns[name].values) == 1:  # beside `judge_score`, it is not the judge
            return None if any(names.whose(header, "") for header in verdicts) else name
        ids = self.role("id")
        again = ids and len(self.table.columns[ids].values) < len(self.table.rows)
        return (
            name
            if again and len(ratings) == len(verdicts) == 1 and name not in self.beside
            else None
        )

    def cells(self, header: str) -> list[str]:
        """Filled cells from all over a column or a nested field, in canonical form."""
        if (column := self.table.columns.get(header)) is None:
            return [canonical(cell[:200]) for cell in self.table.paths[header][:_SAMPLE] if cell]
        filled = np.flatnonzero(~column.equals(""))
        return [canonical(column[row][:200]) for row in filled[:: len(filled) // _SAMPLE + 1]]

    def like(self, header: str, words: Collection[str]) -> bool:
        """Whether most cells are one of `words` or begin with one. All yeses are alike."""
        graded = BINARY_WORDS.issuperset(words) or BINARY_WORDS & {*words} - {"0", "1"}
        known = {*words, *(BINARY_WORDS if graded else ())}
        cells = [re.split(r" [-–(]|[:,;]|\.(?!\d)", cell)[0] for cell in self.cells(header)]
        return sum(cell in known for cell in cells) * 2 > len(cells)

    def numeric(self, header: str) -> bool:
        cells = self.cells(header)
        return sum(number(cell) is not None for cell in cells) * 2 > len(cells)

    def rated(self, header: str) -> bool:
        """Whether the cells could be ratings: numbers, or a few short words."""
        some = set(cells := self.cells(header))
        few = 0 < len(some) <= max(3, len(cells) / 2) and max(map(len, some)) <= 40
        return few or self.numeric(header) or self.like(header, ())

    @cached_property
    def _named(self) -> set[str]:
        return {header for part in self.overrides for header in self.given(part)}

    def _about(self, headers: list[str], criteria: Collection[str]) -> list[str]:
        """Those that are named for one of the `criteria`, as `tone` and `human_tone` are."""
        wanted = {names.key(names.topic(name)) for name in criteria} - {""}
        found = [header for header in headers if names.key(names.topic(header)) in wanted]
        return [] if self.role("criterion") else found

    def _one_series(self, headers: list[str]) -> bool:
        """Whether they are one column, or differ only as `rater 1` and `rater 2` do."""
        return len(set(map(names.series, headers))) == 1

    def _sure_labels(self, own: list[str], whole: list[str]) -> bool:
        """A `label` is in doubt beside a name like `my_label`, and a `gold` beside any ratings."""
        others = [h for h in self.free if h not in own + whole and names.side(h) != "verdict"]
        rivals = [h for h in others if names.hint(h, "label") and self.rated(h)]
        if not names.is_plain(own[0], "label labels"):
            unsided = (h for h in others if not names.is_plain(h, names.PREDICTED))
            rivals += [h for h in unsided if self.like(h, self.cells(own[0])) or self.like(h, ())]
        return self._one_series(own) and not rivals and "final" not in names.words(own[0])

    def _only(self, part: str) -> list[str]:
        """The one column of a file of labels, or of verdicts, that has no other use."""
        used = {self.role(role) for role in names.ROLES} | {self.role("input")}
        left = [header for header in self.headers if header not in used]
        if part == "label":  # the cases' text may stand beside labels, but not beside raw replies
            saying = [h for h in left if names.may_answer(h) and self.rated(h)]
            left = [h for h in left if h in self.free or h in saying]
        sure = len(left) == 1 and left[0] in self.free and names.side(left[0]) in ("", part)
        return left if sure or (left and left == self.free == ["verdict"]) else []

    def _lists_judges(self, name: str) -> bool:
        """Whether this is the long form, though its judges have names such as `1` or `correct`."""
        ids, judges = self.table.columns[self.role("id") or name], self.table.columns[name]
        pairs = np.unique(ids.codes * len(judges.values) + judges.codes)
        ours = self.role("repeat") and self.role("criterion")
        return bool(ours) or len(pairs) >= 2 * len(ids.values) - 1 > 1

    def _judges(self, whole: list[str], vocabulary: Collection[str]) -> list[str]:
        """One column for each judge: its score if people gave scores, and otherwise its label."""
        rated = [h for h in whole if self.like(h, vocabulary) or self.rated(h) or not self.cells(h)]
        judges: dict[str, list[str]] = {}
        for header in rated or whole:
            judges.setdefault(names.whose(header, "judge") + names.topic(header), []).append(header)
        scored = any(number(word) not in (None, 0, 1) for word in vocabulary)
        chosen = [[h for h in own if names.is_score(h) == scored] or own for own in judges.values()]
        return [own[0] for own in chosen] if all(len(own) == 1 for own in chosen) else []

    def _unrivalled(self, plain: list[str], labels: list[str], words: Collection[str]) -> list[str]:
        """A `label` or a `score` could be anyone's, so no other column may look like verdicts."""
        own = [header for header in plain if not names.is_score(header)] or plain
        roles = {self.role(part) for part in names.ROLES} | {*own, *labels}
        known = {*words, *self.cells(own[0])}
        rivals = [
            header
            for header in self.headers
            if header not in roles and names.side(header) != "label"
            if self.like(header, known)
            or (header in self.free and (names.hint(header, "verdict") or header in plain))
        ]
        if self.role("judge_name") and self.role("repeat") and own != plain:
            rivals = [header for header in rivals if header not in plain]  # as `run --out` writes
        rivals = [h for h in rivals if not (h in plain and self._cut_from(own[0], h))]
        return own if self._one_series(own) and not rivals else []

    def _cut_from(self, verdict: str, score: str) -> bool:
        """Whether the verdicts are the scores, cut at some threshold."""
        said, scores = self.table.columns[verdict].map(canonical), self.table.columns[score]
        values = np.array(list(map(number, scores.values)), np.float64)[scores.codes]
        known = ~np.isnan(values) & ~said.equals("")
        ranked = said.codes[known][np.argsort(values[known], kind="stable")]
        pairs = set(zip(ranked.tolist(), np.sort(values[known]).tolist(), strict=True))
        steps = int(np.count_nonzero(np.diff(ranked))) < len(set(ranked.tolist()))
        return not self.cells(score) or (steps and len(pairs) == len(set(values[known].tolist())))
