"""The report's charts on matplotlib axes."""

from typing import TYPE_CHECKING

from calibrate.core.errors import InputError, unknown
from calibrate.render.charts import WIDTH
from calibrate.report.views import view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(result: object, kind: str | None, ax: "Axes | None") -> "Axes":
    charts = [panel.chart for panel in view_of(result).panels if panel.chart]
    if not charts:
        raise InputError("this result has no chart. Of several, pick one: results[0].plot()")
    chart = next((one for one in charts if kind in (None, one.name)), None)
    if chart is None:
        raise unknown("chart", str(kind), {one.name: one for one in charts}, "for this result")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH * 1.3, chart.height), layout="constrained").add_subplot()
    chart.draw(ax)
    return ax
