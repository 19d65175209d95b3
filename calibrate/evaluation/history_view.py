"""The views of the history: its runs, one run, kappa over time, and two runs' difference."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from enum import StrEnum
from itertools import islice, pairwise

from calibrate.evaluation.history import RunDiff, Shift
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.view import case_title, evaluation_view, outcomes, worst_first
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import clip, count, dollars, figure, first_few
from calibrate.render.view import Json, Section, TextTable, View, view_of
from calibrate.sampling.result import OPINION
from calibrate.stats.interval import Estimate
from calibrate.store.calibrations import KappaPoint
from calibrate.store.runs import Run
from calibrate.tracing.spans import METRIC, Span
from calibrate.tracing.values import as_text


class Direction(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    SAME = "same"
    WITHIN_NOISE = "within noise"
    NOT_COMPARABLE = "not comparable"


def runs_view(runs: Sequence[Run]) -> View:
    rows = [
        [
            str(run.id),
            _when(run.started_at),
            run.kind,
            clip(run.identifier or "-", 24),
            (run.git_commit or "-")[:8],
            _outcome(run),
            "unknown" if run.cost_usd is None else dollars(run.cost_usd),
        ]
        for run in runs
    ]
    table = TextTable(["run", "when", "kind", "identifier", "commit", "result", "cost"], rows, 6)
    return View(
        lines=[] if runs else ["No runs yet. calibrate eval, test, run and gate each add one."],
        sections=[Section("Runs", table=table)] if runs else [],
        data=lambda: {"runs": [run.header() | {"summary": run.summary} for run in runs]},
    )


def header_view(run: Run) -> View:
    """What a run was of: enough to tell whether another can be set beside it."""
    lines = [
        f"identifier  {clip(run.identifier or '-')}",
        f"commit      {run.git_commit or '-'}",
        f"dataset     {clip(run.dataset or 'cases')}, version {run.dataset_version or 'unknown'}",
        *dict.fromkeys(
            f"metric      {clip(judge['name'], 60)}, fingerprint {judge['fingerprint'] or 'none'}"
            for judge in run.judges[:20]
        ),
    ]
    return View(
        name=f"Run {run.id}, {run.kind}, {_when(run.started_at)}: {_outcome(run)}",
        lines=lines,
        data=lambda: {"run": run.header(), **run.summary},
    )


def stored_run_view(result: Evaluation, name: str | None) -> View:
    """A run's figures, and its first cases whose names hold `name`, with their trees of spans."""

    def cases(most: int) -> Iterator[Section]:
        picked = (one for one in worst_first(result) if (name or "") in one.name)
        shown = list(islice(picked, most))
        for one in shown:
            fields = one.case.content(("input", "actual_output", "expected_output"))
            lines = [f"{field}: {clip(text)}" for field, text in fields.items()]
            lines += filter(None, [*(m.describe() for m in one.metrics), clip(one.message)])
            title = case_title(one, result.summary.repeats)
            yield Section(title, [*lines, *_span_tree(one.spans)], headed=True)
        if most and next(picked, None):
            yield Section("More", ["There are more. Pick some with --case, or raise --show."])
        elif most and name and not shown:
            yield Section("None", [f"No {result.noun}'s name holds {name!r}."])

    figures = replace(evaluation_view(result), examples=lambda most: ())
    return View(parts=[header_view(result.run), figures], examples=cases)


def kappas_view(points: Sequence[KappaPoint]) -> View:
    """A table for each judge, which marks where the judge or its labelled cases changed."""
    sections = []
    for judge, criterion in dict.fromkeys((point.judge, point.criterion) for point in points):
        own = [point for point in points if (point.judge, point.criterion) == (judge, criterion)]
        rows = [
            [
                str(now.run),
                _when(now.started_at),
                f"{now.kind} {now.verdict or ''}".strip(),
                str(Estimate(now.kappa, now.low, now.high)),
                _changed(was, now),
            ]
            for was, now in pairwise([own[0], *own])
        ]
        title = clip(f"{judge} ({criterion})" if criterion else judge)
        table = TextTable(["run", "when", "kind", "kappa", "changed"], rows, 5)
        sections.append(Section(title, table=table, headed=True))
    return View(
        lines=[] if points else ["No calibration is stored. Make one with: calibrate run"],
        sections=sections,
        data=lambda: {"points": [point._asdict() for point in points]},
    )


