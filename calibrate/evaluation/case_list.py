"""An evaluation of an application: each metric, then each case with its trace."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from calibrate.evaluation import view as wording
from calibrate.evaluation.diff import RunDiff
from calibrate.evaluation.result import Evaluation
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import count, dollars, figure
from calibrate.render.view import VERDICT_TONES, Entry, Listing, Panel, Table, Tile, View
from calibrate.report.views.calibration import span
from calibrate.stats.interval import Estimate
from calibrate.store.results import CaseResult, MetricResult
from calibrate.tracing.values import as_text

_MOST_HISTOGRAMS = 4
_MOST_SPREADS = 40
_HEADLINES = {
    "pass": "This run passes.",
    "fail": "This run fails.",
    "inconclusive": "This run shows neither a pass nor a fail.",
}


def evaluation_view(result: Evaluation) -> View:
    run, summary, noun = result.run, result.summary, result.noun
    total = sum(result.counts.values())
    named = [
        f"Run {run.id}" if run.id else "Evaluation",
        run.identifier,
        (run.git_commit or "")[:8],
    ]
    repeats = f"{summary.repeats} repeats each" * (summary.repeats > 1)
    return View(
        name=" · ".join(filter(None, named)),
        tone=VERDICT_TONES[result.verdict],
        badge=result.verdict.capitalize(),
        headline=_HEADLINES[result.verdict],
        lines=[
            f"Of {count(total, noun)}: {wording.outcomes(result.counts)}.",
            " ".join(f"{line.rstrip('.')}." for line in wording.reasons(result)),
        ],
        tiles=[
            Tile(
                "Pass rate", figure(summary.pass_rate.value, ".0%"), span(summary.pass_rate, ".0%")
            ),
            Tile(f"{noun.capitalize()}s", f"{total:,}", repeats),
            Tile(
                "Flaky",
                f"{result.counts['flaky']:,}" if repeats else "–",
                "" if repeats else "needs repeats",
            ),
            Tile(
                "Cost", "–" if result.cost_usd is None else dollars(result.cost_usd), "of judging"
            ),
        ],
        panels=list(_panels(result)),
        notes=[*wording.standings(result), *wording.notes(result)],
        listing=Listing(
            f"{noun.capitalize()}s", len(result.cases), lambda most: _entries(result, most)
        ),
    )


def change_panels(change: RunDiff) -> Iterator[Panel]:
    shifts = [shift for shift in (change.overall, *change.metrics) if shift]
    bars = [
        Bar(f"{shift.name or 'all'} {when}", Estimate(rate), muted=when == "before")
        for shift in shifts
        for when, rate in (("before", shift.before), ("after", shift.after))
    ]
    if bars:
        chart = charts.intervals("pass_rate", bars, None, "pass rate", ".0%")
        yield Panel("Pass rates", "On the cases that both runs have.", chart)


def _panels(result: Evaluation) -> Iterator[Panel]:
    metrics, floor = result.summary.metrics, result.summary.min_pass_rate
    bars = [Bar(f"All {result.noun}s", result.summary.pass_rate, muted=True)]
    bars += [Bar(metric.name, metric.pass_rate) for metric in metrics[:24]]
    mark = None if floor is None else (f"needs {floor:.0%}", floor)
    chart = charts.intervals("pass_rate", bars, mark, "pass rate, with its 95% interval", ".0%")
    yield Panel("Pass rates", f"A {result.noun} passes when all its metrics do.", chart)
    if metrics:
        header, rows = wording.metric_table(result.summary)
        yield Panel("Metrics", table=Table(list(map(str.capitalize, header)), rows), wide=True)
    scores = defaultdict(list)
    for one in result.cases:
        for metric in one.metrics:
            if metric.score is not None:
                scores[metric.name].append(metric.score)
    graded = (metric for metric in metrics if set(scores[metric.name]) - {0, 1})
    for summary in islice(graded, _MOST_HISTOGRAMS):
        given = np.array(scores[summary.name])
        sides = {"": (given, np.ones(len(given)))}
        chart = charts.histogram("scores", sides, summary.threshold, "scores")
        yield Panel(f"Scores · {summary.name}", "Those at or above the threshold pass.", chart)
    header, rows = wording.spread_table(result, _MOST_SPREADS)
    if rows:
        table = Table(list(map(str.capitalize, header)), rows, text_columns=2)
        yield Panel("Asked again", " ".join(wording.jitter_notes(result)), table=table, wide=True)


def _entries(result: Evaluation, most: int) -> Iterator[Entry]:
    rest = (one for one in result.cases if one.outcome in ("passed", "skipped"))
    flaky = set(result.flaky)
    for one in islice(chain(result.failures(), rest), most):
        short = [
            metric.name for metric in one.metrics if metric.outcome not in ("passed", "skipped")
        ]
        passed = sum(metric.passed for metric in one.metrics)
        yield Entry(
            one.name + f" · repeat {one.repeat + 1}" * (result.summary.repeats > 1),
            one.case,
            _summary(passed, short, one),
            {
                "Outcome": [_word(one.outcome).capitalize(), *["Flaky"] * (one.name in flaky)],
                "Failing metric": list(dict.fromkeys(short)),
            },
            {
                "Metrics": [
                    (metric.name, _state(metric), metric.reason)
                    for metric in sorted(one.metrics, key=lambda metric: metric.passed)
                ],
                "Message": [("", "", one.message)] * bool(one.message),
            },
            list(_spans(one)),
        )


def _summary(passed: int, short: list[str], one: CaseResult) -> dict[str, str]:
    met = {"Passed": f"{passed} of {count(len(one.metrics), 'metric')}"} if one.metrics else {}
    return met | ({"Failing": ", ".join(short)} if short else {})


def _word(outcome: str) -> str:
    return outcome.replace("_", " ")


def _state(metric: MetricResult) -> str:
    if metric.score is None:
        return f"error ({metric.error})" if metric.error else _word(metric.outcome)
    label = f" ({metric.label})" if metric.label else ""
    if metric.passed:
        return f"✓ {metric.score:.4g}{label}"
    return f"✕ {metric.score:.4g}{label}, needs {metric.threshold:g}"


def _spans(one: CaseResult) -> Iterator[dict[str, Any]]:
    """The trace as rows of a timeline, each with its place as shares of the whole."""
    if not one.spans:
        return
    began = min(call.started_at for call in one.spans)
    whole = max(call.started_at - began + (call.seconds or 0) for call in one.spans) or 1.0
    for depth, call in one.spans[0].walk():
        own = [metric for metric in one.metrics if metric.span_id == call.id]
        short = (_word(metric.outcome) for metric in own if not metric.passed)
        values = {
            "Input": call.input,
            "Output": call.output,
            "Error": call.error,
            **call.attributes,
        }
        took = (call.seconds or 0) * 1000
        yield {
            "name": call.name,
            "kind": call.type,
            "depth": depth,
            "start": round((call.started_at - began) / whole, 3),
            "width": round((call.seconds or 0) / whole, 3),
            "took": f"{took:,.0f} ms" if took >= 10 else f"{took:.1f} ms",
            "mark": "raised" if call.error else next(short, ""),
            "fields": {key: as_text(value) for key, value in values.items() if value is not None},
            "remarks": [(metric.name, _state(metric), metric.reason) for metric in own],
        }
