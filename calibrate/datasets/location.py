"""Where a project keeps its dataset, and what was there at a git ref."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames, FilePath
from calibrate.data.cases import Entry, entries
from calibrate.datasets.personal import Scrubber
from calibrate.project.config import FILE, DatasetConfig, Project, find_config
from calibrate.project.git import Revision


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
