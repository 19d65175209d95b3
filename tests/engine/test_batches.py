import asyncio
import time
from collections import Counter
from contextlib import suppress

import pytest

from calibrate import InputError, ProviderError, Request, Score, calibrate_judge_async
from calibrate.metrics import JudgedMetric
from calibrate.models import AnthropicModel, OpenAIModel
from tests.support.commands import command
from tests.support.judging import (
    PRICES,
    both_providers,
    cases,
    hurry,
    label,
    number_in,
    point_at,
    project,
    rubric,
    run,
    truthful,
    wrong_verdicts,
)
from tests.support.server import EXPIRE, Failure, JudgeServer

pytestmark = pytest.mark.heavy


@pytest.fixture
def server(monkeypatch):
    hurry(monkeypatch)
    with JudgeServer(truthful) as server:
        point_at(server, monkeypatch)
        yield server


def submit_and_quit(server, model, count=6):
    async def work():
        sent, labels = asyncio.Event(), [label(n) for n in range(count)]
        loop, create = asyncio.get_running_loop(), server.batches.handle

        def handle(method, *rest):
            if method == "GET":
                server.batches.handle = create
                loop.call_soon_threadsafe(sent.set)
            return create(method, *rest)

        server.batches.handle = handle
        judging = calibrate_judge_async(rubric(model), cases(count), labels, repeats=1, batch=True)
        task = asyncio.create_task(judging)
        await sent.wait()
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    server.batches.polls = 10**9
    asyncio.run(work())


@both_providers
def test_a_batch_gives_the_live_verdicts_at_half_the_price(provider, server):
    server.batches.polls = 2
    model = server.model(provider, prices=PRICES)
    batched = run(model, 50, repeats=2, batch=True)
    assert (server.batches.sizes, batched.errors, wrong_verdicts(batched)) == ([100], 0, [])
    assert run(model, 50, repeats=2).usage.from_store == 100
    live = run(model, 50, repeats=2, fresh=True)
    assert batched.usage.cost_usd == pytest.approx(live.usage.cost_usd / 2)
    bodies = Counter((call.batched, str(call.body)) for call in server.calls)
    assert len(bodies) == 100 == 2 * len({body for _, body in bodies})


@both_providers
@pytest.mark.parametrize(("limits", "most"), [((4, 10**9), 4), ((1000, 4500), 3)])
def test_a_run_is_split_to_the_providers_limits(provider, limits, most, server, monkeypatch):
    for kind in (OpenAIModel, AnthropicModel):
        monkeypatch.setattr(kind, "batch_limits", limits)
    result = run(server.model(provider), 10, batch=True)
    assert (sum(server.batches.sizes), result.errors, wrong_verdicts(result)) == (10, 0, [])
    assert max(server.batches.sizes) == most


@both_providers
@pytest.mark.parametrize("batch", [True, False])
def test_a_batch_that_was_left_is_collected_and_not_paid_for_again(provider, batch, server):
    submit_and_quit(server, server.model(provider))
    server.batches.polls = 0
    result = run(server.model(provider), 8, batch=batch)
    assert (result.errors, wrong_verdicts(result), server.counts["billed"]) == (0, [], 8)


@both_providers
def test_collecting_a_subset_keeps_the_whole_batch(provider, server):
    submit_and_quit(server, server.model(provider))
    server.batches.polls = 0
    run(server.model(provider), 2, batch=True)
    assert run(server.model(provider)).usage.from_store == 6


def test_a_live_run_does_not_wait_for_a_batch_and_says_so(server, capsys):
    submit_and_quit(server, server.model())
    assert run(server.model()).errors == 0
    assert "batch_1 has no replies yet" in capsys.readouterr().err


def test_a_batch_that_cannot_be_found_is_kept_until_its_results_would_be_gone(server, monkeypatch):
    submit_and_quit(server, server.model())
    server.batches.polls, server.batches._batches = 0, {}
    with pytest.raises(ProviderError, match="could not look at batch_1"):
        run(server.model(), batch=True)
    later = time.time() + 30 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert run(server.model(), batch=True).errors == 0


