"""How a result shows itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Displayable:
    """The base of every result. What it shows is drawn by `report`, imported when needed."""

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's charts, by default its first, on `ax` or on a new figure."""
        from calibrate.report.plot import plot

        return plot(self, kind, ax)

    def to_frame(self) -> Any:
        """The result as a pandas frame."""
        from calibrate.report.frames import frame

        return frame(self)

    def to_html(self, path: str | Path) -> None:
        """Save the report as one page that needs no other file and no network."""
        from calibrate.render.html import save
        from calibrate.report.views import view_of

        save(view_of(self), Path(path))

    def _repr_html_(self) -> str:
        from calibrate.render.html import fragment
        from calibrate.report.views import view_of

        return fragment(view_of(self))
