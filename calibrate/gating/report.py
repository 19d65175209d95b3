"""The HTML report, with what a project knows beyond the result itself."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from calibrate.api.sources import NoSamplesError, calibrations
from calibrate.calibration.gold import GoldSet
from calibrate.calibration.history import kappa_history, latest_calibrations
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError
from calibrate.gating import rules
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits
from calibrate.gating.result import Gates
from calibrate.gating.waivers import standing_waiver
from calibrate.judging.runner import locked_result
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock
from calibrate.render.html import save
from calibrate.report.views import view_of
from calibrate.report.views.calibration import Setting
from calibrate.stats.interval import Estimate


def write_report(result: Any, path: Path, judges: Sequence[Judge] = ()) -> None:
    """Save the page for a result, or a list of them. `judges` add their limits and their past."""
    named = {judge.metric.name: judge for judge in judges}

    def setting(one: Calibration) -> Setting:
        if (judge := named.get(one.name)) is None:
            return Setting()
        known = Setting(judge.config.min_kappa, history=_history(judge, one))
        return known if isinstance(result, Gates) else _against_lock(known, judge, one)

    save(view_of(result, setting), path)


async def stored_results(judges: Sequence[Judge]) -> tuple[list[Calibration], list[str]]:
    """Each judge's newest samples on today's labels, and why any judge was left out.

    A judge that has none as it now stands is shown as it last ran, under a name that says so.
    """
    results, skipped = [], []
    for judge in judges:
        try:
            results += await calibrations([judge], calls=False)
        except NoSamplesError as error:
            skipped.append(str(error))
            results += last_results(judge.project.root, judge.metric.name)
    if not results:
        raise InputError(skipped[0])
    return results, skipped


def last_results(root: Path, name: str | None = None) -> list[Calibration]:
    """The history's newest calibration of each judge, on the labels of that time."""
    return [
        replace(one.result, name=f"{one.result.name} as of run {one.run}")
        for one in latest_calibrations(root, name)
    ]


def _history(judge: Judge, result: Calibration) -> list[tuple[datetime, Estimate]]:
    points: list[tuple[datetime, Estimate]] = []
    for point in kappa_history(judge.project.root, result.name):
        kappa = Estimate(point.kappa, point.low, point.high)
        again = points and points[-1][1] == kappa  # the same samples, read once more
        if point.criterion == result.criterion and kappa.value is not None and not again:
            points.append((datetime.fromtimestamp(point.started_at, UTC), kappa))
    return points


def _against_lock(setting: Setting, judge: Judge, result: Calibration) -> Setting:
    """A report must not call reliable a judge that its gate would fail."""
    locked, limits = Lock.load(judge.project.lock).judges.get(result.name), Limits.of(judge.config)
    gold = GoldSet(list(result.texts.values()), result.human_labels, result.criterion, ())
    change = Change(locked_result(locked, result.name, gold), result) if locked else None
    waiver = standing_waiver(locked, judge.metric, gold, limits)
    spared = ("floor", *(waiver["rules"] if waiver else ()))  # the verdict speaks of the floor
    found = rules.violations(result, change, limits, changed=False)
    failures = [one.message for one in found if one.verdict == "fail" and one.rule not in spared]
    calls = len(result.verdicts) // (len(result.verdicts.order.counts()) or 1)
    due = result.cases * result.repeats
    short = f"Only {calls:,} of {due:,} calls were made. For the rest: calibrate run"
    return replace(setting, change=change, failures=failures, notes=[short] * (calls < due))
