"""Labels that `sample --swap` asked for. They are no fair sample, so they are kept apart.

Each row's `stratum` says all that is needed to use its label, in a form that cannot sway an
annotator. The lock keeps a copy of both, for when the labels file has lost either.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from calibrate.core.column import Column
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.core.ratings import Ratings
from calibrate.data.labels import sampled_in
from calibrate.data.sheet import Sheet

_PREFIX = "swap-"
_FORM = re.compile(rf"{_PREFIX}(\w{{4}})-([1-9]\d{{0,9}})of([1-9]\d{{0,9}})-(\w{{8}})-(\w{{8}})")


class Drawn(NamedTuple):
    """How a case was drawn: from a `stratum` of `size` cases, in a `pool` of so many."""

    stratum: str
    size: int
    pool: int
    verdicts: tuple[str, str]
    """The `verdict_code` of each of the two judges."""

    @classmethod
    def parse(cls, cell: str) -> "Drawn | None":
        found = _FORM.fullmatch(cell)
        return cls(found[1], int(found[2]), int(found[3]), (found[4], found[5])) if found else None

    def __str__(self) -> str:
        return f"{_PREFIX}{self.stratum}-{self.size}of{self.pool}-{'-'.join(self.verdicts)}"


def verdict_code(judge: str, label: str) -> str:
    """Stands for one judge's giving one label, and is read by trying each label in turn."""
    return digest([judge, label], 8)


@dataclass(frozen=True, eq=False)
class SwapLabels:
    labels: Ratings
    drawn: Mapping[str, Drawn]
    """By case id."""
    alone: bool
    """Whether there are no other labels, so that kappa too must come from these, by weight."""


def pool_weights(drawn: Mapping[str, Drawn]) -> dict[str, float] | None:
    """How many of the pool's cases each stands for. None if some stratum has no label.

    Queues from several pools add up. A stratum's share is then that of the largest pool it is in.
    """
    pools = defaultdict[int, dict[str, int]](dict)
    for one in sorted(drawn.values()):
        pools[one.pool][one.stratum] = one.size
    if all(sum(sizes.values()) < pool for pool, sizes in pools.items()):
        return None
    most, labelled = max(pools), Counter(one.stratum for one in drawn.values())
    sizes = {name: n * most / pool for pool in sorted(pools) for name, n in pools[pool].items()}
    return {case: sizes[one.stratum] / labelled[one.stratum] for case, one in drawn.items()}


def with_strata(sheet: Sheet, known: Mapping[str, str]) -> Sheet:
    """With the `known` stratum of each case that has lost its own."""
    if not known:
        return sheet
    lost = known.keys() - sheet.case.take(~sheet.stratum.equals("")).counts()
    cells = zip(sheet.case, sheet.stratum, strict=True)
    return replace(sheet, stratum=Column.of(known[c] if c in lost else own for c, own in cells))


def set_apart(sheet: Sheet, labels: Ratings) -> tuple[Ratings, SwapLabels | None]:
    """The labels that make kappa, and those that were for a swap."""
    marked = sheet.stratum.where(is_swap)
    if not marked.any():
        return labels, None
    labelled, drawn = labels.case.take(labels.valid).counts(), {}
    for row in marked.nonzero()[0].tolist():
        if (found := Drawn.parse(sheet.stratum[row])) is None:
            raise InputError(
                f"{sheet.source}, row {sheet.row[row]}: the stratum {sheet.stratum[row][:60]!r} is "
                "not as `sample --swap` wrote it. Copy it from the queue again."
            )
        drawn[sheet.case[row]] = found
    # A case that an ordinary sample drew as well belongs to both.
    apart = drawn.keys() - sheet.case.take(~marked & ~sheet.weight.equals("")).counts()
    rest = labels.take(~labels.case.where(apart.__contains__))
    drawn = {case: one for case, one in drawn.items() if case in labelled}
    own = labels.take(labels.case.where(drawn.__contains__))
    swap = SwapLabels(own, drawn, alone=not rest.valid.any()) if drawn else None
    return own if swap and swap.alone else rest, swap


def weights_of(
    sheet: Sheet, labels: Ratings, swap: SwapLabels | None
) -> dict[str, tuple[str, float]]:
    """The stratum and weight of each case of the `labels` that make kappa."""
    if swap is None or not swap.alone:
        marked = sheet.stratum.where(is_swap)
        return sampled_in(sheet.take(~marked) if marked.any() else sheet, labels)
    if (weights := pool_weights(swap.drawn)) is None:
        raise InputError(
            f"{sheet.source}: some stratum of the swap has no label, so part of the pool is not "
            "represented. Label the rows in their order, from the top."
        )
    return {case: (swap.drawn[case].stratum, weight) for case, weight in weights.items()}


def is_swap(stratum: str) -> bool:
    return stratum.startswith(_PREFIX)
