"""The view of an evaluation: its verdict, each metric's figures, and the cases that failed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from calibrate.core.verdict import Verdict
from calibrate.data.cases import layer_of
from calibrate.evaluation.case_result import CaseResult, MetricResult, case_data, measurement_rows
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.summary import NEAR, Summary
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.labels import apart
from calibrate.render.text import clip, count, dollars, figure, first_few, likely
from calibrate.render.view import (
    SCHEMA_VERSION,
    TONES,
    Figure,
    ListedCase,
    Listing,
    Section,
    TextTable,
    View,
    view_of,
)
from calibrate.stats.interval import Estimate
from calibrate.tracing.values import as_text

_WORDS = {"error": "in error", "not_applicable": "not applicable"}
_ORDER = ("passed", "failed", "flaky", "error", "not_applicable", "skipped")
_MOST_SPREADS = {"case": 20, "test": 200}
_MOST_NAMED = 10
_MOST_HISTOGRAMS = 4
_HEADLINES = {
    Verdict.PASS: "This run passes.",
    Verdict.FAIL: "This run fails.",
    Verdict.INCONCLUSIVE: "This run shows neither a pass nor a fail.",
}


@view_of.register
def evaluation_view(result: Evaluation) -> View:
    run, summary, total = result.run, result.summary, sum(result.counts.values())
    number, commit = f"Run {run.id}" if run.id else "Evaluation", (run.git_commit or "")[:8]
    repeats = f" x {summary.repeats} repeats" if summary.repeats > 1 else ""
    nouns = f"{result.noun.capitalize()}s"
    rate = format(summary.pass_rate, _digits(summary.pass_rate, summary.min_pass_rate, ".2f"))
    counted, reasons = outcomes(result.counts), _reasons(result)
    return View(
        title=" · ".join(filter(None, [number, run.identifier, commit])),
        summary=f"{count(total, result.noun)}{repeats}: {counted}. Pass rate {rate}",
        verdict=result.verdict,
        tone=TONES[result.verdict],
        headline=_HEADLINES[result.verdict],
        lines=reasons,
        plain_lines=[
            f"Of {count(total, result.noun)}: {counted}.",
            " ".join(f"{line.rstrip('.')}." for line in reasons),
        ],
        figures=list(_figures(result, total)),
        sections=[_pass_rates(result), *_metrics(summary), *_jitter(result)],
        charts=lambda: _histograms(result),
        examples=lambda most: _failures(result, most),
        listing=lambda: Listing(
            nouns, len({one.name for one in result.cases}), partial(_entries, result)
        ),
        remarks=[*_standings(result), _cost(result)],
        notes=result.notes,
        hints=_kept(result),
        data=lambda: {
            "schema_version": SCHEMA_VERSION,
            **result.figures(),
            "cases": list(map(case_data, result.cases)),
        },
        rows=lambda: measurement_rows(result.cases),
    )


def outcomes(counts: Mapping[str, int]) -> str:
    said = (f"{counts[name]:,} {_WORDS.get(name, name)}" for name in _ORDER if counts.get(name))
    return ", ".join(said) or "none ran"


def case_title(one: CaseResult, repeats: int) -> str:
    marks = [
        _WORDS.get(one.outcome, one.outcome),
        layer_of(one.case),
        "marked flaky" if one.case.flaky else "",
        f"repeat {one.repeat + 1}" if repeats > 1 else "",
    ]
    return f"{clip(one.name)} ({clip(', '.join(filter(None, marks)))})"


def _reasons(result: Evaluation) -> list[str]:
    """Why the verdict is what it is, where the counts alone do not say."""
    summary, found = result.summary, list(result.doubts)
    short = sum(result.counts.values()) - result.counts["passed"] - result.counts["skipped"]
    if summary.min_pass_rate is not None:
        found.append(f"The pass rate must reach {summary.min_pass_rate:g}.")
    elif spared := short - summary.blocking:
        found.append(f"Only reported, as production or marked flaky: {count(spared, result.noun)}.")
    layers = sorted(summary.layers.items())
    return found + [f"{clip(name, 40)}: {outcomes(counts)}" for name, counts in layers]


def _digits(rate: Estimate, floor: float | None, spec: str) -> str:
    """One failure in thousands is still a failure, and must not read as none."""
    return apart([rate.value], 1.0, floor, spec=spec)


def _figures(result: Evaluation, total: int) -> Iterator[Figure]:
    rate, repeats = result.summary.pass_rate, result.summary.repeats
    spec = _digits(rate, result.summary.min_pass_rate, ".0%")
    yield Figure("Pass rate", figure(rate.value, spec), likely(rate, spec))
    if repeats > 1:
        yield Figure(f"{result.noun.capitalize()}s", f"{total:,}", f"{repeats} repeats each")
        yield Figure("Flaky", f"{result.counts['flaky']:,}")
    else:
        yield Figure(f"{result.noun.capitalize()}s", f"{total:,}")
        yield Figure("Flaky", "–", "needs repeats")
    yield Figure("Cost", "–" if result.cost_usd is None else dollars(result.cost_usd), "of judging")


def _pass_rates(result: Evaluation) -> Section:
    floor = result.summary.min_pass_rate
    bars = [Bar(f"All {result.noun}s", result.summary.pass_rate, muted=True)]
    bars += [Bar(metric.name, metric.pass_rate) for metric in result.summary.metrics[:24]]
    mark = None if floor is None else (f"needs {floor * 100:g}%", floor)
    return Section(
        "Pass rates",
        caption=f"A {result.noun} passes when all its metrics do.",
        chart=charts.intervals("pass_rate", bars, mark, "pass rate, with its 95% interval", ".0%"),
    )


def _metrics(summary: Summary) -> Iterator[Section]:
    extra = {"error": "errors", "not_applicable": "not applicable", "skipped": "skipped"}
    shown = [key for key in extra if any(key in metric.counts for metric in summary.metrics)]
    header = ["metric", "pass rate", "mean", "threshold", *map(extra.__getitem__, shown)]
    rows = [
        [
            clip(metric.name, 60),
            format(metric.pass_rate, _digits(metric.pass_rate, None, ".2f")),
            figure(metric.mean, apart([metric.mean], metric.threshold)),
            "varies" if metric.threshold is None else f"{metric.threshold:g}",
            *(f"{metric.counts.get(key, 0):,}" for key in shown),
        ]
        for metric in summary.metrics
    ]
    if rows:
        yield Section("Metrics", table=TextTable(header, rows))


def _jitter(result: Evaluation) -> Iterator[Section]:
    """A row for each score that varies. A test with none has a row for its lowest."""
    if result.summary.repeats < 2:
        return
    spreads, most = [one for one in result.summary.spreads if one.sd], _MOST_SPREADS[result.noun]
    if result.noun == "test":
        varying = {spread.name for spread in spreads}
        rest = sorted(result.summary.spreads, key=lambda spread: -spread.mean)
        steady = {spread.name: spread for spread in rest if spread.name not in varying}
        spreads += [steady[name] for name in sorted(steady)]
    rows = [
        [
            clip(spread.name, 400)[-70:],
            clip(spread.metric, 60),
            f"{spread.low:.2f} to {spread.high:.2f}",
            f"{spread.sd:.2f}",
            f"{spread.passes}/{spread.repeats}",
            str(spread.flips),
            "flaky" if spread.flips else "close" if spread.inside else "",
        ]
        for spread in spreads[:most]
    ]
    if not rows:
        yield Section("Asked again", ["No score changed between repeats.", *_jitter_lines(result)])
        return
    more = ["Only the least steady are listed."] if len(spreads) > most else []
    table = TextTable([result.noun, "metric", "scores", "sd", "passes", "flips", ""], rows, 2)
    yield Section("Asked again", [*_jitter_lines(result), *more], table)


def _jitter_lines(result: Evaluation) -> list[str]:
    found = []
    for name, cases in result.summary.inside.items():
        threshold = result.metrics[name].threshold
        found.append(
            f"The threshold of {clip(name, 60)}{'' if threshold is None else f', {threshold:g},'} "
            f"sits inside the jitter of {count(cases, result.noun)}."
        )
    if result.flaky:
        found.append(f"Found flaky: {first_few(result.flaky, _MOST_NAMED)}")
    if found:
        found.append(
            "Flaky: some repeats pass and some fail. "
            f"Close: none flips, but the threshold is within {NEAR:g} sd of the mean."
        )
    return found


def _histograms(result: Evaluation) -> Iterator[Section]:
    scores = defaultdict(list)
    for one in result.cases:
        for metric in one.metrics:
            if metric.score is not None:
                scores[metric.name].append(metric.score)
    graded = (metric for metric in result.summary.metrics if set(scores[metric.name]) - {0, 1})
    for summary in islice(graded, _MOST_HISTOGRAMS):
        given = np.array(scores[summary.name])
        sides = {"": (given, np.ones(len(given)))}
        yield Section(
            f"Scores · {summary.name}",
            caption="Those at or above the threshold pass.",
            chart=charts.histogram("scores", sides, summary.threshold, "scores"),
        )


def _failures(result: Evaluation, most: int) -> Iterator[Section]:
    """Each case's first result that did not pass, leaving out its other repeats."""
    items: dict[str, Section] = {}
    for one in result.failures() if most else ():
        if one.name in items:
            continue
        if len(items) == most:
            items[""] = Section("...")
            break
        said = [m.describe() for m in one.metrics if m.outcome not in ("passed", "skipped")]
        asked = [f"input: {clip(one.case.input)}"] if one.case.input else []
        title = case_title(one, result.summary.repeats)
        items[one.name] = Section(title, [*(said or [clip(one.message)]), *asked])
    if items:
        yield Section("Did not pass", items=list(items.values()))


