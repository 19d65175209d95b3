"""The base classes of results, which show themselves through their views."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import FilePath
from calibrate.core.verdict import Verdict
from calibrate.render.charts import WIDTH
from calibrate.render.markdown import markdown
from calibrate.render.terminal import terminal
from calibrate.render.text import count
from calibrate.render.view import Json, View, flattened, view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Displayable:
    """The base of every result. It prints as its command does, and displays in a notebook."""

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's charts.

        Args:
            kind: The chart's name, such as `"kappa"` or `"confusion"`. By default, the first.
            ax: The matplotlib axes to draw on. By default, those of a new figure.
        """
        view = view_of(self)
        charts = [section.chart for section in (*view.sections, *view.charts()) if section.chart]
        if not charts:
            raise InputError("this result has no chart. Of several, pick one: results[0].plot()")
        chart = next((one for one in charts if kind in (None, one.name)), None)
        if chart is None:
            raise unknown("chart", str(kind), {one.name: one for one in charts}, "for this result")
        if ax is None:
            from matplotlib import pyplot

            figure = pyplot.figure(figsize=(WIDTH * 1.3, chart.height), layout="constrained")
            ax = figure.add_subplot()
        chart.draw(ax)
        return ax

    def to_dict(self) -> Json:
        """The result as `--json` gives it."""
        return view_of(self).data()

    def to_frame(self) -> "DataFrame":
        """The result as a pandas frame."""
        try:
            from pandas import DataFrame
        except ModuleNotFoundError:
            message = "to_frame needs pandas, which the `notebook` extra installs."
            raise InputError(message) from None
        view = view_of(self)
        return DataFrame(list(view.rows()) if view.rows else [flattened(view.data())])

    def to_markdown(self) -> str:
        """The report as Markdown."""
        return markdown(view_of(self))

    def to_html(self, path: FilePath) -> None:
        """Save the report as one page that needs no other file and no network.

        Args:
            path: A file whose name ends in `.html`.
        """
        from calibrate.render.html import save

        save(view_of(self), Path(path))

    def __repr__(self) -> str:
        return terminal(view_of(self))

    def _repr_html_(self) -> str:
        from calibrate.render.html import fragment

        return fragment(view_of(self))


class Checked(Displayable, ABC):
    """A result with a verdict. It is true only for a pass."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict: ...

    def check(self) -> None:
        """Raise `AssertionError`, with the report, unless the verdict is a pass."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PASS


class _JudgeResult(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def criterion(self) -> str | None: ...
    def to_dict(self) -> Json: ...


One = TypeVar("One", bound=_JudgeResult, covariant=True)


class ResultSet(Displayable, Generic[One]):
    """A result for each judge and criterion. With only one, it has that one's attributes too.

    Pick one by position, by `results["gpt-4"]`, or by `results["gpt-4", "relevance"]`.
    """

    def __init__(self, judges: Iterable[One]) -> None:
        self.judges: Sequence[One] = list(judges)

    def __len__(self) -> int:
        return len(self.judges)

    def __iter__(self) -> Iterator[One]:
        return iter(self.judges)

    def __getitem__(self, key: int | str | tuple[str, str]) -> One:
        if isinstance(key, int):
            return self.judges[key]
        found = [one for one in self.judges if key in (one.name, (one.name, one.criterion))]
        if len(found) != 1:
            raise KeyError(f"{key!r} does not pick one of: {self._choices()}")
        return found[0]

    # Type checkers learn these attributes from each subclass, and so can reject a misspelling.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name == "judges" or name not in dir(self):
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            return getattr(self.only(), name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for one in self.judges[:1] for name in dir(one))})

    def only(self) -> One:
        """The one result. It is an error if there are several."""
        if len(self.judges) > 1:
            raise InputError(f"there are several results. Pick one of: {self._choices()}")
        return self.judges[0]

    def to_dict(self) -> Json:
        """The one result, as its entry in the `--json` document."""
        return self.only().to_dict()

    def _choices(self) -> str:
        return ", ".join(repr((one.name, one.criterion)) for one in self.judges[:12])


@view_of.register(ResultSet)
def set_view(results: ResultSet[Any]) -> View:
    """Each result in turn."""
    parts = [view_of(one) for one in results]
    title = count(len(parts), "judge")
    return View(title=title, headline=title, parts=parts, data=lambda: judges_data(results))


def judges_data(results: Iterable[_JudgeResult]) -> Json:
    return {"judges": [one.to_dict() for one in results]}


def judge_rows(results: ResultSet[Any]) -> Iterable[Json]:
    """A frame's row for each judge; or with only one, that judge's own rows."""
    if len(results) == 1 and (rows := view_of(results[0]).rows):
        return rows()
    return (flattened(one.to_dict()) for one in results)
