"""Charts from plain numbers. Each is drawn once, for the page and for `plot` alike.

Position, shape or a label carries every meaning, so none depends on colour.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate.core.column import Floats
from calibrate.render.labels import apart, distinct
from calibrate.render.text import figure
from calibrate.render.view import Chart, Pick
from calibrate.stats.interval import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH = 4.3
PICK = "pick-"
"""Begins the id of a name that filters a page's list. Its row follows."""
COLOURS = {
    "ink": "#1b2430",
    "muted": "#5b6675",
    "line": "#dde1e7",
    "accent": "#2458c5",
    "card": "#ffffff",
}
"""The light colours of theme.css, by name. The page swaps each for its variable."""

INK, MUTED, LINE, ACCENT, CARD = COLOURS.values()
_SIZE = 9.5
_DASHED: dict[str, Any] = {"color": INK, "lw": 1, "ls": (0, (4, 3)), "zorder": 1.5}
_SHAPES = "os^Dv*PX"


@dataclass(frozen=True)
class Bar:
    """An estimate in a chart of intervals. A `muted` one is there to read the others against."""

    name: str
    estimate: Estimate
    muted: bool = False
    pick: Pick | None = None
    flagged: bool = False


def intervals(
    name: str,
    bars: Sequence[Bar],
    mark: tuple[str, float] | None,
    axis: str = "kappa, with its 95% interval",
    spec: str = ".2f",
    span: tuple[float, float] = (0, 1),
) -> Chart:
    """A dot and a whisker for each estimate, against a marked line."""

    def draw(ax: "Axes") -> None:
        _style(ax, "x", axis)
        ends = [*span, *([mark[1]] if mark else [])]
        for at, bar in enumerate(bars):
            one, colour = bar.estimate, MUTED if bar.muted else ACCENT
            if one.low is not None and one.high is not None:
                ax.plot([one.low, one.high], [at, at], color=colour, lw=2, solid_capstyle="round")
                ends += [one.low, one.high]
            if one.value is not None:
                fill = CARD if bar.muted else colour
                ax.plot(one.value, at, "o", ms=7, mec=colour, mew=1.6, mfc=fill)
                ends.append(one.value)
            where: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
            digits = apart([one.value], mark and mark[1], 1.0 if "%" in spec else None, spec=spec)
            ax.text(1.02, at, figure(one.value, digits), color=INK, size=_SIZE, **where)
        if mark:
            ax.axvline(mark[1], **_DASHED)
            _above(ax, mark[1], mark[0])
        pad = (max(ends) - min(ends)) * 0.03 or 0.1
        ax.set(xlim=(min(ends) - pad, max(ends) + pad), ylim=(len(bars) - 0.4, -0.6))
        names = zip(bars, _names([bar.name for bar in bars], 24), strict=True)
        marked = [f"⚠ {name}" if bar.flagged else name for bar, name in names]
        ax.set_yticks(range(len(bars)), marked, color=INK)
        for at, (bar, label) in enumerate(zip(bars, ax.get_yticklabels(), strict=True)):
            if bar.pick:
                label.set_gid(f"{PICK}{at}")
        _ticks(ax, "x", spec)

    picks = [bar.pick or {} for bar in bars] if any(bar.pick for bar in bars) else []
    return Chart(name, draw, 0.85 + (0.36 if len(bars) < 5 else 0.25) * len(bars), picks)


def against_limits(
    name: str, bar: Bar, limits: Sequence[tuple[str, float | None]], axis: str, top: float
) -> Chart:
    """One estimate against up to two limits, the second of which is named below the first."""
    first, *others = [(f"{word} {at:.2f}", at) for word, at in limits if at is not None]
    chart = intervals(name, [bar], first, axis, span=(0, top))

    def draw(ax: "Axes") -> None:
        chart.draw(ax)
        for word, at in others:
            ax.axvline(at, ymin=0.3, **_DASHED)
            where = ax.get_xaxis_transform()
            ax.text(at, 0.06, word, transform=where, ha="center", color=INK, size=_SIZE)

    return Chart(name, draw, 1.7)


