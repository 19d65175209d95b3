"""The views of corrected pass rates, their history, and a labelling queue."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from calibrate.calibration.analysis import analysis_data, analysis_view
from calibrate.core.times import PERIODS
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.labels import distinct
from calibrate.render.text import clip, count, figure, named
from calibrate.render.view import Json, Section, TextTable, View, view_of
from calibrate.sampling.result import OPINION, Difference, PassRate, Rate, Rates
from calibrate.sampling.sample import Queue
from calibrate.sampling.series import RateHistory, Series, rate_history
from calibrate.stats.interval import Estimate

_FLAGS = {
    "rate_moved": "rate moved",
    "mix_moved": "mix moved",
    "another_model": "another model",
    "design_contradicted": "labels do not fit",
}
_MOST_CHARTED = 53


@view_of.register
def rate_view(rate: PassRate) -> View:
    lines = [
        f"The judge passes {rate.judge_rate:.1%} of "
        f"{count(rate.pass_rate.cases - rate.unanswered, 'case')}.",
        f"Corrected with {count(rate.labelled, 'labelled case')} "
        f"(design: {rate.design}; {rate.method} estimate).",
    ]
    lines += [f"Flag: {flag.text}" for flag in rate.flags if flag.text not in rate.doubts]
    if rate.sensitivity is not None and rate.specificity is not None:
        lines.append(
            f"It passes {rate.sensitivity:.0%} of what people pass (TPR), and fails "
            f"{rate.specificity:.0%} of what they fail (TNR)."
        )
    if rate.unanswered:
        lines.append(
            f"The interval is widened for {count(rate.unanswered, 'case')} with no verdict, "
            "which could have gone either way."
        )
    bars = [Bar("Judge says", Estimate(rate.judge_rate), True), Bar("Corrected", rate.pass_rate)]
    section = Section(
        "Pass rate",
        caption="Corrected for the judge's errors on the labelled cases.",
        chart=charts.intervals("pass_rate", bars, None, "pass rate, with its 95% interval", ".0%"),
    )
    return analysis_view(
        rate,
        f"{'inconclusive' if rate.doubts else 'true'} pass rate {rate.pass_rate:.1%}",
        rate.doubts,
        lines=lines,
        sections=[section],
        data=lambda: _rate_data(rate),
    )


def _rate_data(rate: PassRate) -> Json:
    found = rate.pass_rate
    return analysis_data(rate) | {
        "pass_rate": asdict(Estimate(found.value, found.low, found.high)),
        "cases": found.cases,
        "flags": list(map(asdict, rate.flags)),
        "tpr": rate.sensitivity,
        "tnr": rate.specificity,
    }


@view_of.register
def rates_view(found: Rates) -> View:
    summary, sections = f"pass rate by {clip(found.by, 40)}", [_parts(found.by, found.rates)]
    lines = _flag_lines(found.rates, doubts=False)
    if found.by in PERIODS:
        last, rate = list(found.rates.items())[-1]
        summary = f"pass rate {rate:.1%} in {clip(last, 40)}"
        summary += f", in {OPINION}" if rate.method == OPINION else ""
    elif len(found.differences) == 1:
        summary = change_text(found.differences[0])
        lines.insert(0, change_reading(found.differences[0]))
    elif found.differences:
        sections.append(_differences(found))
    return analysis_view(
        found,
        f"inconclusive: {summary}" if found.doubts else summary,
        found.doubts[:10],
        lines=lines,
        sections=[*sections, *_difference_chart(found.differences[-_MOST_CHARTED:])],
        rows=lambda: ({found.by: part, **asdict(rate)} for part, rate in found.rates.items()),
    )


def change_text(change: Difference) -> str:
    opinion = "" if change.corrected else f", in {OPINION}"
    return f"{clip(change.after, 40)} less {clip(change.before, 40)}: {change:+.1%}{opinion}"


def change_reading(change: Difference) -> str:
    if not change.corrected:
        return (
            f"This is {OPINION}. A judge errs differently on each version's answers, so people "
            "may find another difference, or the opposite one."
        )
    raw = f"Uncorrected, the judge gives {Estimate(change.judge_value):+.1%}."
    if not change.settled:
        return f"The labels do not show which is better. {raw}"
    better = change.after if (change.value or 0) > 0 else change.before
    return f"People would pass {clip(better, 40)} more often. {raw}"


def _difference_chart(changes: Sequence[Difference]) -> Iterator[Section]:
    if not changes:
        return
    ends = [name for one in changes for name in (one.after, one.before)]
    short = dict(zip(ends, distinct(ends, 11), strict=True))
    bars = [
        Bar(f"{short[one.after]}−{short[one.before]}", one, not one.corrected) for one in changes
    ]
    axis = "difference in pass rate, with its 95% interval"
    hollow = f" A hollow point is {OPINION}." if any(bar.muted for bar in bars) else ""
    yield Section(
        "How far they differ",
        caption=f"An interval across the line leaves open which is better.{hollow}",
        chart=charts.intervals("differences", bars, ("the same", 0), axis, ".1%", (-0.05, 0.05)),
    )


def _differences(found: Rates) -> Section:
    rows = [
        [
            clip(one.before, 30),
            clip(one.after, 30),
            f"{one:+.1%}",
            f"{Estimate(one.judge_value):+.1%}",
            "labels" if one.corrected else OPINION,
        ]
        for one in found.differences
    ]
    header = ["before", "after", "after less before", "judge", "from"]
    return Section("Differences", table=TextTable(header, rows, 2))


def _parts(by: str | None, rates: Mapping[str, Rate], title: str = "Pass rates") -> Section:
    header = [clip(by or "traffic", 30), "pass rate", "judge", "cases", "labels", "method", "flags"]
    rows = [
        [
            name,
            f"{rate:.1%}",
            figure(rate.judge_rate, ".1%"),
            f"{rate.cases:,}",
            f"{rate.labelled:,}",
            rate.method,
            ", ".join(dict.fromkeys(_marks(rate))),
        ]
        for name, rate in zip(distinct(list(rates), 30), rates.values(), strict=True)
    ]
    width = len(header) - (not any(row[-1] for row in rows))
    shown = list(rates.items())[-_MOST_CHARTED:]
    bars = [Bar(part, rate, bool(_marks(rate)) or rate.method == OPINION) for part, rate in shown]
    axis = "pass rate, with its 95% interval"
    chart = charts.intervals("pass_rate", bars, None, axis, ".0%")
    if by in (None, *PERIODS) and len(bars) > 1:
        # A span of days is named by the day on which it begins.
        chart = charts.series("pass_rate", [replace(b, name=b.name[:10]) for b in bars], axis)
    hollow = "A hollow point is flagged, or is only the judge's opinion."
    return Section(
        title,
        table=TextTable(header[:width], [row[:width] for row in rows], width),
        chart=chart,
        caption=hollow if any(bar.muted for bar in bars) else "",
    )


def _marks(rate: Rate) -> list[str]:
    return [*(_FLAGS[flag.code] for flag in rate.flags), *(["inconclusive"] if rate.doubts else [])]


def _flag_lines(rates: Mapping[str, Rate], doubts: bool) -> list[str]:
    """What each flag stands for, the newest last. Doubts are left out where they are said above."""
    said = [
        f"{clip(part, 30)}: {clip(text, 400)}"
        for part, rate in rates.items()
        for text in dict.fromkeys([*(flag.text for flag in rate.flags), *rate.doubts])
        if doubts or text not in rate.doubts
    ]
    return said[-10:]


def series_section(series: Series) -> Section:
    title = f"{named(series.judge, series.criterion)}: pass rate"
    title += f" by {series.by}" if series.by else ""
    title += f", where {series.where}" if series.where else ""
    section = _parts(series.by, series.rates, clip(title))
    return replace(section, lines=_flag_lines(series.rates, doubts=True), headed=True)


def with_rates(view: View, root: Path, judges: Collection[str]) -> View:
    """A report, with the stored pass rates of these judges."""
    stored = [one for one in rate_history(root).series if one.judge in judges]
    return replace(view, sections=[*view.sections, *map(series_section, stored)])


@view_of.register
def history_view(history: RateHistory) -> View:
    return View(
        title="Pass rates",
        lines=[]
        if history.series
        else ["No estimate is stored. Make one with: calibrate estimate"],
        sections=list(map(series_section, history.series)),
        data=lambda: {"points": _points(history)},
        rows=lambda: _points(history),
    )


def _points(history: RateHistory) -> list[Json]:
    return [
        {**{key: cell for key, cell in vars(series).items() if key != "rates"}, "part": part}
        | asdict(rate)
        for series in history.series
        for part, rate in series.rates.items()
    ]


@view_of.register
def queue_view(queue: Queue) -> View:
    summary = f"{count(len(queue.cases), 'case')} to label, of {queue.pool:,} that have no label"
    return analysis_view(
        queue,
        summary if queue.cases else "every judged case has a label",
        lines=[] if queue.by else [_outlook(queue)],
        sections=[_strata(queue)] if queue.cases else [],
        rows=lambda: map(asdict, queue.cases),
    )


def _strata(queue: Queue) -> Section:
    rows = [
        [s.code, clip(s.verdict, 60), f"{s.share:.1%}", f"{s.labels:,}", f"{s.weight:.2f}"]
        for s in queue.strata
    ]
    shares = {
        "of the pool": np.array([one.share for one in queue.strata]),
        "of the queue": np.array([one.labels / len(queue.cases) for one in queue.strata]),
    }
    return Section(
        "Strata",
        caption="" if queue.by else "Rare verdicts get more than their share of the labels.",
        chart=charts.paired_bars("strata", [one.code for one in queue.strata], shares, "stratum"),
        table=TextTable(["stratum", "the judge", "of the pool", "to label", "weight"], rows, 2),
    )


def _outlook(queue: Queue) -> str:
    kappa, floor, needed = queue.kappa, queue.min_kappa, queue.labels_needed
    if kappa.value is None:
        return "There is no kappa yet. Sample again after labelling, to see how many more it takes."
    side = "clears" if kappa.value >= floor else "misses"
    now = f"Kappa is {kappa} on {count(queue.labelled, 'labelled case')}"
    if needed is None:
        return f"{now}: too near {floor:.2f} for a hundred times the labels to settle its side."
    if not needed:
        return f"{now}: it is already settled that it {side} {floor:.2f}."
    return (
        f"{now}. If it holds there, about {count(needed, 'more label')} would settle that it "
        f"{side} {floor:.2f}."
    )
