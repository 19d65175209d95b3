"""What a result shows, apart from how: the page, a notebook and `plot` all read this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from calibrate.core.case import Case

Tone = Literal["pass", "fail", "unsure", "plain"]
VERDICT_TONES: dict[str, Tone] = {"pass": "pass", "fail": "fail", "inconclusive": "unsure"}


@dataclass(frozen=True)
class Chart:
    name: str
    """What `plot` calls it."""
    draw: Callable[["Axes"], None]
    height: float = 2.6
    """In inches."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many columns, from the left, hold words rather than figures."""
    shades: Sequence[Sequence[float]] = ()
    """For a confusion table, each count's share of its row."""


@dataclass(frozen=True)
class Panel:
    """One piece of evidence. A shaded table takes the place of its chart on the page."""

    title: str
    text: str = ""
    chart: Chart | None = None
    table: Table | None = None
    verbatim: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Entry:
    """A case in a list."""

    id: str
    case: "Case | None"
    summary: Mapping[str, str]
    facets: Mapping[str, Sequence[str]]
    """For each filter, the choices that show this case."""
    details: Mapping[str, Sequence[Sequence[str]]]
    """Under each title, rows of who, what and why."""
    spans: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class Listing:
    title: str
    total: int
    entries: Callable[[int], Iterable[Entry]]
    """Gives the first so many, so that a notebook does not pay for them all."""


@dataclass(frozen=True, kw_only=True)
class View:
    """The answer, then why, then the cases."""

    name: str
    headline: str
    tone: Tone = "plain"
    badge: str = ""
    lines: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    panels: Sequence[Panel] = ()
    notes: Sequence[str] = ()
    listing: Listing | None = None
    parts: Callable[[], Sequence["View"]] = tuple
    """The results that this one sums up. Only a page asks for them."""


def title(name: str, criterion: str | None) -> str:
    return f"{name} · {criterion}" if criterion and criterion != name else name
