"""What changed in a dataset between two git refs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.inputs import FilePath
from calibrate.data.cases import Entry, entries
from calibrate.data.writing import as_record
from calibrate.datasets.location import DatasetLocation, entries_at, revision
from calibrate.render.display import Displayable


@dataclass(frozen=True, repr=False)
class DatasetDiff(Displayable):
    """Cases are matched by id. `changed` gives, for each, the fields that differ."""

    refs: tuple[str, str]
    before: dict[str, Case]
    after: dict[str, Case]
    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]


def diff_dataset(
    before: str = "HEAD",
    after: str | None = None,
    path: FilePath | None = None,
    *,
    config: FilePath | None = None,
) -> DatasetDiff:
    """List the cases that were added, removed or changed between two git refs.

    Args:
        before: A git ref.
        after: Another. By default, the files as they are now.
        path: The dataset's folder, or a file of cases. By default, evals/.
        config: The calibrate.toml to read. By default, the nearest one, if there is any.

    Example:
        >>> diff_dataset("origin/main").removed  # doctest: +SKIP
        []
    """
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
