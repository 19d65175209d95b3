"""Letting a model revise a judge's prompt over several rounds, and testing the best one once."""

from dataclasses import dataclass, replace

import numpy as np

from calibrate.calibration.analysis import Results, group_names
from calibrate.calibration.holdout import Side, in_test
from calibrate.calibration.looks import with_looks
from calibrate.calibration.quotes import quoted_cases
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import metric_behind, with_verdicts
from calibrate.core.case import Case
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.core.inputs import FilePath
from calibrate.core.usage import Usage, total
from calibrate.engine.options import RunOptions
from calibrate.engine.sync import synchronous
from calibrate.judging.runner import JudgeRunner
from calibrate.judging.status import version_of
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import whole_of
from calibrate.models import ModelLike
from calibrate.project.config import root_or_default
from calibrate.project.editing import diff
from calibrate.stats.cuts import Gain, KappaScorer
from calibrate.stats.kappa import kappa_of_sums, varies
from calibrate.tuning.result import Alignment, Proposal
from calibrate.tuning.revising import Proposer, Wording, mistakes

LEAST_HELD_OUT = 20
LEAST_TRAINING = 10
MOST_REPEATS = 3
SPARE = 0.05
"""Of the budget, for retries."""

MOST_SHOWN = 12
MOST_PROPOSALS = 20
PLANNED_ROUNDS = 3
"""Proposals are tried on few enough cases that the budget covers so many rounds."""
PATIENCE = 2
"""Rounds in a row with no gain, after which the search ends."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Which labelled cases serve for what, within a budget."""

    training: Ints
    screening: Ints
    """The training cases on which each proposal is tried once."""
    held_out: Ints
    repeats: int
    rounds: int

    @classmethod
    def of(cls, result: Calibration, budget: int, proposals: int, rounds: int) -> "Plan":
        """The test is paid for first, and the rounds have what is left."""
        training, held_out = _halves(result)
        each = len(result.verdicts.order.counts())
        measurements = int(budget * (1 - SPARE) / each)
        # A `holdout` keeps the present judge from the test cases, so it too may need calls there.
        judges = 2 if result.usage and result.reference.split.test else 1
        least = judges * LEAST_HELD_OUT + (LEAST_TRAINING + 1) * proposals
        if measurements < least:
            raise InputError(
                f"a budget of {budget:,} calls is too small to try {proposals} proposals and test "
                f"one. Give at least {int(least * each / (1 - SPARE)) + 1}."
            )
        share = min(measurements // 2, measurements - (LEAST_TRAINING + 1) * proposals) // judges
        held_out = held_out[: max(share, LEAST_HELD_OUT)]
        if not varies(result.reference.shares.take(held_out), result.distance):
            raise InputError("people gave all the held-out cases one label. Label some others.")
        repeats = max(1, min(MOST_REPEATS, result.repeats, share // len(held_out)))
        tries = (measurements - judges * repeats * len(held_out)) // proposals
        screened = min(len(training), max(LEAST_TRAINING, tries // min(rounds, PLANNED_ROUNDS) - 1))
        rounds = min(rounds, tries // (screened + 1))
        return cls(training, training[:screened], held_out, repeats, rounds)


def _halves(result: Calibration) -> tuple[Ints, Ints]:
    """The judge's dev and test cases; or with no `holdout`, those that one of 0.5 would give."""
    names, ids, split = group_names(result), result.reference.ids, result.reference.split
    if split.test and split.side in (Side.DEV, Side.TEST):
        raise InputError(
            "align learns from the dev cases and tests on the others, so it needs both: "
            'use the split "all".'
        )
    apart = [
        c in split.test if split.test else in_test(n, None, 0.5)
        for c, n in zip(ids, names, strict=True)
    ]
    usable = (result.calls.counts > 0) | (np.array(apart) & bool(result.usage and split.test))
    known = [case for case in np.flatnonzero(usable).tolist() if ids[case] in result.texts]
    cases = np.array(sorted(known, key=lambda case: digest(["order", ids[case]])), np.intp)
    training, held_out = cases[~np.array(apart)[cases]], cases[np.array(apart)[cases]]
    if len(training) < LEAST_TRAINING or len(held_out) < LEAST_HELD_OUT:
        raise InputError(
            f"align needs {LEAST_TRAINING} labelled cases to learn from and {LEAST_HELD_OUT} "
            f"to hold out; {result.name}'s groups split into {len(training)} and "
            f"{len(held_out)}. Label more."
        )
    return training, held_out


def held_out_gain(old: Calibration, new: Calibration, cases: Ints) -> Gain:
    scorer, before, after = _sides(old, new, cases)
    return scorer.gain(before, after)


def training_gain(old: Calibration, new: Calibration, cases: Ints) -> float:
    scorer, *sides = _sides(old, new, cases)
    weight = scorer.design.weights(len(cases))
    with np.errstate(invalid="ignore", divide="ignore"):  # so few cases may be of one class
        before, after = (np.nan_to_num(kappa_of_sums(weight @ scorer.rows(s))) for s in sides)
    return float(after - before)


def _sides(old: Calibration, new: Calibration, cases: Ints) -> tuple[KappaScorer, Floats, Floats]:
    """A case that the revision leaves unanswered counts against it."""
    reference, distance = old.reference, old.distance
    left = reference.shares.take(cases).expect(distance.left)
    scorer = KappaScorer(left, distance, reference.design.take(cases))
    before, after = (one.calls.take(cases) for one in (old, new))
    filled = np.where(after.counts[:, None], after.expect(distance.right), scorer.worst())
    return scorer, before.expect(distance.right), filled


async def align_async(
    results: Results,
    judge: Metric,
    *,
    model: ModelLike | None = None,
    budget: int = 1000,
    proposals: int = 3,
    rounds: int = 5,
    examples: int = 4,
    max_cost: float | None = None,
    concurrency: int | None = None,
    root: FilePath | None = None,
) -> Alignment:
    """Have a model revise a judge's prompt, and keep a revision that wins on held-out cases.

    Each round, the model reads the dev cases that the best revision so far gets wrong, with the
    annotators' notes. The last one standing meets the present judge on the test cases, once.

    Args:
        results: What `calibrate_judge` or `agree` returned for this judge, with the cases' text.
        judge: The judge to revise. It must have `criteria`, or be a `Prompt`.
        model: The model that writes the revisions. By default, the judge's own.
        budget: The most requests to send, retries included.
        proposals: How many revisions to try in a round.
        rounds: The most rounds. The budget may allow fewer.
        examples: The most labelled cases that a revision may quote as examples.
        max_cost: Stop at this many US dollars.
        concurrency: How many calls to make at once. By default it adapts to the provider.
        root: The folder of the store and the lock. By default that of calibrate.toml, or here.

    Example:
        >>> found = align(result, judge, budget=600)  # doctest: +SKIP
        >>> judge = found.judge if found.improved else judge  # doctest: +SKIP
    """
    result, metric = metric_behind(results, judge)
    wording = Wording.of(metric)
    if not 1 <= proposals <= MOST_PROPOSALS or rounds < 1 or examples < 0:
        raise InputError(
            f"proposals runs from 1 to {MOST_PROPOSALS}, rounds from 1, and examples from 0."
        )
    if result.doubts:
        raise InputError(f"{result.name} is no baseline to improve on. {' '.join(result.doubts)}")
    plan, template = Plan.of(result, budget, proposals, rounds), wording.message is not None
    proposer = Proposer(model=model or metric.models[0], examples=examples, template=template)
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
        search = _Search(runner, result, wording, plan)
        best = await search.improve(proposer, proposals)
        found = replace(found, proposals=search.proposals)
        if best is not wording:
            gain, sound = await search.test(best)
            found = replace(found, gain=gain)
            if gain and gain.clear and sound:
                change = diff("message" if template else "criteria", wording.text, best.text)
                better = whole_of(best.metric)
                found = replace(found, settings=best.settings, diff=change, judge=better)
    doubts = [] if found.improved else list(dict.fromkeys(search.doubts))
    spent = total(search.usages)
    return replace(found, requests=spent.requests, cost_usd=spent.cost_usd, doubts=doubts)


align = synchronous(align_async)


class _Search:
    def __init__(
        self, runner: JudgeRunner, result: Calibration, wording: Wording, plan: Plan
    ) -> None:
        self.runner, self.result, self.first, self.plan = runner, result, wording, plan
        self.usages: list[Usage] = []
        self.doubts: list[str] = []
        self.proposals: list[Proposal] = []
        self._seen = {wording.text}

    async def improve(self, proposer: Proposer, count: int) -> Wording:
        """The wording that does best on the training cases. No held-out case has a say."""
        best, judged, failed, idle = self.first, self.result, list[str](), 0
        for number in range(1, self.plan.rounds + 1):
            revisions = await self._propose(best, judged, failed, proposer, count)
            cases = self._unquoted(self.plan.screening, [best, *revisions])
            if not (revisions and len(cases)):
                break
            lead, idle = training_gain(self.result, judged, cases), idle + 1
            for revision, reason in revisions.items():
                tried = await self._judge(revision.metric, cases, 1)
                gain = training_gain(self.result, tried, cases)
                self.proposals.append(Proposal(reason, gain, number))
                if gain > lead:
                    best, judged, lead, idle = revision, tried, gain, 0
                else:
                    failed.append(reason)
            # A case that the best was not tried on would count against it in the next round.
            self.plan = replace(self.plan, screening=cases)
            if idle == PATIENCE or any(usage.unmeasured for usage in self.usages):
                break
        return best

    async def test(self, best: Wording) -> tuple[Gain | None, bool]:
        """Its gain on the held-out cases, and whether those calls can be relied on."""
        cases, repeats, old = (
            self._unquoted(self.plan.held_out, [best]),
            self.plan.repeats,
            self.result,
        )
        if old.usage and not old.calls.counts[cases].all():
            old = await self._judge(self.first.metric, cases, repeats, as_calibrated=True)
        new = await self._judge(best.metric, cases, repeats)
        for one, wording in ((old, self.first), (new, best)):
            with_looks(one, wording.metric, self.runner.root)
        cases = cases[old.calls.counts[cases] > 0]
        if not varies(old.reference.shares.take(cases), old.distance):
            return None, False
        return held_out_gain(old, new, cases), not (old.doubts or new.doubts)

    async def _propose(
        self, best: Wording, judged: Calibration, failed: list[str], proposer: Proposer, count: int
    ) -> dict[Wording, str]:
        """Each revision that has not been tried, and the reason given for it."""
        ids = self.result.reference.ids
        wrong = mistakes(judged, best.metric, {ids[case] for case in self.plan.training.tolist()})
        if not wrong:
            return {}
        # Where there are enough, each proposal sees mistakes of its own.
        shown = [wrong[at::count] if len(wrong) > MOST_SHOWN else wrong for at in range(count)]
        shown = [(some or wrong)[:MOST_SHOWN] for some in shown]
        briefs = [best.briefing(some, failed, str(at)) for at, some in enumerate(shown)]
        replies, usage = await self.runner.ask_once(proposer, briefs, "align")
        self.usages.append(usage)
        added = len(best.metric.example_cases) - len(self.first.metric.example_cases)
        found = {}
        for some, reply in zip(shown, replies, strict=True):
            if reply.error:
                self.doubts.append(f"A proposal failed ({reply.error}): {reply.reason}")
                continue
            try:
                revision = best.revised(reply, some, proposer.examples - added)
            except InputError as error:
                self.doubts.append(f"A proposal could not be used: {error}")
                continue
            if revision.text not in self._seen:
                self._seen.add(revision.text)
                found[revision] = reply.reason
        return found

    def _unquoted(self, cases: Ints, wordings: list[Wording]) -> Ints:
        texts, quoted = self._texts(cases), set[str]()
        for metric in (one.metric for one in wordings):
            quoted.update(metric.example_cases, quoted_cases(metric, texts))
        return cases[[case.id not in quoted for case in texts]]

    def _texts(self, cases: Ints) -> list[Case]:
        return [self.result.texts[self.result.reference.ids[case]] for case in cases.tolist()]

    async def _judge(
        self, metric: Metric, cases: Ints, repeats: int, *, as_calibrated: bool = False
    ) -> Calibration:
        purpose = "calibration" if as_calibrated else "align"
        run = self.runner.start(metric, self._texts(cases), purpose=purpose)
        self.usages.append(run.usage)
        await run.complete(repeats)
        judged = replace(with_verdicts(self.result, run), version=version_of(metric))
        self.doubts += judged.doubts
        return judged