@view_of.register
def diff_view(diff: RunDiff) -> View:
    runs, overall = f"run {diff.before.id} to run {diff.after.id}", diff.overall
    lines = [f"Not comparable: {clip(warning, 400)}" for warning in diff.warnings]
    view = View(
        title="Two runs",
        summary=f"{runs}: they share no case",
        verdict=Direction.NOT_COMPARABLE,
        lines=lines,
        data=lambda: _diff_data(diff),
    )
    if overall is None:
        return view
    lines.append(
        f"The change {'exceeds' if overall.exceeds_noise else 'is within'} what noise explains "
        f"(p = {overall.p_value:.2g})."
    )
    if diff.newly_failing and not overall.exceeds_noise:
        lines.append("More repeats would tell a case that broke from one that is flaky.")
    for title, names in (("fail", diff.newly_failing), ("pass", diff.newly_passing)):
        if names:
            lines.append(f"Newly {title} ({len(names):,}): {first_few(names, 20)}")
    rates = f"pass rate {overall.before:.2f} -> {overall.after:.2f}"
    rates += f" on {count(overall.cases, 'shared case')}"
    view = replace(view, sections=[_shifts(overall, diff.metrics)])
    if diff.corrected is None:
        command = f"calibrate sample --runs {diff.before.id} {diff.after.id} --size 100"
        return replace(
            view,
            summary=f"{runs}: {rates}, in {OPINION}",
            verdict=_direction(overall) if diff.comparable else Direction.NOT_COMPARABLE,
            next_steps=[f"To find the difference that people would, label a sample: {command}"],
        )
    people, (change,) = view_of(diff.corrected), diff.corrected.differences
    verdict = Direction.BETTER if (change.value or 0) > 0 else Direction.WORSE
    verdict = verdict if change.settled else Direction.WITHIN_NOISE
    sure = change.corrected and not diff.corrected.doubts
    return replace(
        view,
        summary=f"{people.summary}, corrected by labels on {clip(diff.corrected.name, 40)}",
        verdict=verdict if sure else Direction.NOT_COMPARABLE,
        lines=[*people.lines, f"In {OPINION}: {rates}.", *lines],
        sections=[*people.sections, *view.sections],
        notes=people.notes,
    )


def _shifts(overall: Shift, metrics: Sequence[Shift]) -> Section:
    rows = [
        [
            clip(shift.name, 60),
            f"{shift.before:.2f} -> {shift.after:.2f}",
            f"{figure(shift.mean_before)} -> {figure(shift.mean_after)}",
            f"{shift.p_value:.2g}",
            _direction(shift),
        ]
        for shift in metrics
    ]
    bars = [
        Bar(f"{shift.name or 'all'} {when}", Estimate(rate), muted=when == "before")
        for shift in (overall, *metrics)
        for when, rate in (("before", shift.before), ("after", shift.after))
    ]
    return Section(
        "Pass rates",
        caption="On the cases that both runs have.",
        chart=charts.intervals("pass_rate", bars, None, "pass rate", ".0%"),
        table=TextTable(["metric", "pass rate", "mean", "p", "change"], rows) if rows else None,
    )


def _diff_data(diff: RunDiff) -> Json:
    def entry(shift: Shift) -> Json:
        return {**asdict(shift), "exceeds_noise": shift.exceeds_noise}

    corrected = diff.corrected.to_dict() if diff.corrected else {}
    return {
        "before": diff.before.id,
        "after": diff.after.id,
        "overall": diff.overall and entry(diff.overall),
        "metrics": list(map(entry, diff.metrics)),
        "newly_failing": diff.newly_failing,
        "newly_passing": diff.newly_passing,
        "warnings": diff.warnings,
        "comparable": diff.comparable,
        "corrected": diff.corrected is not None,
        "rates": corrected.get("rates", {}),
        "differences": corrected.get("differences", []),
        "doubts": corrected.get("doubts", []),
    }


def _span_tree(spans: Sequence[Span]) -> list[str]:
    """What was called, under the trace's root, with what came of each call."""
    lines = [f"trace {spans[0].trace_id}"] if spans else []
    for depth, span in spans[0].walk() if spans else ():
        if span.error is not None:
            said = f"raised {span.error}"
        elif span.type == METRIC:
            said = " ".join(str(value) for value in span.attributes.values() if value is not None)
        else:
            said = f"-> {as_text(span.output)}"
        took = f"{(span.seconds or 0.0) * 1000:,.0f} ms"
        if depth:
            lines.append("  " * depth + clip(f"{span.name} [{span.type}] {took}  {said}", 110))
    return lines


def _direction(shift: Shift) -> Direction:
    if not shift.exceeds_noise:
        return Direction.SAME if abs(shift.after - shift.before) < 1e-12 else Direction.WITHIN_NOISE
    return Direction.WORSE if shift.after < shift.before else Direction.BETTER


def _changed(was: KappaPoint, now: KappaPoint) -> str:
    differs = {
        "judge": now.fingerprint != was.fingerprint,
        "cut": now.cut != was.cut,
        "cases or labels": now.dataset_version != was.dataset_version,
    }
    return " and ".join(filter(differs.get, differs))


def _outcome(run: Run) -> str:
    if not run.is_evaluation:
        verdict = f", {run.summary['verdict']}" if run.summary["verdict"] else ""
        return f"{clip(run.judges[0]['name'], 40)} kappa {Estimate(*run.summary['kappa'])}{verdict}"
    said = outcomes(run.summary["counts"]) if run.summary else ""
    return ", ".join(filter(None, [said, "unfinished" if run.seconds is None else ""]))


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
