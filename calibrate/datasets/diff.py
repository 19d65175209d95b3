"""What changed in a dataset between two git refs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.data.cases import Entry, entries
from calibrate.data.dataset import version_of
from calibrate.data.layers import layer_of
from calibrate.data.writing import as_record
from calibrate.datasets.location import DatasetLocation, entries_at, revision
from calibrate.render.display import Displayable
from calibrate.render.text import clip, count


@dataclass(frozen=True, repr=False)
class DatasetDiff(Displayable):
    """Cases are matched by id. `changed` gives, for each, the fields that differ."""

    refs: tuple[str, str]
    before: dict[str, Case]
    after: dict[str, Case]
    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]

    def to_dict(self) -> dict[str, Any]:
        sides = zip(("before", "after"), self.refs, (self.before, self.after), strict=True)
        return {
            **{
                side: {"ref": ref, "version": version_of(cases.values()), "cases": len(cases)}
                for side, ref, cases in sides
            },
            "added": self.added,
            "removed": self.removed,
            "changed": [{"id": case_id, "fields": what} for case_id, what in self.changed.items()],
        }

    def describe(self, show: int = 20) -> str:
        whole = self.to_dict()
        sides = (
            f"{side['ref']} (version {side['version']}, {count(side['cases'], 'case')})"
            for side in (whole["before"], whole["after"])
        )
        lines = [
            f"{len(self.added):,} added, {len(self.removed):,} removed, "
            f"{len(self.changed):,} changed",
            f"  From {' to '.join(sides)}",
        ]
        for mark, ids in (("+", self.added), ("-", self.removed), ("~", list(self.changed))):
            lines += [f"  {mark} {self._line(case_id)}" for case_id in ids[:show]]
            lines += [f"  {mark} and {len(ids) - show:,} more"] * (len(ids) > show)
        return "\n".join(lines)

    def _line(self, case_id: str) -> str:
        sides = [side[case_id] for side in (self.before, self.after) if case_id in side]
        layers = " -> ".join(dict.fromkeys(layer_of(case) or "no layer" for case in sides))
        what = ", ".join(self.changed.get(case_id, ())) or clip(sides[0].input or "", 60)
        return f"{clip(case_id, 60)}  {clip(layers)}  {clip(what)}"

    def __repr__(self) -> str:
        return self.describe()


def diff_dataset(
    before: str = "HEAD",
    after: str | None = None,
    path: str | Path | None = None,
    *,
    config: str | Path | None = None,
) -> DatasetDiff:
    """Compare the dataset at two git refs; without `after`, with the files as they are now."""
    where = DatasetLocation.of(path, config).path
    old = _by_id(entries_at(revision(before, where), where), before)
    if after is None:
        new = _by_id(entries(where) if where.exists() else (), "the working tree")
    else:
        new = _by_id(entries_at(revision(after, where), where), after)
    if not (old or new):
        raise InputError(f"{where} holds no cases on either side. Name the dataset with --path.")
    changed = {
        case_id: fields
        for case_id, case in new.items()
        if case_id in old and (fields := _differences(old[case_id], case))
    }
    added, removed = [i for i in new if i not in old], [i for i in old if i not in new]
    return DatasetDiff((before, after or "the working tree"), old, new, added, removed, changed)


def _by_id(found: Iterable[Entry], ref: str) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for entry in found:
        if cases.setdefault(entry.case.id, entry.case) is not entry.case:
            raise InputError(
                f"{entry.source}, row {entry.row}, in {ref}: duplicate id {entry.case.id!r}."
            )
    return cases


def _differences(one: Case, other: Case) -> list[str]:
    def flat(case: Case) -> dict[str, Any]:
        record = as_record(case)
        metadata = record.pop("metadata", {})
        return record | {f"metadata.{key}": value for key, value in metadata.items()}

    old, new = flat(one), flat(other)
    return [name for name in old | new if old.get(name, ...) != new.get(name, ...)]
