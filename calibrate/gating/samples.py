"""Which of a judge's earlier samples a gate starts from."""

from calibrate.calibration.gold import GoldSet
from calibrate.calibration.run import calibration_of
from calibrate.core.errors import InputError
from calibrate.gating.baseline import BaseRevision, Terms, change_since
from calibrate.judging.measurements import Measurements
from calibrate.judging.runner import JudgeRun, JudgeRunner
from calibrate.judging.status import is_judge_of
from calibrate.metrics.identity import fingerprint
from calibrate.project.git import merged_commits
from calibrate.project.judges import Judge
from calibrate.project.lock import Locked


async def resumed(
    runner: JudgeRunner, judge: Judge, gold: GoldSet, terms: Terms, *, fresh: bool
) -> JudgeRun:
    """A run with all that the lock, the store and the two sides of a merge have for it."""
    metric, ids = judge.metric, gold.reference.ids
    run = runner.resume(metric, gold.cases, ids, fresh=fresh, baseline=terms.baseline)
    run.sampler.with_labels = gold.with_labels
    await run.recall(terms.repeats)
    if fresh or not run.measurements.missing(terms.repeats) or not (own := fingerprint(metric)):
        return run
    known = (runner.lock.entry(metric), terms.baseline)
    locked = next((one for one in known if one and is_judge_of(one, metric)), None)
    if locked and run.locked is None:
        if not _is_a_quiet_trial(run, locked, gold):
            return run
        run = JudgeRun(run.sampler, Measurements(gold.cases, ids), locked, runner.shown)
        await run.recall(terms.repeats)
    # CI must find its samples in the lock itself, which is all that the next change will have.
    if terms.against or not run.measurements.missing(terms.repeats):
        return run
    for side in _merged(judge):
        if side.fingerprint != own:
            continue
        if not len(run.measurements):
            run = runner.resume(metric, gold.cases, ids, baseline=side)
            await run.recall(terms.repeats)
        if run.locked and (run.locked.generated, run.locked.models) == (
            side.generated,
            side.models,
        ):
            run.measurements.add_locked(side)
    return run


def _is_a_quiet_trial(run: JudgeRun, locked: Locked, gold: GoldSet) -> bool:
    """Whether newer samples cover only some cases, and show nothing that the lock does not."""
    change = change_since(locked, calibration_of(run, gold, 0.0), gold, changed=False)
    answered_as = run.sampler.usage.answered_as
    alike = all(locked.models.get(asked) == names for asked, names in answered_as.items())
    return alike and len(change.shared) < len(change.before.answered) / 2 and not change.worse


def _merged(judge: Judge) -> list[Locked]:
    """The judge's entries on each side of a merge that is under way, or has just been made."""
    found = []
    for commit in merged_commits(judge.project.root):
        try:
            found.append(BaseRevision.load(commit, judge.project).lock.entry(judge.metric))
        except InputError:
            continue  # a side that cannot be read only saves no calls
    return [entry for entry in found if entry]