@both_providers
def test_what_failed_or_expired_goes_into_the_next_round(provider, server):
    once = {0: EXPIRE, 1: Failure(500), 2: Failure(429), 3: "Unreadable."}
    always = {4: Failure(400, "prompt is too long"), 5: EXPIRE}

    def reply(call):
        number = number_in(call.prompt)
        return once.pop(number, None) or always.get(number) or truthful(call)

    server.reply = reply
    result = run(server.model(provider), 10, batch=True)
    assert (result.error_kinds, wrong_verdicts(result)) == ({"too_long": 1, "expired": 1}, [])
    assert server.batches.sizes == [10, 5, 1]


@both_providers
def test_a_fatal_result_stops_the_run_and_the_rest_of_its_batch_is_kept(provider, server):
    server.reply = [Failure(402, code="billing_error"), truthful]
    with pytest.raises(ProviderError, match="Add credit"):
        run(server.model(provider), batch=True)
    assert run(server.model(provider), batch=True).errors == 0
    assert server.batches.sizes == [6, 1]


def test_a_batch_that_fails_whole_says_why_and_is_sent_again_next_time(server):
    handle, errors = server.batches.handle, {"data": [{"message": "Enqueued token limit reached"}]}
    failed = {"status": "failed", "errors": errors}
    server.batches.handle = lambda *request: failed if request[0] == "GET" else handle(*request)
    with pytest.raises(ProviderError, match="Enqueued token limit"):
        run(server.model(), batch=True)
    server.batches.handle = handle
    assert run(server.model(), batch=True).errors == 0


def test_a_batch_whose_creation_went_unanswered_is_not_created_twice(server):
    handle = server.batches.handle
    server.batches.handle = lambda *request: handle(*request) and "drop"
    with pytest.raises(ProviderError, match="whether it was opened"):
        run(server.model("anthropic"), batch=True)
    assert server.batches.sizes == [6]


@both_providers
def test_a_schema_refused_in_a_batch_falls_back_in_the_next(provider, server):
    refusal = Failure(400, "json_schema is not supported")
    server.reply = lambda call: refusal if call.schema else truthful(call)
    result = run(server.model(provider), batch=True)
    assert (server.batches.sizes, result.errors, result.usage.schema_refused) == ([6, 6], 0, True)


class TwoSteps(JudgedMetric):
    version = "1"

    async def measure(self, case, ask):
        first = await ask(Request(case.actual_output), lambda reply: reply.text)
        return await ask(Request(f"Then {first}"), lambda r: Score(number_in(r.text) % 3 > 0))


@both_providers
def test_a_metric_of_two_steps_takes_two_rounds(provider, server):
    server.reply = lambda call: call.prompt
    result = run(TwoSteps(model=server.model(provider)), 40, batch=True)
    assert (server.batches.sizes, result.kappa.value) == ([40, 40], 1)


def test_a_budget_bounds_a_batch(server):
    result = run(server.model(prices=PRICES), 40, batch=True, max_calls=25)
    assert (server.batches.sizes, result.error_kinds) == ([25], {"budget": 15})
    capped = run(server.model(name="other", prices=PRICES), 200, batch=True, max_cost=0.01)
    assert 0.009 < capped.usage.cost_usd <= 0.01


def test_several_judges_send_their_batches_before_any_is_waited_for(server):
    project("anthropic:simulated", judges=("a", "b"))
    handle = server.batches.handle

    def held(*request):
        server.batches.polls = 0 if len(server.batches.sizes) == 2 else 10**9
        return handle(*request)

    server.batches.handle = held
    done = command("run", "--batch", "--json")
    assert [judge["kappa"]["value"] for judge in done.json["judges"]] == [1, 1]
    assert done.err.count("safe to quit") == 2


def test_what_cannot_be_batched_or_collected_later_is_refused(server):
    class Unversioned(JudgedMetric):
        measure = TwoSteps.measure

    with pytest.raises(InputError, match="no batch API"):
        run(server.model("ollama"), batch=True)
    with pytest.raises(InputError, match="declares no `version`"):
        run(Unversioned(model=server.model()), batch=True)
    assert server.calls == []