def _standings(result: Evaluation) -> list[str]:
    judges = (judge for judge in result.run.judges if "standing" in judge)
    lines = (f"Judge {clip(judge['name'], 60)}: {judge['standing']}." for judge in judges)
    return list(dict.fromkeys(lines))


def _cost(result: Evaluation) -> str:
    requests = sum(judge.get("requests", 0) for judge in result.run.judges)
    reused = sum(judge.get("from_store", 0) for judge in result.run.judges)
    said = f"{count(requests, 'request')}, {dollars(result.cost_usd)}."
    if (saved := sum(judge.get("cache_saved_usd", 0) for judge in result.run.judges)) > 0:
        said += f" Prompt caching saved {dollars(saved)}."
    return f"{said} Reused {count(reused, 'stored reply', 'stored replies')}." if reused else said


def _kept(result: Evaluation) -> list[str]:
    if (run := result.run).id is None:
        return []
    named = f" ({clip(run.identifier, 60)})" if run.identifier else ""
    return [f"Stored as run {run.id}{named}. See it: calibrate history show {run.id}"]


def worst_first(result: Evaluation) -> Iterator[CaseResult]:
    yield from result.failures()
    yield from (one for one in result.cases if one.outcome in ("passed", "skipped"))


def _entries(result: Evaluation, most: int) -> Iterator[ListedCase]:
    """A case once, as its worst repeat shows it, with every repeat inside."""
    flaky, by_name = set(result.flaky), defaultdict(list)
    for one in worst_first(result):
        by_name[one.name].append(one)
    for name, own in islice(by_name.items(), most):
        if len(own) == 1:
            yield _entry(name, own[0])
            continue
        inside = [
            _entry(
                f"repeat {one.repeat + 1}" + (f", assertion {one.part}" if one.part else ""), one
            )
            for one in sorted(own, key=lambda one: (one.repeat, one.part))
        ]
        repeats = {one.repeat for one in own}
        passed = len(repeats - {one.repeat for one in own if not one.passed})
        failing = list(dict.fromkeys(m for one in inside for m in one.facets["Failing metric"]))
        marks = [_word(own[0].outcome).capitalize(), *(["Flaky"] if name in flaky else [])]
        summary = {"Passed": f"{passed} of {count(len(repeats), 'repeat')}"}
        summary |= {"Failing": ", ".join(failing)} if failing else {}
        facets = {"Outcome": marks, "Failing metric": failing}
        yield ListedCase(name, own[0].case, summary, facets, {}, repeats=inside)


