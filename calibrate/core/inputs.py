"""The types of what the public functions take. Importing them loads nothing heavy."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

if TYPE_CHECKING:
    from calibrate.core.case import Case


class Frame(Protocol):
    """A table with named columns, such as a pandas or Polars frame."""

    @property
    def columns(self) -> Any: ...


FilePath: TypeAlias = str | PathLike[str]
ColumnNames: TypeAlias = Mapping[str, str | Sequence[str]]
"""For a part, such as `label` or `input`, the name of its column or columns."""
CasesLike: TypeAlias = FilePath | Frame | Iterable[Union["Case", Mapping[str, Any]]]
"""A file or folder, a frame, a `Dataset`, or any iterable of cases or dicts."""
RatingsLike: TypeAlias = FilePath | Frame | Mapping[Any, Any] | Iterable[Any]
"""A file, a frame, a dict by case id, or a list or array with an entry for each case."""


def names_for(columns: ColumnNames, part: str) -> list[str]:
    """The columns that the user has named for a part."""
    given = columns.get(part, ())
    return [given] if isinstance(given, str) else list(given)
