"""A set of cases in layers, with a version that follows its content."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import overload

from calibrate.core.case import Case
from calibrate.core.errors import InputError, unknown
from calibrate.core.identity import digest
from calibrate.core.inputs import CasesLike, ColumnNames, FilePath
from calibrate.data.cases import FOLDER, LAYERS, layer_of, read_cases
from calibrate.data.writing import as_record, write_cases


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Case]):
    """A sequence of cases with distinct ids, with a version that follows their content.

    A case may be in a layer: `core`, `regression` or `production`. In a project, each layer is a
    folder of JSON Lines under `evals/`. `Dataset.load` is the usual way to make a dataset.

    Args:
        cases: The cases.
        source: Where they came from, as messages name it.

    Example:
        >>> Dataset.load([{"input": "Refund window?", "layer": "core"}]).counts()
        {'core': 1}
    """

    cases: Sequence[Case]
    source: str = "cases"

    @classmethod
    def load(
        cls,
        source: CasesLike = FOLDER,
        layers: str | Iterable[str] | None = None,
        *,
        columns: ColumnNames | None = None,
        encoding: str | None = None,
    ) -> "Dataset":
        """Read a dataset.

        Args:
            source: A folder, a file (CSV, TSV, JSON, JSON Lines or a workbook), a frame, or an
                iterable of cases or dicts.
            layers: The layer or layers to keep. By default every case is kept.
            columns: The column that holds each field, where it has an unusual name. Columns that
                hold no field become metadata.
            encoding: The files' text encoding. By default it is detected.

        Returns:
            The cases, in the order in which they were read.

        Raises:
            InputError: The source cannot be read, holds no cases, or has two with the same id.

        Example:
            >>> Dataset.load([{"asked": "Refund window?"}], columns={"input": "asked"})[0].input
            'Refund window?'
        """
        found = read_cases(source, columns, encoding)
        whole = cls(found.cases, found.source)
        if layers is None:
            return whole
        return whole.layer(*([layers] if isinstance(layers, str) else layers))

    def layer(self, *names: str) -> "Dataset":
        """Select the cases of some layers.

        Args:
            *names: Any of `core`, `regression` and `production`.

        Returns:
            A dataset of only those cases.

        Raises:
            InputError: A name is unknown, or no case is selected. An empty run would always pass.

        Example:
            >>> rows = [{"input": "Hi", "layer": "core"}, {"input": "Bye", "layer": "production"}]
            >>> Dataset.load(rows).layer("core").counts()
            {'core': 1}
        """
        for name in names:
            if name not in LAYERS:
                raise unknown("layer", name, LAYERS)
        if not (cases := [case for case in self.cases if layer_of(case) in names]):
            raise InputError(f"{self.source} holds no cases in {' or '.join(names) or 'no layer'}.")
        return Dataset(cases, self.source)

    def counts(self) -> dict[str, int]:
        """How many cases each layer has."""
        return dict(Counter(layer_of(case) or "no layer" for case in self.cases))

    @cached_property
    def version(self) -> str:
        """A hash of every case and its metadata, whatever their order or file format."""
        return version_of(self.cases)

    def save(self, path: FilePath) -> None:
        """Write the cases to one file, which loads as the same cases.

        Args:
            path: A `.jsonl`, `.json`, `.csv` or `.tsv` file. An existing one is replaced.

        Raises:
            InputError: The suffix is none of these, or the file cannot be written.

        Example:
            >>> from tempfile import TemporaryDirectory
            >>> with TemporaryDirectory() as folder:
            ...     Dataset.load([{"input": "Refund window?"}]).save(f"{folder}/cases.csv")
            ...     Dataset.load(f"{folder}/cases.csv")[0].input
            'Refund window?'
        """
        write_cases(Path(path).expanduser(), self.cases)

    def __len__(self) -> int:
        return len(self.cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self.cases)

    @overload
    def __getitem__(self, at: int) -> Case: ...
    @overload
    def __getitem__(self, at: slice) -> "Dataset": ...
    def __getitem__(self, at: int | slice) -> "Case | Dataset":
        return Dataset(self.cases[at], self.source) if isinstance(at, slice) else self.cases[at]

    def __repr__(self) -> str:
        layers = ", ".join(f"{count:,} {layer}" for layer, count in self.counts().items())
        return f"Dataset {self.source}, version {self.version}: {layers or 'empty'}"


class Version:
    """The version of the cases added so far. Hashes are summed, so their order does not count."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, cases: Iterable[Case]) -> "Version":
        self._sum += sum(int(digest(as_record(case), 32), 16) for case in cases)
        return self

    def __str__(self) -> str:
        return digest(self._sum, 12)


def version_of(cases: Iterable[Case]) -> str:
    return str(Version().add(cases))
