"""An evaluation, as terminal text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from calibrate.data.layers import layer_of
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.summary import NEAR, Summary
from calibrate.render.text import clip, count, dollars, figure, indent, table
from calibrate.report.failures import metric_line
from calibrate.store.results import CaseResult

Table = tuple[Sequence[str], list[Sequence[str]]]

_WORDS = {"error": "in error", "not_applicable": "not applicable"}
_ORDER = ("passed", "failed", "flaky", "error", "not_applicable", "skipped")
_MOST_SPREADS = {"case": 20, "test": 200}
_MOST_NAMED = 10


def describe(result: Evaluation, show: int = 5) -> str:
    """The verdict, each metric's figures, the jitter, up to `show` failures, and the cost."""
    summary = result.summary
    blocks = [
        reasons(result),
        table(*metric_table(summary)) if summary.metrics else [],
        [*standings(result), *notes(result)],
        _jitter(result),
        _failures(result, show),
        closing_lines(result),
    ]
    lines = [line for block in blocks if block for line in ("", *block)][bool(blocks[0]) :]
    return "\n".join([headline(result), *indent(lines)])


def headline(result: Evaluation) -> str:
    repeats = f" x {result.summary.repeats} repeats" * (result.summary.repeats > 1)
    return (
        f"{result.verdict.upper()}  {count(sum(result.counts.values()), result.noun)}{repeats}: "
        f"{outcomes(result.counts)}. Pass rate {result.summary.pass_rate}"
    )


def outcomes(counts: Mapping[str, int]) -> str:
    said = (f"{counts[name]:,} {_WORDS.get(name, name)}" for name in _ORDER if counts.get(name))
    return ", ".join(said) or "none ran"


def reasons(result: Evaluation) -> list[str]:
    """Why the verdict is what it is, where the counts alone do not say."""
    summary, found = result.summary, list(result.doubts)
    short = sum(result.counts.values()) - result.counts["passed"] - result.counts["skipped"]
    if summary.min_pass_rate is not None:
        found.append(f"The pass rate must reach {summary.min_pass_rate:g}.")
    elif spared := short - summary.blocking:
        found.append(f"Only reported, as production or marked flaky: {count(spared, result.noun)}.")
    layers = sorted(summary.layers.items())
    return found + [f"{clip(name, 40)}: {outcomes(counts)}" for name, counts in layers]


def metric_table(summary: Summary) -> Table:
    extra = {"error": "errors", "not_applicable": "not applicable", "skipped": "skipped"}
    shown = [key for key in extra if any(key in metric.counts for metric in summary.metrics)]
    return ["metric", "pass rate", "mean", "threshold", *map(extra.__getitem__, shown)], [
        [
            clip(metric.name, 60),
            str(metric.pass_rate),
            figure(metric.mean),
            "varies" if metric.threshold is None else f"{metric.threshold:g}",
            *(f"{metric.counts.get(key, 0):,}" for key in shown),
        ]
        for metric in summary.metrics
    ]


def spread_table(result: Evaluation, most: int) -> Table:
    """A row for each score that varies. A test with none has a row for its lowest."""
    spreads = [spread for spread in result.summary.spreads if spread.sd]
    if result.noun == "test":
        varying = {spread.name for spread in spreads}
        rest = sorted(result.summary.spreads, key=lambda spread: -spread.mean)
        steady = {spread.name: spread for spread in rest if spread.name not in varying}
        spreads += [steady[name] for name in sorted(steady)]
    return [result.noun, "metric", "scores", "sd", "passes", "flips", ""], [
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


def jitter_notes(result: Evaluation) -> list[str]:
    found = []
    for name, cases in result.summary.inside.items():
        threshold = result.metrics[name].threshold
        found.append(
            f"The threshold of {clip(name, 60)}{'' if threshold is None else f', {threshold:g},'} "
            f"sits inside the jitter of {count(cases, result.noun)}."
        )
    if result.flaky:
        more = ", ..." * (len(result.flaky) > _MOST_NAMED)
        found.append(f"Found flaky: {', '.join(map(clip, result.flaky[:_MOST_NAMED]))}{more}")
    if found:
        found.append(
            "Flaky: some repeats pass and some fail. "
            f"Close: none flips, but the threshold is within {NEAR:g} sd of the mean."
        )
    return found


def standings(result: Evaluation) -> list[str]:
    judges = (judge for judge in result.run.judges if "standing" in judge)
    lines = (f"Judge {clip(judge['name'], 60)}: {judge['standing']}." for judge in judges)
    return list(dict.fromkeys(lines))


def notes(result: Evaluation) -> list[str]:
    found = []
    for metric in result.summary.metrics:
        if len(metric.instruments) > 1:
            ways = " and ".join(f"{way} ({n:,})" for way, n in metric.instruments.items())
            found.append(f"{metric.name} was not scored one way throughout: {ways}.")
    for judge in result.run.judges:
        found += [f"{judge['name']}: {note}" for note in judge.get("notes", ())]
        if judge.get("alike") and result.summary.repeats > 1:
            found.append(
                f"The jitter of {judge['name']} was not really measured: a fixed seed or a "
                "proxy's cache makes its repeats alike."
            )
    return [clip(note, 400) for note in found]


def closing_lines(result: Evaluation) -> list[str]:
    run = result.run

    def total(key: str) -> Any:
        return sum(judge.get(key, 0) for judge in run.judges)

    reused = count(total("from_store"), "stored reply", "stored replies")
    cost = [f"{count(total('requests'), 'request')}, {dollars(run.cost_usd)}."]
    cost += [f"Reused {reused}."] * bool(total("from_store"))
    named = f" ({clip(run.identifier, 60)})" if run.identifier else ""
    kept = f"Stored as run {run.id}{named}. See it: calibrate history show {run.id}"
    return [" ".join(cost), *[kept] * (run.id is not None)]


def case_title(one: CaseResult, repeats: int) -> str:
    marks = [
        _WORDS.get(one.outcome, one.outcome),
        layer_of(one.case),
        "marked flaky" * one.case.flaky,
        f"repeat {one.repeat + 1}" * (repeats > 1),
    ]
    return f"{clip(one.name)} ({clip(', '.join(filter(None, marks)))})"


def once_each(results: Iterable[CaseResult]) -> Iterator[CaseResult]:
    """Each case's first result, leaving out its other repeats."""
    seen = set()
    for one in results:
        if one.name not in seen:
            seen.add(one.name)
            yield one


def _jitter(result: Evaluation) -> list[str]:
    if result.summary.repeats < 2:
        return []
    header, rows = spread_table(result, most := _MOST_SPREADS[result.noun])
    lines = table(header, rows, 2) if rows else ["No score changed between repeats."]
    lines += ["Only the least steady are listed."] * (len(rows) == most)
    return [*map(str.rstrip, lines), *jitter_notes(result)]


def _failures(result: Evaluation, show: int) -> list[str]:
    lines = []
    for at, one in enumerate(islice(once_each(result.failures()), show + 1 if show else 0)):
        if at == show:
            lines.append("...")
            break
        said = [metric_line(m) for m in one.metrics if m.outcome not in ("passed", "skipped")]
        lines += [case_title(one, result.summary.repeats), *indent(said or [clip(one.message)])]
    return lines
