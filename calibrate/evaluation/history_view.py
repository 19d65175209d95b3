"""The history, as terminal text."""

import time
from collections.abc import Sequence
from itertools import chain, islice, pairwise
from typing import Any

from calibrate.evaluation.diff import RunDiff, Shift
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.view import case_title, describe, outcomes
from calibrate.render.text import clip, count, dollars, figure, indent, table
from calibrate.report.failures import metric_line, span_tree
from calibrate.stats.interval import Estimate
from calibrate.store.runs import Run


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def describe_runs(runs: Sequence[Run]) -> str:
    if not runs:
        return "No runs yet. calibrate eval, test, run and gate each add one."
    rows = [
        [
            str(run.id),
            when(run.started_at),
            run.kind,
            clip(run.identifier or "-", 24),
            (run.git_commit or "-")[:8],
            _outcome(run),
            dollars(run.cost_usd).removeprefix("cost "),
        ]
        for run in runs
    ]
    return "\n".join(
        table(["run", "when", "kind", "identifier", "commit", "result", "cost"], rows, 6)
    )


def describe_header(run: Run) -> str:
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
    title = f"Run {run.id}, {run.kind}, {when(run.started_at)}: {_outcome(run)}"
    return "\n".join([title, *indent(lines)])


def describe_run(result: Evaluation, name: str | None, most: int) -> str:
    """A run's figures, and its first cases whose names hold `name`, with their trees of spans."""
    blocks = [describe_header(result.run), describe(result, 0)]
    rest = (one for one in result.cases if one.outcome in ("passed", "skipped"))
    picked = (one for one in chain(result.failures(), rest) if (name or "") in one.name)
    for one in islice(picked, most):
        fields = one.case.content(("input", "actual_output", "expected_output"))
        lines = [f"{name}: {clip(text)}" for name, text in fields.items()]
        lines += [*map(metric_line, one.metrics), *[clip(one.message)] * bool(one.message)]
        title = case_title(one, result.summary.repeats)
        blocks.append("\n".join([title, *indent([*lines, *span_tree(one.spans)])]))
    if most and next(picked, None):
        blocks.append("There are more. Pick some with --case, or raise --show.")
    elif most and name and len(blocks) == 2:
        blocks.append(f"No {result.noun}'s name holds {name!r}.")
    return "\n\n".join(blocks)


def describe_kappas(points: Sequence[Any]) -> str:
    """A table for each judge, which marks where the judge or its labelled cases changed."""
    blocks = []
    for judge, criterion in dict.fromkeys((point.judge, point.criterion) for point in points):
        own = [point for point in points if (point.judge, point.criterion) == (judge, criterion)]
        rows = [
            [
                str(now.run),
                when(now.started_at),
                now.kind + f" {now.verdict}" * bool(now.verdict),
                str(Estimate(now.kappa, now.low, now.high)),
                " and ".join(
                    ["judge"] * (now.fingerprint != was.fingerprint)
                    + ["cut"] * (now.cut != was.cut)
                    + ["cases or labels"] * (now.dataset_version != was.dataset_version)
                ),
            ]
            for was, now in pairwise([own[0], *own])
        ]
        title = clip(judge + f" ({criterion})" * bool(criterion))
        lines = table(["run", "when", "kind", "kappa", "changed"], rows, 5)
        blocks.append("\n".join([title, *indent(map(str.rstrip, lines))]))
    return "\n\n".join(blocks) or "No calibration is stored. Make one with: calibrate run"


def describe_change(change: RunDiff) -> str:
    runs, overall = f"run {change.before.id} to run {change.after.id}", change.overall
    lines = [f"Not comparable: {clip(warning, 400)}" for warning in change.warnings]
    if overall is None:
        return "\n".join([f"NOT COMPARABLE  {runs}: they share no case", *indent(lines)])
    word = _direction(overall) if change.comparable else "not comparable"
    lines.append(
        f"The change {'exceeds' if overall.exceeds_noise else 'is within'} what noise explains "
        f"(p = {overall.p_value:.2g})."
    )
    if change.newly_failing and not overall.exceeds_noise:
        lines.append("More repeats would tell a case that broke from one that is flaky.")
    for title, names in (("fail", change.newly_failing), ("pass", change.newly_passing)):
        lines += [f"Newly {title} ({len(names):,}): {_names(names)}"] * bool(names)
    rows = [
        [
            clip(shift.name, 60),
            f"{shift.before:.2f} -> {shift.after:.2f}",
            f"{figure(shift.mean_before)} -> {figure(shift.mean_after)}",
            f"{shift.p_value:.2g}",
            _direction(shift),
        ]
        for shift in change.metrics
    ]
    lines += ["", *table(["metric", "pass rate", "mean", "p", "change"], rows)] if rows else []
    title = (
        f"{word.upper()}  {runs}: pass rate {overall.before:.2f} -> {overall.after:.2f} "
        f"on {count(overall.cases, 'shared case')}"
    )
    return "\n".join([title, *indent(lines)])


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(clip, names[:20])) + ", ..." * (len(names) > 20)


def _direction(shift: Shift) -> str:
    if not shift.exceeds_noise:
        return "same" if abs(shift.after - shift.before) < 1e-12 else "within noise"
    return "worse" if shift.after < shift.before else "better"


def _outcome(run: Run) -> str:
    if "kappa" in run.summary:
        verdict = f", {run.summary['verdict']}" if run.summary["verdict"] else ""
        return f"{clip(run.judges[0]['name'], 40)} kappa {Estimate(*run.summary['kappa'])}{verdict}"
    said = [outcomes(run.summary["counts"])] if run.summary else []
    return ", ".join(said + ["unfinished"] * (run.seconds is None))
