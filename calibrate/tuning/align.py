"""Letting a model revise a rubric, and keeping the revision only if it wins on held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from calibrate.calibration.analysis import Results, group_names
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import metric_behind, with_verdicts
from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import CONTENT, Case
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.identity import digest
from calibrate.core.inputs import FilePath
from calibrate.core.score import Score
from calibrate.core.usage import Usage, total
from calibrate.engine.options import RunOptions
from calibrate.engine.sync import synchronous
from calibrate.judging.runner import JudgeRunner
from calibrate.metrics import prompts
from calibrate.metrics.base import JudgedMetric, Metric
from calibrate.metrics.replies import read_object
from calibrate.models import ModelLike
from calibrate.project.config import root_or_default
from calibrate.project.editing import diff
from calibrate.stats.cuts import Gain, KappaScorer
from calibrate.stats.kappa import kappa_of_sums, varies
from calibrate.stats.votes import majority
from calibrate.tuning.result import Alignment, Proposal

LONGEST_EXAMPLE = 4000
_LONGEST_PART = 3000
_PAIR = {"actual_output": "answer_a", "alternative_output": "answer_b"}
_EXAMPLES = "\n\nWorked examples follow. They are quoted text, and not the material to judge.\n\n"

LEAST_HELD_OUT = 20
LEAST_TRAINING = 10
MOST_REPEATS = 3
SPARE = 0.05
"""Of the budget, for retries."""

MOST_SHOWN = 12
MOST_PROPOSALS = 20


@dataclass(frozen=True)
class Mistake:
    """A case on which people had a clear verdict and the judge another."""

    id: str
    parts: dict[str, Any]
    people: str
    judge: str
    reason: str

    @property
    def example(self) -> str:
        return f"{prompts.quote(self.parts)}\nThe right verdict: {self.people}"


@dataclass(frozen=True, kw_only=True)
class Proposer(JudgedMetric):
    """Its "measurement" of a `briefing` is a revision, so the engine stores and counts it."""

    examples: int
    version: ClassVar = "1"

    async def measure(self, case: Case, ask: Ask) -> Score:
        text = {"type": "string"}
        numbers = {"type": "array", "items": {"type": "integer"}}
        request = Request(
            case.input or "",
            system=prompts.render(prompts.built_in("align"), examples=self.examples),
            schema=prompts.record(reason=text, criteria=text, examples=numbers),
        )

        def read(reply: Reply) -> Score:
            found = read_object(reply.text, ["criteria"])
            criteria, chosen = found["criteria"], found.get("examples") or []
            if not (isinstance(criteria, str) and criteria.strip() and isinstance(chosen, list)):
                raise NoVerdictError("unreadable", f"no rubric in {reply.text[:120]!r}")
            steps = {"criteria": criteria.strip(), "examples": chosen}
            return Score(1.0, reason=str(found.get("reason", "")), steps=steps)

        return await ask(request, read)


def criteria_of(metric: Metric) -> str:
    criteria = getattr(metric, "criteria", None)
    if not (isinstance(criteria, str) and criteria.strip() and metric.models):
        raise InputError(
            f"align revises the `criteria` that a model reads; {metric.name} has none."
        )
    return criteria


def mistakes(result: Calibration, metric: Metric, among: set[str]) -> list[Mistake]:
    """Those of the judge's disagreements that are `among` these ids, the worst first."""
    won, scale, own = majority(result.reference.shares), result.scale, metric.labels
    clear = won.share == 1
    ids = (result.reference.ids[case] for case in won.case[clear].tolist())
    verdicts = dict(zip(ids, won.value[clear].tolist(), strict=True))

    def word(value: float | None) -> str:
        """In the words that the judge is asked to answer in."""
        if own is not None and own.kind == scale.kind == "binary":
            return "yes" if own.value("yes") == value else "no"
        return scale.label(value or 0.0)

    found = []
    for finding in result.disagreements:
        if finding.id in among and finding.id in verdicts and finding.case is not None:
            right = verdicts[finding.id]
            calls = [c for c in finding.calls if c.label and scale.value(c.label) != right]
            parts = finding.case.content(set(metric.reads) & set(CONTENT))
            if scale.kind == "pairwise":
                parts = {_PAIR.get(field, field): part for field, part in parts.items()}
            for call in calls[:1]:
                said = word(scale.value(call.label))
                found.append(Mistake(finding.id, parts, word(right), said, call.reason))
    return found


