"""The report's charts on matplotlib axes."""

from typing import TYPE_CHECKING

from calibrate.core.errors import InputError, unknown
from calibrate.report.charts import WIDTH
from calibrate.report.view import Chart
from calibrate.report.views import view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(result: object, kind: str | None, ax: "Axes | None") -> "Axes":
    charts: dict[str, Chart] = {}
    for panel in view_of(result).panels:
        if panel.chart:
            charts.setdefault(panel.chart.name, panel.chart)
    if not charts:
        raise InputError("this result has nothing to chart.")
    if kind is not None and kind not in charts:
        raise unknown("chart", kind, charts, "for this result")
    chart = charts[kind or next(iter(charts))]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH * 1.25, chart.height), layout="constrained").add_subplot()
    chart.draw(ax)
    return ax