def grid(
    name: str,
    rows: Sequence[str],
    columns: Sequence[str],
    shades: Floats,
    words: Sequence[Sequence[str]],
    axis: str,
    outlined: Sequence[tuple[int, int]] = (),
) -> Chart:
    """A table of cells, each with a word and a shade from 0 to 1."""

    def draw(ax: "Axes") -> None:
        from matplotlib.collections import PolyCollection
        from matplotlib.colors import to_rgba_array

        _style(ax, "", axis)
        y, x = np.nonzero(~np.isnan(shades))
        corners = np.array([(-0.47, -0.43), (0.47, -0.43), (0.47, 0.43), (-0.47, 0.43)])
        cells = np.column_stack([x, y])[:, None] + corners
        fills = to_rgba_array([ACCENT] * len(cells), 0.05 + 0.45 * shades[y, x])
        ax.add_collection(PolyCollection(list(cells), facecolors=fills, lw=0))
        edges = [corners + np.array([column, row]) for row, column in outlined]
        ax.add_collection(PolyCollection(edges, facecolors="none", edgecolors=INK, lw=0.8))
        room = max(1, 30 // len(columns))
        named = sorted({word for said in words for word in said if not word[-1:].isdigit()})
        shorter = dict(zip(named, _names(named, max(room, 4)), strict=True))
        for row, said in enumerate(words):
            for column, word in enumerate(said):
                short = shorter.get(word) or _safe(word, 16)  # no number is cut
                ax.text(column, row, short, ha="center", va="center_baseline", color=INK, size=8.5)
        ax.set(xlim=(-0.52, len(columns) - 0.48), ylim=(len(rows) - 0.5, -0.5))
        ax.set_xticks(range(len(columns)), _names(columns, max(room, 7)))
        ax.set_yticks(range(len(rows)), _names(rows, 22), color=INK)
        ax.xaxis.set(ticks_position="top", label_position="top")
        ax.tick_params(length=0)
        ax.spines["bottom"].set_visible(False)

    return Chart(name, draw, 0.6 + (0.5 if len(rows) < 4 else 0.22) * len(rows))


def histogram(
    name: str, sides: Mapping[str, tuple[Floats, Floats]], threshold: float | None, axis: str
) -> Chart:
    """Weighted scores of one group above the line, and of a second, if any, below it."""

    def draw(ax: "Axes") -> None:
        from matplotlib.ticker import FuncFormatter, MaxNLocator

        _style(ax, "y", "score", axis)
        every = np.concatenate([scores for scores, _ in sides.values()])
        low, high = every.min(initial=0), every.max(initial=1)
        step, cut = (high - low) / 20, low if threshold is None else threshold
        # No bar straddles the threshold, and a score on it falls on the passing side.
        edges = cut + step * np.arange(np.floor((low - cut) / step), (high - cut) / step + 0.999)
        edges = np.append(edges, high + step) if cut >= high else edges
        for sign, (title, (scores, weights)) in zip((1, -1), sides.items(), strict=False):
            counts = np.histogram(np.minimum(scores + 1e-9, edges[-1]), edges, weights=weights)[0]
            colour = ACCENT if sign > 0 else MUTED
            ax.bar(edges[:-1] + step / 2, sign * counts, step * 0.88, color=colour)
            y, side = 0.5 + sign * 0.49, "top" if sign > 0 else "bottom"
            look: dict[str, Any] = {"color": colour, "size": _SIZE, "weight": "bold"}
            ax.text(0.01, y, _safe(title, 30), transform=ax.transAxes, va=side, **look)
        if threshold is not None:
            ax.axvline(threshold, **_DASHED)
            _above(ax, threshold, f"threshold {threshold:.3g}")
        ax.axhline(0, color=CARD, lw=1.5)
        bottom, top = ax.get_ylim()
        room = (top - bottom) * 0.12
        ax.set_ylim(bottom - room * (len(sides) > 1), top + room)
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):,.0f}"))

    return Chart(name, draw)