def _entry(title: str, one: CaseResult) -> ListedCase:
    short = [m.name for m in one.metrics if m.outcome not in ("passed", "skipped")]
    ranked = sorted(one.metrics, key=lambda metric: metric.passed)
    return ListedCase(
        title,
        one.case,
        _summary(short, one),
        {"Outcome": [_word(one.outcome).capitalize()], "Failing metric": [*dict.fromkeys(short)]},
        {
            "Metrics": [(metric.name, _state(metric), metric.reason) for metric in ranked],
            "Message": [("", "", one.message)] if one.message else [],
        },
        list(_spans(one)),
    )


def _summary(short: list[str], one: CaseResult) -> dict[str, str]:
    passed = sum(metric.passed for metric in one.metrics)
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
    close = f"{metric.score:.4g}" == f"{metric.threshold:.4g}"
    score = metric.score if close else f"{metric.score:.4g}"
    return f"✕ {score}{label}, needs {metric.threshold:g}"


def _spans(one: CaseResult) -> Iterator[dict[str, Any]]:
    """The trace as rows of a timeline, each with its place as shares of the whole."""
    if not one.spans:
        return
    began = min(call.started_at for call in one.spans)
    whole = max(call.started_at - began + (call.seconds or 0) for call in one.spans) or 1.0
    for depth, call in one.spans[0].walk():
        own = [metric for metric in one.metrics if metric.span_id == call.id]
        short = (_word(metric.outcome) for metric in own if not metric.passed)
        values = {"Input": call.input, "Output": call.output, "Error": call.error}
        values |= call.attributes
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
