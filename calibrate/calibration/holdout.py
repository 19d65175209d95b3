"""Which labelled cases a judge is improved on, and which are held out to measure it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from calibrate.core.errors import InputError, unknown
from calibrate.core.identity import digest
from calibrate.core.verdict import Note
from calibrate.render.text import count

if TYPE_CHECKING:
    from calibrate.core.case import Case

FEWEST_CASES = 60
"""With fewer labelled cases, either side would be too small to say anything."""

_DECLARED = {
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "holdout", "heldout"), "test"),
    **dict.fromkeys(("train", "training"), "train"),
}


class NoDevCasesError(InputError):
    """Every labelled case is held out."""


class Side(StrEnum):
    """The cases that a result covers."""

    DEV = "dev"
    TEST = "test"
    ALL = "all"
    BOTH = "both"
    """Every case counts, and no test case is shown: what a gate and a comparison use."""

    @classmethod
    def parse(cls, name: str) -> "Side":
        if name not in (known := (cls.DEV, cls.TEST, cls.ALL)):
            raise unknown("split", str(name), list(map(str, known)))
        return cls(name)


@dataclass(frozen=True)
class Split:
    """How a gold set was divided. The default holds nothing out."""

    side: Side = Side.BOTH
    test: frozenset[str] = frozenset()
    """The held-out cases, whether or not `side` covers them."""
    size: int = 0
    """How many of those are labelled, and not quoted."""
    train: frozenset[str] = frozenset()
    quoted: frozenset[str] = frozenset()
    """The cases whose text the prompt holds. Like `train`, they never count."""
    codes: frozenset[str] = frozenset()
    """A hash of each held-out case, by which an earlier look at the same cases is known."""

    @property
    def hidden(self) -> frozenset[str]:
        """The cases that count, and are never shown."""
        return self.test if self.side is Side.BOTH else frozenset()

    def quoting(self, cases: Iterable[str]) -> "Split":
        """With these labelled cases found in a prompt too."""
        added = frozenset(cases) - self.quoted
        return replace(self, quoted=self.quoted | added, size=self.size - len(added & self.test))

    def left_out(self, ids: Iterable[str]) -> set[str]:
        """Those of `ids` that are neither judged nor counted."""
        apart = {*self.train, *self.quoted}
        if self.side is Side.DEV:
            return apart | self.test
        if self.side is Side.TEST:
            return apart.union(case for case in ids if case not in self.test)
        return apart


def in_test(case: str, group: str | None, share: float) -> bool:
    """By a hash of its own name or its group's, so that no other case can move it."""
    return int(digest(f"group {group}" if group else case, 8), 16) < share * 16**8


def divide(
    cases: Iterable["Case"],
    labelled: Collection[str],
    groups: Mapping[str, str],
    holdout: float | None,
    side: Side,
) -> tuple[Split, list[Note]]:
    """The split that `holdout` and the cases' `metadata.split` make."""
    if holdout is not None and not (isinstance(holdout, int | float) and 0 <= holdout < 1):
        raise InputError(f"holdout is a share of the cases, from 0 to under 1; got {holdout!r}.")
    sides: dict[str, set[str]] = {"dev": set(), "test": set(), "train": set()}
    codes = set()
    for case in () if holdout is None else cases:
        hashed = "test" if in_test(case.id, groups.get(case.id), holdout or 0) else "dev"
        sides[found := _declared(case) or hashed].add(case.id)
        if found == "test" and case.id in labelled:
            codes.add(digest([case.id, case.input, case.actual_output], 8))
    dev, test, train = (len(ids.intersection(labelled)) for ids in sides.values())
    why = None
    if holdout is None:
        why = "`holdout` is not set"
    elif dev + test < FEWEST_CASES:
        why = f"that takes {FEWEST_CASES} labelled cases, and there are {dev + test}"
    elif not test:
        why = "no labelled case falls in `test`"
    elif side is Side.DEV and not dev:
        raise NoDevCasesError(
            "every labelled case is held out, so there is none to work on. Mark some with "
            'metadata.split = "dev", or ask for the test cases: --split test'
        )
    if why and side is Side.TEST:
        raise InputError(f"there are no test cases: {why}.")
    notes = []
    if why and holdout is not None:
        notes.append(Note("no_holdout", f"Nothing is held out: {why}."))
    if train:
        notes.append(Note("train", f"Left out {count(train, 'case')} with the split `train`."))
    split = Split(side, train=frozenset(sides["train"]))
    if why:
        return split, notes
    return replace(split, test=frozenset(sides["test"]), size=test, codes=frozenset(codes)), notes


def _declared(case: "Case") -> str | None:
    given = case.metadata.get("split")
    if not (name := "".join(filter(str.isalnum, str(given or "").casefold()))):
        return None
    if name not in _DECLARED:
        raise InputError(
            f"the case {case.id!r} has the split {given!r:.40}. With `holdout`, a split is "
            "train, dev, test or empty. If that column means something else, rename it."
        )
    return _DECLARED[name]
