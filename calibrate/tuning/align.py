"""Letting a model revise a rubric, and keeping the revision only if it wins on held-out cases."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrate.api.live import Caller, metric_behind
from calibrate.calibration.analysis import Results
from calibrate.calibration.result import Calibration
from calibrate.core.column import Ints
from calibrate.core.errors import InputError
from calibrate.core.usage import Usage
from calibrate.engine.options import RunOptions
from calibrate.engine.sampler import Sampler
from calibrate.engine.session import Session
from calibrate.engine.sync import synchronous
from calibrate.metrics.base import Metric
from calibrate.models import ModelLike
from calibrate.project.config import root_or_default
from calibrate.project.editing import diff
from calibrate.tuning.alignment import Alignment, Proposal, Split, held_out_gain, training_gain
from calibrate.tuning.proposals import Proposer, briefing, criteria_of, mistakes, revised

MOST_SHOWN = 12
MOST_PROPOSALS = 20


async def align_async(
    results: Results,
    judge: Metric,
    *,
    model: ModelLike | None = None,
    budget: int = 1000,
    proposals: int = 3,
    examples: int = 4,
    max_cost: float | None = None,
    concurrency: int | None = None,
    root: str | Path | None = None,
) -> Alignment:
    """Have `model` propose revisions of the `criteria` of the `judge` behind a result.

    It reads the disagreements on half of the groups, and may add up to `examples` of them to the
    rubric. The proposal that does best there meets the present judge on the other half, once.
    At most `budget` requests are sent. By default the judge's own model proposes.
    """
    result, metric = metric_behind(results, judge)
    criteria = criteria_of(metric)
    if not 1 <= proposals <= MOST_PROPOSALS or examples < 0:
        raise InputError(f"proposals runs from 1 to {MOST_PROPOSALS}, and examples from 0.")
    if result.doubts:
        raise InputError(f"{result.name} is no baseline to improve on. {' '.join(result.doubts)}")
    plan = Split.of(result, budget, proposals)
    proposer = Proposer(model=model or metric.models[0], examples=examples)
    if proposer.judge_model.constrained_choice:
        raise InputError(f"{proposer.judge_model.label} cannot write a rubric. Name a --proposer.")
    for needed in (*proposer.models, *metric.models):
        needed.check()
    options = RunOptions(max_calls=budget, max_cost=max_cost)
    options.check([proposer, metric])
    found = Alignment(
        name=result.name,
        criterion=result.criterion,
        training_cases=len(plan.training),
        held_out_cases=len(plan.held_out),
        budget=budget,
    )
    async with Session(root_or_default(root), concurrency, options) as session:
        search = _Search(session, result, metric)
        tried = await search.screen(plan, proposer, proposals)
        found = replace(found, proposals=[proposal for proposal, _ in tried])
        best, settings = max(tried, key=lambda one: one[0].training_gain, default=(None, {}))
        if best and best.training_gain > 0:
            tested = await search.judge(settings, plan.held_out, plan.repeats)
            gain = held_out_gain(result, tested, plan.held_out)
            found = replace(found, gain=gain)
            if gain.clear and not tested.doubts:
                change = diff("criteria", criteria, settings["criteria"])
                better = replace(metric, **settings)
                found = replace(found, settings=settings, diff=change, judge=better)
    doubts = [] if found.improved else list(dict.fromkeys(search.doubts))
    return replace(found.spent(search.usages), doubts=doubts)


align = synchronous(align_async)


class _Search:
    def __init__(self, session: Session, result: Calibration, metric: Metric) -> None:
        self.session, self.result, self.metric = session, result, metric
        self.usages: list[Usage] = []
        self.doubts: list[str] = []

    async def screen(
        self, plan: Split, proposer: Proposer, count: int
    ) -> list[tuple[Proposal, dict[str, Any]]]:
        """Each distinct proposal with its settings, tried on cases that none of them quotes."""
        ids, metric = self.result.human_labels.ids, self.metric
        wrong = mistakes(self.result, metric, {ids[case] for case in plan.training.tolist()})
        if not wrong:
            return []
        # Where there are enough, each proposal sees mistakes of its own.
        shown = [(wrong[at::count] * (len(wrong) > MOST_SHOWN) or wrong) for at in range(count)]
        shown = [some[:MOST_SHOWN] for some in shown]
        sampler = Sampler(self.session, proposer, purpose="align")
        self.usages.append(sampler.usage)
        briefs = (briefing(metric, some, str(at)) for at, some in enumerate(shown))
        replies = await sampler.draw([(sampler.subject(brief), 0) for brief in briefs])
        distinct: dict[str, tuple[str, dict[str, Any]]] = {}
        for at, some in enumerate(shown):
            if (reply := replies[str(at), 0]).error:
                self.doubts.append(f"A proposal failed ({reply.error}): {reply.reason}")
            else:
                settings = revised(metric, reply, some, proposer.examples)
                distinct.setdefault(settings["criteria"], (reply.reason, settings))
        distinct.pop(criteria_of(metric), None)
        quoted = {case for _, one in distinct.values() for case in one.get("example_cases", ())}
        cases = plan.screening[[ids[case] not in quoted for case in plan.screening.tolist()]]
        tried = []
        for reason, settings in distinct.values():
            gain = training_gain(self.result, await self.judge(settings, cases, 1), cases)
            tried.append((Proposal(reason, gain), settings))
        return tried

    async def judge(self, settings: dict[str, Any], cases: Ints, repeats: int) -> Calibration:
        result = self.result
        caller = Caller(self.session, replace(self.metric, **settings), result, "align")
        self.usages.append(caller.sampler.usage)
        texts = [result.texts[result.human_labels.ids[case]] for case in cases.tolist()]
        judged = (await caller.judge([texts], repeats))[0]
        self.doubts += judged.doubts
        return judged
