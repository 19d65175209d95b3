from pathlib import Path

import pytest

from calibrate import InputError, ProviderError, Request, Score
from calibrate.metrics import JudgedMetric
from tests.support.commands import command
from tests.support.judging import PRICES, both_providers, counting, point_at, project, run, truthful
from tests.support.server import Answer, JudgeServer

PRICED = "{ input = 1.0, output = 5.0 }"


@pytest.fixture
def server(monkeypatch):
    with JudgeServer(truthful) as server:
        point_at(server, monkeypatch)
        yield server


def billed(calls, reply_tokens=11):
    return sum(len(call.text) // 4 + 1 + 5 * reply_tokens for call in calls) / 1e6


@both_providers
def test_a_cap_on_calls_is_shared_by_the_judges_and_the_run_resumes(provider, server):
    project(f"{provider}:simulated", 10, judges=("a", "b"))
    stopped = command("run", "--max-calls", 13, "--json")
    assert (stopped.code, len(server.calls)) == (3, 13)
    assert [judge["unanswered"] for judge in stopped.json["judges"]] == [0, 7]
    assert (command("run", "--max-calls", 13).code, len(server.calls)) == (0, 20)


def test_one_call_short_is_still_inconclusive(server):
    project("openai:simulated", 50)
    done = command("run", "--max-calls", 49)
    assert done.code == 3
    assert "Stopped at the cap of 49 calls, with 1 left" in " ".join(done.out.split())


def test_calls_that_a_cap_held_back_are_not_said_to_have_failed(server):
    project("openai:simulated", 20)
    done = command("run", "--max-calls", 10)
    assert (done.code, "ended in errors" in " ".join(done.out.split())) == (3, False)


def test_stored_replies_need_no_budget_and_no_key(server, monkeypatch):
    project("openai:simulated")
    command("run")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert command("run", "--max-calls", 0).code == 0


def test_a_fresh_run_that_met_its_cap_is_resumed():
    model, prompts = counting()
    run(model, 10)
    for _ in range(2):
        result = run(model, 10, fresh=True, max_calls=6)
    assert (result.errors, len(prompts)) == (0, 20)


@both_providers
@pytest.mark.parametrize("cap", [0.003, 0.02])
def test_calls_in_flight_do_not_carry_the_cost_past_its_cap(provider, cap, server):
    server.latency = 0.01
    result = run(server.model(provider, prices=PRICES), 150, max_cost=cap)
    assert result.usage.cost_usd == pytest.approx(billed(server.calls))
    assert cap - 0.002 < result.usage.cost_usd <= cap
    assert result.error_kinds == {"budget": 150 - len(server.calls)}


def test_a_cost_cap_on_an_unknown_price_is_refused_before_any_call(server):
    project("openai:simulated")
    done = command("run", "--max-cost", 5)
    assert (done.code, server.calls) == (2, [])
    assert "set prices" in done.err


def test_a_cost_cap_stops_a_model_that_reports_no_usage(server):
    server.reply = lambda call: Answer(truthful(call), usage=False)
    with pytest.raises(ProviderError, match="cost cap cannot be kept"):
        run(server.model(prices=PRICES), 100, max_cost=5)
    assert len(server.calls) <= 8


@pytest.mark.parametrize("cap", [{"max_cost": float("nan")}, {"max_calls": -1}, {"max_cost": "5"}])
def test_a_cap_that_is_no_amount_is_refused(cap):
    with pytest.raises(InputError, match="0 or more"):
        run(counting()[0], **cap)


def test_a_metric_cannot_turn_a_half_measured_case_into_a_score():
    class Lenient(JudgedMetric):
        async def measure(self, case, ask):
            await ask(Request(case.actual_output), str)
            try:
                return await ask(Request(case.actual_output), lambda _: Score(0.0))
            except Exception:
                return Score(1.0)

    assert run(Lenient(model=counting()[0]), 1, max_calls=1).error_kinds == {"budget": 1}


def test_a_dry_run_needs_no_key_writes_nothing_and_comes_close(server, monkeypatch):
    project("openai:simulated", 10, repeats=3, prices=PRICED, structured="false")
    with monkeypatch.context() as keyless:
        keyless.delenv("OPENAI_API_KEY")
        (guess,) = command("run", "--dry-run", "--json").json["judges"]
    assert (guess["requests"], server.calls, Path(".calibrate").exists()) == (30, [], False)

    command("run", "--repeats", 1)
    (guess,) = command("run", "--dry-run", "--json").json["judges"]
    halved = command("run", "--dry-run", "--batch", "--json").json["judges"][0]["cost_usd"]
    assert "would send 20 requests, about $0.00" in command("run", "--dry-run").out
    command("run")
    assert (guess["requests"], guess["from_store"]) == (20, 10)
    assert guess["cost_usd"] == pytest.approx(billed(server.calls[10:]), rel=0.1)
    assert halved == pytest.approx(guess["cost_usd"] / 2)


def test_a_dry_run_counts_shared_requests_and_says_when_the_price_is_unknown():
    project("openai:simulated", 10, repeats=5, n=3)
    assert "would send 20 requests, of unknown cost" in command("run", "--dry-run").out
