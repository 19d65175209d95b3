"""A project's report: each judge with its past, and with what its gate would say."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from calibrate.calibration.gold import GoldSet
from calibrate.calibration.history import kappa_history, latest_calibrations
from calibrate.calibration.holdout import NoDevCasesError, Side
from calibrate.calibration.ranking_view import Contexts, calibrations_view
from calibrate.calibration.result import Calibration, Calibrations
from calibrate.calibration.run import NoSamplesError, current_calibrations
from calibrate.calibration.view import NO_CONTEXT, ReportContext, calibration_view
from calibrate.core.errors import InputError
from calibrate.core.verdict import Note, Verdict
from calibrate.data.names import key
from calibrate.gating import rules
from calibrate.gating.baseline import Terms, has_changed
from calibrate.gating.limits import Limits
from calibrate.gating.saved import SavedGate, with_reasons
from calibrate.metrics.criterion import criterion_of
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock
from calibrate.render.text import count, figure
from calibrate.render.view import Section, TextTable, View
from calibrate.stats.interval import Estimate


async def stored_results(
    judges: Sequence[Judge], side: Side | None = None
) -> tuple[list[Calibration], list[str]]:
    """Each judge's newest samples on today's labels, and why any judge was left out.

    A judge that has none as it now stands is shown as it last ran, under a name that says so.
    """
    results, skipped = [], []
    for judge in judges:
        try:
            results += await (current_calibrations([judge], side=side) if side else _seen(judge))
        except NoSamplesError as error:
            skipped.append(str(error))
            results += [
                replace(one, name=f"{one.name} as of run {run}", min_kappa=judge.config.min_kappa)
                for run, one in latest_calibrations(judge.project.root, judge.metric.name).items()
                if criterion_of(judge.metric) in (None, one.criterion)
            ]
    return results, skipped


async def _seen(judge: Judge) -> list[Calibration]:
    """The dev cases alone, unless the judge has already been measured on the held-out ones."""
    if judge.config.holdout is None:
        return await current_calibrations([judge])
    try:
        (dev,) = await current_calibrations([judge], side=Side.DEV)
    except NoDevCasesError:
        return await current_calibrations([judge])
    if dev.version in dev.looks:
        (both,) = await current_calibrations([judge])
        if both.heldout and len(both.heldout.located) >= both.heldout.cases * dev.repeats:
            return [both]
    return [dev]


async def project_report(judges: Sequence[Judge], side: Side | None) -> tuple[View, list[str]]:
    """The page, and why any judge was left out. One whose gate had the last word is shown by it."""
    saved = [None if side else SavedGate.of(judge) for judge in judges]
    pairs = list(zip(judges, saved, strict=True))
    gated = [gate.view(_history(judge, gate.result)) for judge, gate in pairs if gate]
    rest = [judge for judge, gate in pairs if gate is None]
    results, skipped = await stored_results(rest, side)
    contexts = project_contexts(rest)
    if not gated:
        if not results:
            raise InputError(skipped[0])
        return calibrations_view(Calibrations(results), contexts), skipped
    parts = gated + [calibration_view(result, contexts(result)) for result in results]
    if len(parts) == 1:
        return parts[0], skipped
    rows = [[part.name, part.badge, part.summary] for part in parts]
    table = TextTable(["judge", "verdict", "result"], rows, 3, parts=[one.title for one in parts])
    stopped = sum(part.tone != "pass" for part in gated)
    return View(
        title=count(len(parts), "judge"),
        tone="fail" if any(part.tone == "fail" for part in parts) else "plain",
        headline=f"{count(stopped, 'gate')} did not pass." if stopped else "Each judge's verdict.",
        sections=[Section("Each judge", table=table)],
        parts=parts,
    ), skipped


def project_contexts(judges: Sequence[Judge], *, gated: bool = False) -> Contexts:
    """What the project knows of each result's judge. One that was `gated` needs only its past."""

    def context_of(result: Calibration) -> ReportContext:
        named = [judge for judge in judges if judge.metric.name == result.name]
        if len(named) > 1:
            named = [
                j for j in named if key(j.config.criterion or "") == key(result.criterion or "")
            ]
        if (judge := next(iter(named), None)) is None:
            return NO_CONTEXT
        context = NO_CONTEXT if gated else _against_lock(judge, result)
        return replace(context, history=_history(judge, result))

    return context_of


def _history(judge: Judge, result: Calibration) -> list[tuple[datetime, Estimate]]:
    points: list[tuple[datetime, Estimate]] = []
    for point in kappa_history(judge.project.root, result.name):
        kappa = Estimate(point.kappa, point.low, point.high)
        again = points and points[-1][1] == kappa  # the same samples, read once more
        if point.criterion == result.criterion and kappa.value is not None and not again:
            points.append((datetime.fromtimestamp(point.started_at, UTC), kappa))
    return points


def _against_lock(judge: Judge, result: Calibration) -> ReportContext:
    """A report must not call reliable a judge that its gate would fail."""
    gold = GoldSet(list(result.texts.values()), result.reference, result.criterion, ())
    terms = Terms.of(judge, gold, Limits.of(judge.config), Lock.load(judge.project.lock), None)
    changed = terms.baseline is not None and has_changed(terms.baseline, judge.metric)
    change = terms.change(result, gold, changed)
    found = rules.violations(result, change, terms.limits)
    waived = terms.waiver["rules"] if terms.waiver else ()
    spared = ("floor", *waived)  # the verdict itself speaks of the floor
    failed = [one for one in found if one.verdict is Verdict.FAIL and one.rule not in spared]
    calls = len(result.verdicts) // (len(result.verdicts.order.counts()) or 1)
    due = result.cases * result.repeats
    short = f"Only {calls:,} of {due:,} calls were made. For the rest: calibrate run"
    context = ReportContext(
        failures=[one.message for one in failed],
        notes=[Note("incomplete", short)] if calls < due else [],
    )
    if change is None or (locked := terms.baseline) is None:
        return context
    moved = (
        f"Against the baseline, which scores {figure(change.was)}, "
        f"{count(len(change.worse), 'case')} got worse and {len(change.better):,} got better."
    )
    lines = [moved] if change.worse or change.better else []
    return replace(
        context,
        baseline=change.before,
        worse=change.worse,
        better=change.better,
        lines=lines,
        earlier=lambda: with_reasons(change.moved_calls, locked, result, judge.project.root),
    )
