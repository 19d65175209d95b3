"""The traffic as one entry a case: its verdict, group and metadata. And its split into parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from calibrate.core.column import Column, Floats, Ints, Mask
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.scale import Scale, canonical
from calibrate.core.times import PERIODS, period_of, seconds_of
from calibrate.data.cells import cell_text
from calibrate.sampling.pool import Metadata, Pool, models_by_case
from calibrate.stats.shares import Shares

TIME_KEYS = ("time", "timestamp", "created_at", "date")
MOST_PARTS = 1000


@dataclass(frozen=True, eq=False)
class Traffic:
    ids: Sequence[str]
    passes: Floats
    """Each case's share of verdicts that are passes, or NaN where it has none."""
    groups: Sequence[str] = ()
    about: Sequence[Mapping[str, Any]] = ()
    """Each case's metadata. Like `groups`, it is empty where no case has any."""
    pools: Sequence[Pool] = ()
    """What each case was judged with, which knows the models that answered and any doubts."""

    @classmethod
    def of(cls, pool: Pool, pass_at: str | float | None) -> "Traffic":
        verdicts = pool.verdicts
        case, valid = verdicts.case.compact(), verdicts.valid
        calls = Shares.of(case.codes[valid], verdicts.value[valid], len(case.values))
        passes = np.where(calls.counts > 0, pass_shares(verdicts.scale, calls, pass_at), np.nan)
        ids = case.values
        groups = [pool.groups.get(one, "") for one in ids] if any(pool.groups.values()) else ()
        about = [pool.about.get(one, {}) for one in ids] if pool.about else ()
        if named := models_by_case(verdicts):
            judged = {some: replace(pool, models=sorted(some)) for some in set(named.values())}
            pools = [judged[named[one]] if one in named else pool for one in ids]
        else:
            pools = [pool] * len(passes) if pool.doubts or pool.models else []
        return cls(ids, passes, groups, about, pools)

    @classmethod
    def joined(cls, many: Sequence["Traffic"]) -> "Traffic":
        """Several files' cases. Each file may number its own, so equal ids are all kept."""
        if len(many) == 1:
            return many[0]

        def column(name: str, blank: object) -> list[Any]:
            if not any(getattr(one, name) for one in many):
                return []
            return [cell for one in many for cell in getattr(one, name) or [blank] * len(one)]

        passes = np.concatenate([one.passes for one in many])
        ids, groups, about = column("ids", ""), column("groups", ""), column("about", {})
        return cls(ids, passes, groups, about, column("pools", None))

    def __len__(self) -> int:
        return len(self.passes)

    def take(self, cases: Ints | Mask) -> "Traffic":
        places = np.arange(len(self))[cases].tolist()

        def some(column: Sequence[Any]) -> list[Any]:
            return [column[at] for at in places] if column else []

        columns = map(some, (self.groups, self.about, self.pools))
        return Traffic(some(self.ids), self.passes[cases], *columns)

    @property
    def doubts(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(pool.doubts for pool in self._sources)))

    @property
    def models(self) -> list[str]:
        return sorted({name for pool in self._sources for name in pool.models})

    @cached_property
    def _sources(self) -> list[Pool]:
        return list({id(pool): pool for pool in self.pools if pool}.values())

    @property
    def answered(self) -> Mask:
        return ~np.isnan(self.passes)

    @cached_property
    def cluster(self) -> Ints | None:
        if not any(self.groups):
            return None
        return Column.of(group or at for at, group in enumerate(self.groups)).codes

    @cached_property
    def place(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self)), strict=True))

    def parts(self, by: str) -> dict[str, Ints]:
        return split(self.ids, self.about, by)

    def matched(self, parts: Iterable[Ints]) -> Ints:
        """A row for each set of cases that share a group: its case in each part, or -1.

        Where a group has several cases in one part, they are matched in their order.
        """
        parts, rows = list(parts), dict[object, list[int]]()
        for column, cases in enumerate(parts):
            seen: dict[str, int] = {}
            for case in cases.tolist():
                group = self.groups[case] if self.groups else ""
                seen[group] = seen.get(group, 0) + 1
                key = (group, seen[group]) if group else case
                rows.setdefault(key, [-1] * len(parts))[column] = case
        return np.array(list(rows.values()), np.intp)


def split(ids: Sequence[str], metadata: Sequence[Mapping[str, Any]], by: str) -> dict[str, Ints]:
    """The cases of each part: periods in order of time, and others as they first appear."""
    if not any(metadata):
        raise InputError("--by splits by the cases' metadata. Give the cases (--cases).")
    names = [part_name(about, by) for about in metadata]
    if not any(names) and by not in PERIODS:
        raise unknown("metadata key", by, {key: 0 for one in metadata for key in one})
    if lost := [one for one, name in zip(ids, names, strict=True) if not name]:
        needed = "`time`, such as 2027-01-04T09:30:00Z," if by in PERIODS else f"`{by}`"
        raise InputError(
            f"--by {by} needs {needed} in each case's metadata. It is missing or unreadable "
            f"in {len(lost):,}: {listing(lost, 3)}."
        )
    parts = Column.of(names).rows()
    if len(parts) > MOST_PARTS:
        raise InputError(f"--by {by} gives {len(parts):,} parts; the limit is {MOST_PARTS:,}.")
    order = sorted(parts, key=lambda name: (len(name), name))
    return {name: parts[name] for name in (order if by in PERIODS else dict.fromkeys(names))}


def part_name(about: Mapping[str, Any], by: str) -> str:
    """Empty where the case does not say. A key of its own named `week` stands as it is."""
    if by in about or by not in PERIODS:
        return cell_text(about.get(by))
    given = next((about[key] for key in TIME_KEYS if about.get(key)), None)
    time = given and seconds_of(given)
    return "" if time is None else period_of(time, by)


def kept_by(about: Metadata, where: Mapping[str, str]) -> set[str]:
    """The ids of the cases that have this metadata, or fall in this day, week or month."""

    def has(found: object, wanted: str) -> bool:
        items = found if isinstance(found, list) else [found]
        return any(item is not None and canonical(str(item)) == canonical(wanted) for item in items)

    def value(own: Mapping[str, Any], key: str) -> object:
        return part_name(own, key) if key in PERIODS else own.get(key)

    kept = {i for i, own in about.items() if all(has(value(own, k), v) for k, v in where.items())}
    if not kept:
        raise InputError(f"no case of the traffic has {where_text(where)}.")
    return kept


def where_text(where: Mapping[str, str]) -> str:
    return " and ".join(f"{key}={value}" for key, value in sorted(where.items()))


def pass_shares(scale: Scale, ratings: Shares, pass_at: str | float | None) -> Floats:
    """Each case's share of ratings that are passes."""
    return replace(ratings, value=passing(scale, ratings.value, pass_at).astype(float)).mean()


def passing(scale: Scale, values: Floats, pass_at: str | float | None) -> Mask:
    """Which values pass: `pass_at`, and on an ordinal scale whatever is better."""
    if pass_at is None and scale.kind != "ordinal":
        pass_at = scale.levels[1] if scale.kind == "binary" else scale.pass_label
    if pass_at is None:
        raise InputError(f"on the scale {scale}, say which label is a pass, with --pass-at.")
    if (mark := scale.value(pass_at)) is None:
        raise unknown("label", str(pass_at), scale.levels, "--pass-at")
    if scale.kind != "ordinal":
        return np.isclose(values, mark)
    return values >= mark if scale.score(scale.high) else values <= mark
