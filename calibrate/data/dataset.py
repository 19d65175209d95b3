"""A set of cases in layers, with a version that follows its content."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, overload

from calibrate.core.case import Case
from calibrate.core.errors import InputError, unknown
from calibrate.core.identity import digest
from calibrate.data.cases import read_cases
from calibrate.data.layers import FOLDER, LAYERS, layer_of
from calibrate.data.writing import as_record, write_cases


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Case]):
    """Cases with distinct ids. In git they are JSON Lines under evals/LAYER/.

    >>> Dataset.load([{"input": "Refund window?", "layer": "core"}]).counts()
    {'core': 1}
    """

    cases: Sequence[Case]
    source: str = "cases"

    @classmethod
    def load(
        cls,
        source: Any = FOLDER,
        layers: str | Iterable[str] | None = None,
        *,
        columns: Mapping[str, Any] | None = None,
        encoding: str | None = None,
    ) -> "Dataset":
        """Read a folder, a file, a frame or a list; with `layers`, only their cases."""
        found = read_cases(source, columns, encoding)
        whole = cls(found.cases, found.source)
        if layers is None:
            return whole
        return whole.layer(*([layers] if isinstance(layers, str) else layers))

    def layer(self, *names: str) -> "Dataset":
        """The cases of these layers. To find none is an error, since no cases would all pass."""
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

    def save(self, path: str | Path) -> None:
        """Write one .jsonl, .json, .csv or .tsv file, which loads as the same cases."""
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
