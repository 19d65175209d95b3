"""`sample --swap` for a judge of calibrate.toml: it and its baseline judge the unlabelled cases."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nsmallest

from calibrate.calibration.gold import GoldSet, gold_of, require_fields
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.core.verdict import error_doubts
from calibrate.data.cases import read_cases
from calibrate.engine.options import RunOptions
from calibrate.gating.baseline import BaseRevision
from calibrate.gating.earlier_judge import accepted_judge
from calibrate.judging.runner import JudgeRunner
from calibrate.judging.status import version_of
from calibrate.metrics.base import Metric
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock
from calibrate.sampling.swap import Side, SwapQueue, swap_queue

POOL = 2000
POOL_A_LABEL = 20
"""The pool is at most `POOL` cases, or for a large queue this many for each label."""


async def settle_swap(
    judge: Judge, ref: str | None, size: int, seed: int, options: RunOptions
) -> SwapQueue:
    """Each of the two judges is called once on each case of the pool."""
    project, metric, gold = judge.project, judge.metric, gold_of(judge)
    lock = Lock.load(project.lock)
    held = lock if ref is None else BaseRevision.load(ref, project).lock
    if (locked := held.entry(metric)) is None:
        raise InputError(f"{metric.name} has no baseline to compare with. Run: calibrate accept")
    old, new = version_of(locked), version_of(metric)
    if old is None or new is None:
        raise InputError(
            f"labels for a swap are tied to both judges, so {metric.name} needs a `version`, now "
            "and when it was accepted. Or record both judges' verdicts, and give --verdicts."
        )
    if old == new:
        raise InputError(
            f"{metric.name} is the accepted judge, so there is no swap to settle. Change it, or "
            "give --model; or if it was accepted on this branch, give --against REF."
        )
    cases = _pool(judge, gold, max(POOL, POOL_A_LABEL * size))
    root, doubts = project.root.resolve(), list[str]()

    async def side(one: Metric, name: str, under: Lock) -> Side:
        async with JudgeRunner(root, options, judge.config.concurrency, lock=under) as runner:
            run = runner.resume(one, cases)
            await run.complete(1)
        if run.usage.unmeasured:
            raise InputError(f"{run.usage.doubts[0]} No queue was written.")
        verdicts = run.ratings(gold.reference.scale, gold.criterion)
        failed = error_doubts(int((~verdicts.valid).sum()), len(verdicts), f"calls of {name}")
        doubts.extend([*run.usage.doubts, *failed])
        # Which files a judge reads is known only now that it has run.
        return Side(name, version_of(one) or "", verdicts)

    for model in metric.models:  # a missing key for either judge must cost no call
        model.check()
    with accepted_judge(judge, locked, ref) as accepted:
        require_fields(accepted, cases, str(judge.cases_file))
        before = replace(await side(accepted, "the accepted judge", held), identity=old)
    after = await side(metric, metric.name, lock)
    queue = swap_queue(before, after, gold.reference, size, seed, gold.criterion, doubts)
    return replace(queue, min_kappa=judge.config.min_kappa)


def _pool(judge: Judge, gold: GoldSet, most: int) -> Sequence[Case]:
    """A fixed random part of the cases outside the gold set, so that a second queue reuses it."""
    found = read_cases(judge.cases_file, judge.config.columns, judge.config.encoding)
    known = {*gold.reference.ids, *judge.metric.example_cases}
    cases = nsmallest(most, (c for c in found.cases if c.id not in known), lambda c: digest(c.id))
    if not cases:
        raise InputError(
            f"every case of {found.source} has a label. A swap is settled on unlabelled cases: "
            "add several hundred to that file, such as recent traffic."
        )
    require_fields(judge.metric, cases, found.source)
    return cases