def paired_bars(name: str, levels: Sequence[str], shares: Mapping[str, Floats], axis: str) -> Chart:
    """Two sets of shares by level: the first hollow, the second filled."""

    def draw(ax: "Axes") -> None:
        _style(ax, "y", axis)
        at = np.arange(len(levels))
        for side, (title, share) in zip((-1, 1), shares.items(), strict=True):
            look: dict[str, Any] = {"color": ACCENT} if side > 0 else {"fc": CARD, "ec": MUTED}
            ax.bar(at + side * 0.19, share, 0.34, label=title, **look)
        every = -(-len(levels) // 11)
        ax.set_xticks(at[::every], _names(levels[::every], 12))
        _ticks(ax, "y", ".0%")
        _legend(ax)

    return Chart(name, draw)


def by_cost(points: Sequence[tuple[str, float, Estimate]], floor: float | None) -> Chart:
    """Kappa against price, for as many of the first judges as there are shapes."""
    points = points[: len(_SHAPES)]

    def draw(ax: "Axes") -> None:
        _style(ax, "y", "dollars per 1,000 verdicts", "kappa")
        costs = [cost for _, cost, _ in points]
        if min(costs) > 0 and max(costs) > 20 * min(costs):
            ax.set_xscale("log")
            ax.minorticks_off()
        names = _names([name for name, _, _ in points], 22)
        for name, (_, cost, kappa), shape in zip(names, points, _SHAPES, strict=False):
            _point(ax, cost, kappa, marker=shape, ms=7, label=f" {name}")
        _legend(ax)
        ax.xaxis.set_major_formatter("${x:g}")
        _floor(ax, floor)

    return Chart("cost", draw, 2.3 + 0.11 * len(points))


def over_time(points: Sequence[tuple[datetime, Estimate]], floor: float) -> Chart:
    """Kappa at each measurement, evenly spaced, since runs come in bursts."""

    def draw(ax: "Axes") -> None:
        _style(ax, "y", "", "kappa")
        values = np.array([kappa.value for _, kappa in points], np.float64)
        ax.plot(values, color=ACCENT, lw=1)
        for at, (_, kappa) in enumerate(points):
            _point(ax, at, kappa)
        days = (points[-1][0] - points[0][0]).days
        spec = "%d %b\n%H:%M" if days < 5 else "%d %b\n%Y"
        named = np.unique(np.linspace(0, len(points) - 1, 5).round().astype(int))
        ax.set_xticks(named, [format(points[at][0], spec) for at in named])
        ax.set_xlim(-0.5, len(points) - 0.5)
        _floor(ax, floor)

    return Chart("history", draw)


def series(name: str, points: Sequence[Bar], axis: str) -> Chart:
    """A share for each period, in order, with its interval."""

    def draw(ax: "Axes") -> None:
        _style(ax, "y", "", axis)
        known = [(at, one) for at, one in enumerate(points) if one.estimate.value is not None]
        values = [one.estimate.value or 0 for _, one in known]
        ax.plot([at for at, _ in known], values, color=MUTED, lw=1)
        for at, one in known:
            _point(ax, at, one.estimate, **({"mfc": CARD} if one.muted else {}))
        ticks = range(len(points))[:: -(-len(points) // 5)]
        ax.set_xticks(ticks, [_safe(points[at].name, 10) for at in ticks])
        ax.set_xlim(-0.5, len(points) - 0.5)
        _ticks(ax, "y", ".0%")

    return Chart(name, draw)


def reliability(fits: Mapping[str, Sequence[tuple[float, float, float]]]) -> Chart:
    """For one or two fits, (chance given, share observed, share of cases). The last is filled."""

    def draw(ax: "Axes") -> None:
        _style(ax, "both", "chance given", "labelled a pass")
        ax.plot([0, 1], [0, 1], **_DASHED)
        for at, (title, points) in enumerate(fits.items(), 1):
            x, y, share = np.array(points).T
            edge, fill = (ACCENT, ACCENT) if at == len(fits) else (MUTED, "none")
            ax.scatter(
                x, y, 6 + 400 * share, ec=edge, fc=fill, alpha=0.8, label=title, clip_on=False
            )
        _ticks(ax, "x", ".0%")
        _ticks(ax, "y", ".0%")
        _legend(ax)

    return Chart("reliability", draw)


def coverage(points: Sequence[tuple[float, Estimate]]) -> Chart:
    """Agreement on the cases that the judge still decides, against their share."""

    def draw(ax: "Axes") -> None:
        _style(ax, "y", "cases left to the judge", "agreement on them")
        for share, agreement in points:
            _point(ax, share, agreement)
        _ticks(ax, "x", ".0%")
        _ticks(ax, "y", ".0%")

    return Chart("coverage", draw)


def _style(ax: "Axes", ruled: Any, x: str, y: str = "") -> None:
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(LINE)
    ax.tick_params(length=0, pad=5, colors=MUTED, labelsize=_SIZE)
    ax.set_xlabel(x, color=MUTED, size=_SIZE)
    ax.set_ylabel(y, color=MUTED, size=_SIZE)
    ax.set_axisbelow(True)
    if ruled:
        ax.grid(axis=ruled, color=LINE, lw=0.7)


def _ticks(ax: "Axes", axis: str, spec: str) -> None:
    from matplotlib.ticker import MaxNLocator

    along = ax.xaxis if axis == "x" else ax.yaxis
    along.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    along.set_major_formatter(
        lambda value, _: f"{value * 100:.4g}%" if "%" in spec else f"{round(value, 9) + 0.0:g}"
    )


def _above(ax: "Axes", x: float, text: str) -> None:
    where = ax.get_xaxis_transform()
    ax.text(x, 1.02, text, transform=where, ha="center", va="bottom", color=INK, size=_SIZE)


def _floor(ax: "Axes", floor: float | None) -> None:
    if floor is not None:
        ax.axhline(floor, **_DASHED)
        where = ax.get_yaxis_transform()
        ax.text(1.01, floor, "floor", transform=where, va="center", color=INK, size=_SIZE)
    ax.margins(y=0.12)
    _ticks(ax, "y", "")


def _point(ax: "Axes", x: float, y: Estimate, **look: Any) -> None:
    if y.low is not None and y.high is not None:
        ax.plot([x, x], [y.low, y.high], color=ACCENT, lw=1.6, alpha=0.45)
    if y.value is not None:
        ax.plot(x, y.value, **{"marker": "o", "ms": 5.5, **look}, color=ACCENT, ls="")


def _legend(ax: "Axes") -> None:
    look: dict[str, Any] = {"frameon": False, "labelcolor": INK, "fontsize": _SIZE, "ncols": 2}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, **look)


def _safe(text: str, most: int) -> str:
    return _names([text], most)[0]


def _names(texts: Sequence[str], most: int) -> list[str]:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return [text.replace("$", r"\$") for text in distinct(texts, most)]
