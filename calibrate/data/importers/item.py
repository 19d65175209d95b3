"""The common form into which every importer turns its tool's export."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Rating(NamedTuple):
    """A person's label or a judge's verdict. A label of None is missing."""

    rater: Any
    label: Any
    criterion: Any = None
    score: Any = None
    reason: Any = None
    error: Any = None


class Item(NamedTuple):
    """One case, with its fields under their usual names, and how it was rated."""

    row: int
    key: Any
    """The tool's own name for the case, which serves where `case` has no id."""
    case: Mapping[str, Any]
    labels: Sequence[Rating] = ()
    verdicts: Sequence[Rating] = ()
