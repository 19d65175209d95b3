"""What a result shows, apart from how. Every output format is drawn from one `View`."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import singledispatch
from typing import TYPE_CHECKING, Any, Literal

from calibrate.core.usage import Usage
from calibrate.core.verdict import Note, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from calibrate.core.case import Case

Json = dict[str, Any]
Pick = Mapping[str, str]
"""What choosing part of a table or a chart sets the filters of a page's list to."""
Tone = Literal["pass", "fail", "unsure", "plain"]
TONES: dict[Verdict, Tone] = {
    Verdict.PASS: "pass",
    Verdict.FAIL: "fail",
    Verdict.INCONCLUSIVE: "unsure",
}

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Chart:
    name: str
    """What `plot` calls it."""
    draw: Callable[["Axes"], None]
    height: float = 2.6
    """In inches."""
    picks: Sequence[Pick] = ()
    """For each of its rows."""


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many columns, from the left, hold words rather than figures."""
    shades: Sequence[Sequence[float]] = ()
    """For a confusion table, each count's share of its row. It replaces the chart on a page."""
    picks: Sequence[Sequence[Pick]] = ()
    """For each count of a confusion table; otherwise one for each row."""
    parts: Sequence[str] = ()
    """For each row, the title of the part of a page that it links to."""


@dataclass(frozen=True)
class Figure:
    """One statistic. A page shows it as a tile, and text shows its `lines`."""

    title: str
    value: str
    detail: str = ""
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """One piece of evidence. Text leaves out the chart and its caption."""

    title: str
    lines: Sequence[str] = ()
    table: TextTable | None = None
    chart: Chart | None = None
    caption: str = ""
    """How to read the chart."""
    items: Sequence["Section"] = ()
    """Entries of a list, such as cases, each with a title and lines of its own."""
    headed: bool = False
    """Whether the terminal prints the title too, and indents the rest under it."""

    @property
    def has_text(self) -> bool:
        return bool(self.lines or self.table or self.items)


@dataclass(frozen=True)
class ListedCase:
    """A case in a page's list."""

    id: str
    case: "Case | None"
    summary: Mapping[str, str]
    facets: Mapping[str, Sequence[str]]
    """For each filter, the choices that show this case."""
    details: Mapping[str, Sequence[Sequence[str]]]
    """Under each title, rows of who, what and why."""
    spans: Sequence[Mapping[str, Any]] = ()
    compared: Sequence[str] = ()
    """Titles of `details` that go side by side."""
    repeats: Sequence["ListedCase"] = ()
    """If there are any, the case opens to these."""


@dataclass(frozen=True)
class Listing:
    title: str
    total: int
    entries: Callable[[int], Iterable[ListedCase]]
    """Gives the first so many, so that a notebook does not pay for them all."""
    others: int = 0
    """How many entries follow the `total`. They need no reading, and show only when sought."""


@dataclass(frozen=True, kw_only=True)
class View:
    """The answer, then why, then what to do. Costly parts are functions, called only if shown."""

    name: str = ""
    summary: str = ""
    """The answer in figures. Text begins with the verdict, the name and this."""
    verdict: StrEnum | None = None
    tone: Tone = "plain"
    standing: str = ""
    """What a page's badge says, where that is more than the verdict's own word."""
    leads_with_verdict: bool = True
    title: str = ""
    """What a page is about, where `name` does not say."""
    headline: str = ""
    """The answer in plain words, which a page shows in place of `summary`."""

    lines: Sequence[str] = ()
    """Why that is the answer."""
    plain_lines: Sequence[str] | None = None
    """The same for a reader of the page, who may not know the statistics."""
    diff: Sequence[str] = ()
    edits: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """A page's `diff`: each setting's text, in `same`, `del` and `ins` pieces."""
    figures: Sequence[Figure] = ()
    sections: Sequence[Section] = ()
    charts: Callable[[], Iterable[Section]] = tuple
    """Further evidence, for a page and for `plot`."""

    examples: Callable[[int], Iterable[Section]] = lambda most: ()
    """Up to so many cases of each kind. A page with a `listing` shows that instead."""
    show: int = 5
    """How many examples to show by default."""
    listing: Callable[[], Listing] | None = None

    remarks: Sequence[str] = ()
    """What the run cost, and the like."""
    notes: Sequence[Note] = ()
    next_steps: Sequence[str] = ()
    hints: Sequence[str] = ()
    """Commands that show more, which a page has no need of."""

    parts: Sequence["View"] = ()
    """The results that this one gathers."""
    more_parts: Callable[[], Iterable["View"]] = tuple
    """Those that only a page has room for."""

    data: Callable[[], Json] = dict
    """The JSON document, less its version."""
    rows: Callable[[], Iterable[Json]] | None = None
    """The rows of a frame. By default there is one, of the figures in `data`."""

    @property
    def first_line(self) -> str:
        """Empty for a view that only gathers others."""
        if not (self.name or self.summary):
            return ""
        word = self.verdict.upper() if self.verdict and self.leads_with_verdict else ""
        return "  ".join(filter(None, [word, self.name, self.summary]))

    @property
    def preface(self) -> list[Note]:
        """The note on which columns were read. Text puts it first, unless a verdict leads."""
        if self.verdict and self.leads_with_verdict:
            return []
        return [note for note in self.notes if note.code == "read"][:1]

    @property
    def closing_notes(self) -> list[Note]:
        return [note for note in self.notes if note not in self.preface]

    @property
    def badge(self) -> str:
        return (self.standing or self.verdict or "").capitalize()


@singledispatch
def view_of(result: object) -> View:
    """The view of any result. Each feature registers its own types, in its `view` module."""
    if not isinstance(result, View):
        raise TypeError(f"a {type(result).__name__} has no view")
    return result


def document(data: Json) -> str:
    """Strict JSON: an undefined figure is null."""
    text = json.dumps({"schema_version": SCHEMA_VERSION, **data}, indent=2, allow_nan=False)
    return text.replace(
        "##", "#\\u0023"
    )  # the same text to a parser, and no command to a CI runner


def flattened(data: Json) -> Json:
    """The JSON without its lists, with `kappa`, `kappa_low` and so on for an estimate."""

    def flat(found: Json, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in found.items():
            name = prefix if key == "value" and prefix else f"{prefix}_{key}".lstrip("_")
            if isinstance(value, dict):
                yield from flat(value, name)
            elif not isinstance(value, list | tuple):
                yield name, value

    return dict(flat(data, ""))


def usage_data(usage: Usage | None) -> Json | None:
    if usage is None:
        return None
    oldest = usage.oldest_stored and datetime.fromtimestamp(usage.oldest_stored, UTC)
    return usage.to_record() | {
        "oldest_stored": oldest.isoformat(timespec="seconds") if oldest else None,
        "models": sorted(name for names in usage.models.values() for name in names),
    }
