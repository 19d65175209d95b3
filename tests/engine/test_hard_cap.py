"""The cost cap, by what the simulated server bills."""

import pytest

from calibrate import ProviderError
from tests.support.billing import Billing
from tests.support.judging import both_providers, hurry, number_in, run, truthful, wrong_verdicts
from tests.support.server import Answer, Failure, JudgeServer
from tests.support.spending import capped_run


@pytest.fixture
def server(monkeypatch):
    hurry(monkeypatch)
    with JudgeServer(truthful, billing=Billing(1.0, 20.0)) as server:
        yield server


def priced(server, provider="openai", **options):
    return server.model(provider, prices=server.billing.prices, **options)


def thinking(tokens):
    return lambda call: Answer(truthful(call), reasoning=tokens(number_in(call.prompt)))


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(40))
def test_the_bill_is_within_the_cap_on_any_mix(seed, server):
    cap, billed, _ = capped_run(seed)
    assert billed <= cap


@both_providers
@pytest.mark.parametrize("batch", [False, True])
def test_long_replies_that_come_last_do_not_pass_the_cap(provider, batch, server):
    server.reply = thinking(lambda n: 3900 if n % 4 == 3 else 50)
    server.billing.seconds_a_token = 5e-6
    result = run(priced(server, provider), 60, max_cost=0.5, batch=batch)
    assert 0.4 < server.billing.dollars <= 0.5
    assert (list(result.error_kinds), wrong_verdicts(result)) == (["budget"], [])


@both_providers
def test_a_reply_that_comes_after_the_timeout_counts_as_billed(provider, server):
    server.reply = lambda call: Answer(truthful(call), reasoning=4000, delay=call.number > 1)
    result = run(priced(server, provider, timeout=0.1), 20, max_cost=0.4)
    assert 0.3 < server.billing.dollars <= 0.4
    assert "unanswered requests count as billed" in result.usage.stopped_by


def test_a_request_that_is_turned_away_costs_nothing(server):
    server.faults = {429: 0.2, 500: 0.2}
    assert run(priced(server), 15, max_cost=0.1).errors == 0


def test_a_reply_that_our_bound_cut_off_is_asked_again_with_a_larger_one(server):
    server.reply = thinking(lambda n: 20_000)
    assert run(priced(server), 1, max_cost=10).errors == 0
    assert [call.most_tokens for call in server.calls] == [4096, 16_384, 65_536]
    assert run(priced(server), 1).usage.requests == 0


def test_the_users_own_bound_is_sent_as_given(server):
    run(priced(server, params={"max_tokens": 50}), 40, max_cost=0.02)
    assert {str(call.body.get("max_completion_tokens")) for call in server.calls} == {"None"}
    assert {call.most_tokens for call in server.calls} == {50}


def test_a_budget_for_thinking_keeps_the_bound_above_it(server):
    params = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    run(priced(server, "anthropic", params=params), 30, max_cost=0.2)
    assert {call.most_tokens for call in server.calls} == {4096}


def test_a_generous_cap_holds_no_request_back(server):
    run(priced(server), 40, max_cost=10, batch=True)
    assert server.batches.sizes == [40]


def test_a_small_batch_goes_before_a_large_one(server):
    assert run(priced(server), 300, max_cost=3, batch=True).errors == 0
    trial, rest = server.batches.sizes
    assert trial * 10 < rest


def test_a_server_that_ignores_the_bound_is_named(server, capsys):
    model, server.billing, server.reply = priced(server), None, thinking(lambda n: 9000)
    run(model, 2, max_cost=10)
    assert "where 4,096 were allowed" in capsys.readouterr().err


def test_a_bound_that_the_model_refuses_is_not_dropped(server):
    server.reply = Failure(400, "max_completion_tokens is too large")
    with pytest.raises(ProviderError, match="Set the bound that this model takes"):
        run(priced(server), max_cost=10)
    assert all(call.most_tokens for call in server.calls)
