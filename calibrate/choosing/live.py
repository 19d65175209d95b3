"""Comparing the judges of calibrate.toml: calls stop for each one that falls clearly behind."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import numpy as np

from calibrate.calibration.analysis import on_same_labels, sharing_labels
from calibrate.calibration.gold import GoldSet, gold_of
from calibrate.calibration.looks import with_looks
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import calibration_of, current_calibrations, forecast_judges
from calibrate.choosing.compare import require_rivals, without_quoted
from calibrate.choosing.contenders import Contender
from calibrate.choosing.result import Comparison, Comparisons, Entry, across_criteria
from calibrate.core.column import Floats, Ints
from calibrate.core.identity import digest
from calibrate.engine.options import RunOptions
from calibrate.gating.baseline import change_since, has_changed
from calibrate.judging.dry_run import forecast_view
from calibrate.judging.runner import JudgeRun, JudgeRunner, sharing_calls, together
from calibrate.judging.status import lock_under
from calibrate.metrics.criterion import OnCriterion
from calibrate.metrics.identity import fingerprint
from calibrate.project.judges import Judge
from calibrate.render.progress import progress
from calibrate.render.view import View
from calibrate.stats.cuts import KappaScorer
from calibrate.stats.kappa import varies
from calibrate.stats.race import Race, rounds


@dataclass(eq=False)
class _Lane:
    """One contender, and what it has been asked so far."""

    contender: Contender
    gold: GoldSet
    run: JudgeRun
    dropped_after: set[str] | None = None

    @property
    def repeats(self) -> int:
        return self.contender.judge.config.repeats

    @property
    def unfinished(self) -> bool:
        return self.dropped_after is None and self.run.measurements.missing(self.repeats) > 0

    def result(self) -> Calibration:
        return calibration_of(self.run, self.gold, self.contender.limits.min_kappa)


async def compare_judges(
    contenders: Sequence[Contender], options: RunOptions, *, full: bool
) -> Comparisons:
    """Measure what is missing, and compare. Unless `full`, the candidates race."""
    judges = [one.judge for one in contenders]
    golds = list(map(gold_of, judges))
    for judge in judges:
        judge.metric.check()
    # A round of batches takes hours, and the loser on one criterion may win on another.
    several = any(isinstance(judge.metric, OnCriterion) for judge in judges)
    require_rivals([list({one.name: None for one in contenders})])
    if several or options.batch:
        results = await current_calibrations(judges, options)
        return _comparisons(contenders, golds, results, [None] * len(results))
    options = replace(options, latest=math.inf)  # stored samples serve, however old
    options.check(judge.metric for judge in judges)
    async with AsyncExitStack() as stack:
        lanes = []
        for contender, judge, gold in zip(contenders, judges, golds, strict=True):
            runner = JudgeRunner(judge.project.root, options, judge.config.concurrency)
            await stack.enter_async_context(runner)
            run = runner.resume(judge.metric, gold.cases, gold.reference.ids)
            run.sampler.with_labels = gold.with_labels
            await run.recall(judge.config.repeats, reasons=True)
            lanes.append(_Lane(contender, gold, run))
        so_far = without_quoted([lane.result() for lane in lanes])
        groups = [
            (some[0], [lanes[so_far.index(r)] for r in some]) for some in sharing_labels(so_far)
        ]
        require_rivals([[lane.contender.name for lane in some] for _, some in groups])
        for model in (m for lane in lanes if lane.unfinished for m in lane.run.metric.models):
            model.check()
        for like, some in () if full else groups:
            await _race(like, some)
        for lane in lanes:
            await lane.run.complete(lane.repeats if lane.dropped_after is None else 0)
        results = [lane.result() for lane in lanes]
    return _comparisons(contenders, golds, results, [lane.dropped_after for lane in lanes])


async def forecast_comparison(
    contenders: Sequence[Contender], options: RunOptions, full: bool
) -> View:
    """What running every contender to the end would send and cost."""
    judges = [contenders[first].judge for first, *_ in sharing_calls([c.judge for c in contenders])]
    names = {id(one.judge): one.name for one in contenders}
    every = [one.judge for one in contenders]
    forecasts = await forecast_judges(every, list(map(_unlocked_gold, every)), options, fresh=False)
    pairs = zip(judges, forecasts, strict=True)
    view = forecast_view([replace(forecast, name=names[id(judge)]) for judge, forecast in pairs])
    racing = [] if full else ["That is the most: a judge that falls clearly behind is stopped."]
    return replace(view, remarks=[*racing, *view.remarks])


def _unlocked_gold(judge: Judge) -> GoldSet:
    """Its gold set, less the cases on which the lock already has all its verdicts."""
    gold, locked = gold_of(judge), lock_under(judge.project.root).entry(judge.metric)
    if locked is None or not locked.fingerprint or locked.fingerprint != fingerprint(judge.metric):
        return gold
    held = (len(locked.scores(case.id, case.hash(locked.reads))) for case in gold.cases)
    lacking = [case for case, n in zip(gold.cases, held, strict=True) if n < judge.config.repeats]
    return replace(gold, cases=lacking)


async def _race(like: Calibration, lanes: Sequence[_Lane]) -> None:
    """One call a case, in one order for all. `like` is a result on the labels that they share."""
    people, distance = like.reference, like.distance
    if not varies(people.shares, distance):
        return
    scorer = KappaScorer(people.shares.expect(distance.left), distance, people.design)
    race = Race(
        scorer,
        margin=max(lane.contender.limits.max_drop for lane in lanes),
        repeats=max(lane.repeats for lane in lanes),
        present=next((at for at, lane in enumerate(lanes) if lane.contender.present), None),
        excluded=[at for at, lane in enumerate(lanes) if lane.contender.excluded],
    )
    order, worst = np.argsort([digest(["race", case]) for case in people.ids]), scorer.worst()

    def verdicts(lane: _Lane, seen: Ints) -> Floats:
        """A case that it left unanswered counts as wrong."""
        calls = on_same_labels(replace(lane.result(), texts={}), like)[0].calls.take(seen)
        return np.where(calls.counts[:, None], calls.expect(distance.right), worst[seen])

    first, done = lanes[0].run, 0
    with progress("Racing", len(order) * len(lanes), first.sampler.usage, True) as advance:
        for end in rounds(len(order)):
            running = {at: lane for at, lane in enumerate(lanes) if lane.dropped_after is None}
            if len(running) < 2 or not any(lane.unfinished for lane in running.values()):
                return
            ids = [people.ids[case] for case in order[:end].tolist()]
            await together(
                run.measure([(run.measurements.by_id.position(c), 0) for c in ids[done:]], advance)
                for run in (lane.run for lane in running.values())
            )
            if any(lane.run.usage.unmeasured for lane in running.values()):
                return  # the budget, and no judge, left those cases unanswered
            seen, done = order[:end], end
            said = {at: verdicts(lane, seen) for at, lane in running.items()}
            costs = {at: lane.contender.cost(lane.run.unit_cost) for at, lane in running.items()}
            for at in race.losers(seen, said, costs):
                if running[at].unfinished:
                    running[at].dropped_after = set(ids)


def _comparisons(
    contenders: Sequence[Contender],
    golds: Sequence[GoldSet],
    results: Sequence[Calibration],
    dropped_after: Sequence[set[str] | None],
) -> Comparisons:
    # Twice, so that each count includes the looks of all the others.
    for _ in range(2):
        pairs = zip(contenders, results, strict=True)
        results = [
            with_looks(result, one.judge.metric, one.judge.project.root) for one, result in pairs
        ]
    results = without_quoted(results)

    def entry(at: int) -> Entry:
        one, result, seen = contenders[at], results[at], dropped_after[at]
        cost = result.unit_cost
        result = result if seen is None else result.subset(seen.__contains__)
        result = replace(result, name=one.name, min_kappa=one.limits.min_kappa)
        return Entry(result, one.limits, one.cost(cost), cost.seconds, seen is not None)

    found = []
    for group in sharing_labels(results):
        some = {at: contenders[at] for at in map(results.index, group)}
        entries, excluded = list(map(entry, some)), [o.name for o in some.values() if o.excluded]
        present = None
        for at in [at for at, one in some.items() if one.present][:1]:
            present = contenders[at].name
            if accepted := _as_accepted(contenders[at], golds[at], results[at]):
                entries, present = [*entries, accepted], accepted.name
                excluded.append(present)
        commands = {one.name: one.swap_command for one in some.values()}
        found.append(Comparison(entries, present, excluded, commands))
    return across_criteria(found)


def _as_accepted(present: Contender, gold: GoldSet, result: Calibration) -> Entry | None:
    """The judge in use has been edited since the lock, and the gate holds others to the lock."""
    judge = present.judge
    locked = lock_under(judge.project.root).entry(judge.metric)
    if locked is None or not present.by_default or not has_changed(locked, judge.metric):
        return None
    before = on_same_labels(change_since(locked, result, gold, changed=True).before, result)[0]
    named = replace(before, name=f"{judge.metric.name} (as accepted)", min_kappa=result.min_kappa)
    return Entry(named, present.limits, None, None)
