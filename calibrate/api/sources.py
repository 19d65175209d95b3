"""A project's judges as results, for whatever reads verdicts: compare, probe, tune, report."""

from collections.abc import Sequence

from calibrate.calibration.result import Calibration
from calibrate.calibration.run import each_judge
from calibrate.core.errors import InputError
from calibrate.engine.options import RunOptions
from calibrate.engine.session import Session
from calibrate.judging.runner import Samples
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock


class NoSamplesError(InputError):
    """The judge has no stored verdicts as it now stands."""


async def calibrations(
    judges: Sequence[Judge],
    *,
    calls: bool,
    unlabelled: bool = False,
    options: RunOptions | None = None,
) -> list[Calibration]:
    """Each judge on its newest samples, from the lock or the store. `calls` completes them."""
    options = options or RunOptions()
    options.check(judge.metric for judge in judges)
    golds = [judge.gold(unlabelled=unlabelled) for judge in judges]
    lock = Lock.load(judges[0].project.lock)

    async def one(at: int) -> Calibration:
        judge, gold = judges[at], golds[at]
        name, repeats = judge.metric.name, judge.config.repeats
        async with Session(judge.project.root, judge.config.concurrency, options) as session:
            samples = Samples(session, judge.metric, gold.cases, [lock.judges.get(name)])
            # The store has the judge's reasons, which the lock leaves out.
            await samples.recall([*samples.scores, *samples.missing(repeats)])
            if calls or not judge.metric.models:
                await samples.complete(repeats)
        if not samples.scores:
            raise NoSamplesError(
                f"{name} has no stored verdicts as it now stands. Run: calibrate run"
            )
        return samples.result(gold)

    return await each_judge(judges, one, options)