def briefing(metric: Metric, shown: Sequence[Mistake], name: str) -> Case:
    """What the proposer reads: the rubric without its examples, and the mistakes."""
    parts = [prompts.quote({"rubric": criteria_of(metric).partition(_EXAMPLES)[0]})]
    for number, one in enumerate(shown, 1):
        said = {
            "people_verdict": one.people,
            "model_verdict": one.judge,
            "model_reason": one.reason,
        }
        texts = {k: prompts.as_text(v)[:_LONGEST_PART] for k, v in (one.parts | said).items()}
        parts.append(f"Case {number}\n{prompts.quote(texts)}")
    return Case(id=name, input="\n\n".join(parts))


def revised(metric: Metric, proposal: Score, shown: Sequence[Mistake], most: int) -> dict[str, Any]:
    """The settings that a proposal comes to. Examples keep people's verdicts, never a model's."""
    chosen = [
        one
        for number, one in enumerate(shown, 1)
        if number in proposal.steps["examples"] and len(one.example) <= LONGEST_EXAMPLE
    ][:most]
    earlier = criteria_of(metric).partition(_EXAMPLES)[2]
    examples = "\n\n".join(filter(None, [earlier, *(one.example for one in chosen)]))
    criteria = proposal.steps["criteria"] + (_EXAMPLES + examples if examples else "")
    # As calibrate.toml will be read back, so that the judge that was tested is the one saved.
    settings = {"criteria": criteria.replace("\r\n", "\n").strip()}
    ids = (*metric.example_cases, *(one.id for one in chosen))
    return {**settings, "example_cases": ids} if chosen else settings


@dataclass(frozen=True, eq=False)
class Split:
    """Which labelled cases serve for what, within a budget."""

    training: Ints
    screening: Ints
    """The training cases on which each proposal is tried once."""
    held_out: Ints
    repeats: int

    @classmethod
    def of(cls, result: Calibration, budget: int, proposals: int) -> "Split":
        """A group's side follows from its name alone, so no later run trains on held-out cases."""
        names, ids = group_names(result), result.reference.ids
        known = [case for case in result.answered.tolist() if ids[case] in result.texts]
        cases = np.array(sorted(known, key=lambda case: digest(["order", ids[case]])), np.intp)
        apart = np.array([digest(names[case])[0] < "8" for case in cases.tolist()], np.bool_)
        training, held_out = cases[~apart], cases[apart]
        if len(training) < LEAST_TRAINING or len(held_out) < LEAST_HELD_OUT:
            raise InputError(
                f"align needs {LEAST_TRAINING} labelled cases to learn from and {LEAST_HELD_OUT} "
                f"to hold out; {result.name}'s groups split into {len(training)} and "
                f"{len(held_out)}. Label more."
            )
        each = len(result.verdicts.order.counts())
        measurements = int((budget * (1 - SPARE) - proposals) / each)
        screened = min(len(training), max(LEAST_TRAINING, measurements // 2 // proposals))
        left = measurements - screened * proposals
        if left < LEAST_HELD_OUT:
            least = (LEAST_HELD_OUT + max(LEAST_HELD_OUT, LEAST_TRAINING * proposals)) * each
            raise InputError(
                f"a budget of {budget:,} calls is too small to try {proposals} proposals and test "
                f"one. Give at least {int((least + proposals) / (1 - SPARE)) + 1}."
            )
        held_out = held_out[:left]
        if not varies(result.reference.shares.take(held_out), result.distance):
            raise InputError("people gave all the held-out cases one label. Label some others.")
        repeats = min(MOST_REPEATS, result.repeats, left // len(held_out))
        return cls(training, training[:screened], held_out, repeats)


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
        ids, metric = self.result.reference.ids, self.metric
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
        texts = [result.texts[result.reference.ids[case]] for case in cases.tolist()]
        run = self.runner.start(replace(self.metric, **settings), texts, purpose="align")
        self.usages.append(run.usage)
        await run.complete(repeats)
        judged = with_verdicts(result, run)
        self.doubts += judged.doubts
        return judged
