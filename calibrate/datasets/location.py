"""Where a project keeps its dataset, what was there at a git ref, and what has changed since."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames, FilePath
from calibrate.data.cases import Entry, entries
from calibrate.data.writing import as_record
from calibrate.datasets.personal import Scrubber
from calibrate.project.config import FILE, DatasetConfig, Project, find_config
from calibrate.project.git import Revision
from calibrate.render.display import Displayable


@dataclass(frozen=True)
class DatasetLocation:
    """A dataset's place, and the project whose rules hold there. It needs no calibrate.toml."""

    project: Project
    path: Path
    scrubber: Scrubber

    @classmethod
    def of(
        cls,
        path: FilePath | None,
        config: FilePath | None,
        patterns: Mapping[str, str] | None = None,
    ) -> "DatasetLocation":
        found = config or find_config()
        project = Project.load(found) if found else Project(Path(FILE), {}, DatasetConfig())
        settings = project.dataset
        scrubber = Scrubber({**settings.patterns, **(patterns or {})}, settings.allow)
        return cls(project, Path(path) if path else project.file(settings.folder), scrubber)


def revision(ref: str, path: Path) -> Revision:
    """`ref`, in the repository that holds `path`, which may since have been deleted."""
    whole = path.resolve()
    return Revision.of(ref, next(one for one in (whole, *whole.parents) if one.is_dir()))


@contextmanager
def checked_out(at: Revision, path: Path) -> Iterator[Path | None]:
    """A copy of what was at `path`, or None if nothing was."""
    with TemporaryDirectory() as folder:
        copy = at.export(path, Path(folder))
        try:
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), f"{at.ref}:{path}")) from None


def entries_at(
    at: Revision, path: Path, columns: ColumnNames | None = None, encoding: str | None = None
) -> list[Entry]:
    """The cases that were at `path`, named by the files as they are here."""
    with checked_out(at, path) as copy:
        old = entries(copy, columns, encoding) if copy else ()
        return [one._replace(source=one.source.replace(str(copy), str(path), 1)) for one in old]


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
