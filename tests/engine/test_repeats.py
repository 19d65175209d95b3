"""Which samples are reused, and which are drawn anew."""

import asyncio
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import pytest

from calibrate import Case, ProviderError, Request, Rubric, Score, calibrate_judge
from calibrate.engine.sync import run_sync
from calibrate.metrics import JudgedMetric
from tests.support.judging import cases, counting, label, rubric, run, truthful, verdict_on
from tests.support.server import Answer, JudgeServer


def test_only_the_missing_repeats_are_called():
    model, prompts = counting()
    totals = [run(model, 3, repeats=n) and len(prompts) for n in (4, 4, 6)]
    assert totals == [12, 12, 18]


@pytest.mark.parametrize(
    "change", [{"criteria": "Another."}, {"template": "Right? {{ actual_output }}"}]
)
def test_another_prompt_is_called_anew(change):
    model, prompts = counting()
    run(rubric(model))
    run(replace(rubric(model), **change))
    assert len(prompts) == 12


def test_another_temperature_or_endpoint_is_called_anew():
    with JudgeServer(truthful) as one, JudgeServer(truthful) as other:
        models = [one.model(), one.model(params={"temperature": 0}), other.model()]
        models.append(one.model(timeout=9, prices={"input": 1, "output": 1}))
        assert [run(model).usage.requests for model in models] == [6, 6, 6, 0]


def test_a_case_whose_tool_calls_changed_is_called_anew():
    model, prompts = counting()
    for query in ("a", "b"):
        given = cases(3)
        tools = [{"name": "search", "arguments": {"query": query}}]
        given[1] = Case(id="c1", actual_output="Answer number 1.", tools_called=tools)
        calibrate_judge(rubric(model), given, [label(n) for n in range(3)], repeats=1)
    assert len(prompts) == 4


def test_another_threshold_or_other_labels_give_new_figures_with_no_call():
    model, prompts = counting(lambda prompt: {"score": 0.7})
    labels = ["pass", "pass", "pass", "fail"]
    agreements = [
        calibrate_judge(rubric(model, threshold=t), cases(4), given, repeats=1).agreement.value
        for t, given in [(0.5, labels), (0.8, labels), (0.5, ["pass", "fail"] * 2)]
    ]
    assert (agreements, len(prompts)) == ([0.75, 0.25, 0.5], 4)


def test_running_a_subset_keeps_the_others():
    model, _ = counting()
    assert [run(model, n).usage.requests for n in (9, 3, 9)] == [9, 0, 0]


class Vote(JudgedMetric):
    version = "1"

    async def measure(self, case, ask):
        votes = await asyncio.gather(*(ask(Request("Right?"), lambda r: r.text) for _ in range(2)))
        return Score(1.0, reason=" ".join(sorted(votes)))


def test_asking_the_same_twice_gives_two_samples_and_both_are_kept():
    serial = count(1)
    model, prompts = counting(lambda _: next(serial))
    reasons = [run(Vote(model=model), 1).verdicts.reason[0] for _ in range(2)]
    assert (reasons, len(prompts)) == (["1 2", "1 2"], 2)


def test_cases_with_the_same_text_get_samples_of_their_own():
    model, prompts = counting()
    twins = [Case(id=name, actual_output="Answer number 1.") for name in "ab"]
    calibrate_judge(rubric(model), twins, ["pass", "fail"], repeats=2, concurrency=1)
    assert len(prompts) == 4


@pytest.mark.parametrize(
    ("params", "response_id", "faked"), [({"seed": 7}, None, 1), ({}, "same", 1), ({}, None, 0)]
)
def test_a_seed_or_a_caching_proxy_is_said_to_fake_stability(params, response_id, faked):
    with JudgeServer(lambda call: Answer(truthful(call), id=response_id)) as server:
        result = run(server.model(params=params), repeats=3)
    assert repr(result).count("Jitter was not really measured") == faked


def test_scores_on_both_sides_of_the_threshold_are_flaky():
    scores = {"c0": cycle([0.48, 0.53, 0.51]), "c1": cycle([0.6, 0.9, 0.7])}
    result = calibrate_judge(lambda c: next(scores[c.id]), cases(2), ["fail", "pass"], repeats=3)
    assert result.jitter.unstable_share == 0.5
    assert result.to_dict()["jitter"]["straddling"] == ["c0"]


class Planned(JudgedMetric):
    steps: str = ""
    version = "1"

    async def generate(self, ask):
        return {"steps": await ask(Request("Write steps."), lambda reply: reply.text)}

    async def measure(self, case, ask):
        return await ask(Request(f"{self.steps} {case.id}"), lambda _: Score(1.0))


def test_steps_are_generated_once_for_a_judge_even_over_fresh_runs():
    serial = count(1)
    model, prompts = counting(lambda _: f"Plan {next(serial)}.")
    for _ in range(2):
        run(Planned(model=model), 40, repeats=2, fresh=True)
    assert prompts.count("Write steps.") == 1
    assert {prompt[:7] for prompt in prompts[1:]} == {"Plan 1."}


def test_steps_that_cannot_be_generated_stop_the_run_after_one_try():
    model, prompts = counting(lambda _: "")
    with pytest.raises(ProviderError, match="could not be set up"):
        run(Planned(model=model), 40)
    assert len(prompts) == 3


def test_fresh_samples_replace_the_old_and_are_never_blended_with_them():
    said = ["yes"]
    model, _ = counting(lambda _: said[0])
    run(model, repeats=3)
    said[0] = "no"
    run(model, repeats=1, fresh=True)
    result = run(model, repeats=3)
    assert (result.usage.requests, set(result.verdicts.value)) == (12, {0.0})


def test_a_fresh_run_that_fails_at_once_leaves_the_old_samples_in_use():
    def answer(prompt):
        if Path("outage").exists():
            raise ProviderError("no credit")
        return verdict_on(prompt)

    model, _ = counting(answer)
    run(model)
    Path("outage").touch()
    with pytest.raises(ProviderError):
        run(model, fresh=True)
    assert run(model).usage.from_store == 6


def test_an_unreadable_reply_is_asked_again_now_and_by_the_next_run():
    said = ["Hmm."]
    model, _ = counting(lambda _: said[0])
    first = run(model, 2)
    said[0] = "yes"
    assert (first.errors, first.usage.requests, first.usage.asked_again) == (2, 6, 4)
    assert "4 after an unreadable reply" in repr(first)
    assert run(model, 2).errors == 0


def test_a_judge_that_is_never_readable_is_not_paid_three_times_over():
    model, prompts = counting(lambda _: "Hmm.")
    assert run(model, 200).errors == 200
    assert len(prompts) < 250


def test_samples_from_two_resolved_models_are_doubted():
    with JudgeServer(lambda call: Answer(truthful(call), model=f"v{call.number > 6:d}")) as server:
        assert run(server.model()).doubts == []
        assert "'v0', 'v1'" in run(server.model(), repeats=2).doubts[0]


def test_the_sync_api_works_inside_a_running_loop_and_patches_nothing():
    async def notebook():
        loop = asyncio.get_running_loop()
        before = type(loop).run_until_complete, asyncio.run
        result = run(Rubric("Right.", model=verdict_on))
        assert before == (type(loop).run_until_complete, asyncio.run)
        assert asyncio.get_running_loop() is loop
        return result.kappa.value

    assert asyncio.run(notebook()) == 1


def test_a_result_is_not_shown_on_its_way_out_of_the_loop():
    shown = []

    class Costly:
        def __repr__(self):
            shown.append(self)
            return "costly"

    async def work():
        return Costly()

    assert isinstance(run_sync(work()), Costly)
    assert shown == []
