"""Letting a model revise a rubric, and keeping the revision only if it wins on held-out cases."""

from dataclasses import replace
from typing import Any

from calibrate.calibration.analysis import Results
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import metric_behind, with_verdicts
from calibrate.core.column import Ints
from calibrate.core.errors import InputError
from calibrate.core.inputs import FilePath
from calibrate.core.usage import Usage, total
from calibrate.engine.options import RunOptions
from calibrate.engine.sync import synchronous
from calibrate.judging.runner import JudgeRunner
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
    root: FilePath | None = None,
) -> Alignment:
    """Have a model revise a judge's `criteria`, and keep a revision that wins on held-out cases.

    The model reads the disagreements on half of the groups. The proposal that does best there
    meets the present judge on the other half, once.

    Args:
        results: What `calibrate_judge` or `agree` returned for this judge, with the cases' text.
        judge: The judge to revise. It must have `criteria`.
        model: The model that writes the revisions. By default, the judge's own.
        budget: The most requests to send, retries included.
        proposals: How many revisions to try.
        examples: The most labelled cases that a revision may quote as examples.
        max_cost: Stop at this many US dollars.
        concurrency: How many calls to make at once. By default it adapts to the provider.
        root: The folder of the store and the lock. By default that of calibrate.toml, or here.

    Example:
        >>> found = align(result, judge, budget=600)  # doctest: +SKIP
        >>> judge = found.judge if found.improved else judge  # doctest: +SKIP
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
    async with JudgeRunner(root_or_default(root), options, concurrency) as runner:
        search = _Search(runner, result, metric)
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
    spent = total(search.usages)
    return replace(found, requests=spent.requests, cost_usd=spent.cost_usd, doubts=doubts)


align = synchronous(align_async)


class _Search:
    def __init__(self, runner: JudgeRunner, result: Calibration, metric: Metric) -> None:
        self.runner, self.result, self.metric = runner, result, metric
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
        shown = [wrong[at::count] if len(wrong) > MOST_SHOWN else wrong for at in range(count)]
        shown = [(some or wrong)[:MOST_SHOWN] for some in shown]
        briefs = [briefing(metric, some, str(at)) for at, some in enumerate(shown)]
        replies, usage = await self.runner.ask_once(proposer, briefs, "align")
        self.usages.append(usage)
        distinct: dict[str, tuple[str, dict[str, Any]]] = {}
        for some, reply in zip(shown, replies, strict=True):
            if reply.error:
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
        texts = [result.texts[result.human_labels.ids[case]] for case in cases.tolist()]
        run = self.runner.start(replace(self.metric, **settings), texts, purpose="align")
        self.usages.append(run.usage)
        await run.complete(repeats)
        judged = with_verdicts(result, run)
        self.doubts += judged.doubts
        return judged
