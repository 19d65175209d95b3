"""Prompt caching, by what the simulated server bills."""

import json
from collections import Counter
from pathlib import Path

import pytest

from calibrate import Case, Request, Score, calibrate_judge, evaluate
from calibrate.metrics import JudgedMetric, Pairwise, Rubric
from tests.support.billing import Billing
from tests.support.commands import command
from tests.support.judging import (
    both_providers,
    hurry,
    label,
    number_in,
    point_at,
    project,
    rubric,
    truthful,
    verdict_on,
)
from tests.support.server import Failure, JudgeServer

MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5"}
PAGE = "word " * 1500


@pytest.fixture
def server():
    with JudgeServer(truthful, latency=0.01, billing=Billing()) as server:
        yield server


def model(server, provider="anthropic", **options):
    return server.model(provider, MODELS[provider], prices=server.billing.prices, **options)


def pages(count, text=PAGE):
    return [Case(id=f"c{n}", actual_output=f"Answer number {n}. {text}") for n in range(count)]


def run(metric, cases, **options):
    return calibrate_judge(metric, cases, [label(n) for n in range(len(cases))], **options)


@both_providers
def test_five_repeats_pay_a_third_and_the_output_says_so(provider, server):
    result = run(rubric(model(server, provider)), pages(12), repeats=5)
    billing, usage = server.billing, result.usage
    assert billing.input_share == pytest.approx(0.33)
    assert usage.cost_usd == pytest.approx(billing.dollars)
    assert usage.cache_saved_usd == pytest.approx(0.67 * usage.input_tokens / 1e6)
    assert usage.reply_usd == pytest.approx((usage.input_tokens + 5 * usage.output_tokens) / 1e6)
    assert "Prompt caching saved $0.0" in " ".join(repr(result).split())


@both_providers
@pytest.mark.parametrize(
    ("count", "options", "share"),
    [
        (1, {"repeats": 1}, 1),
        (6, {"repeats": 1}, 1),
        (3, {"repeats": 2, "concurrency": 1}, 0.675),
        (30, {"repeats": 5, "max_calls": 1}, 1),
        (30, {"repeats": 5, "max_calls": 20}, 0.6),
        (30, {"repeats": 5, "max_cost": 0.03}, 0.6),
        (3, {"repeats": 3, "batch": True}, 1),
    ],
)
@pytest.mark.heavy
def test_nothing_is_written_that_will_not_be_read(
    provider, count, options, share, server, monkeypatch
):
    hurry(monkeypatch)
    run(rubric(model(server, provider)), pages(count), **options)
    assert server.billing.input_share <= share + 1e-9


def test_repeats_that_share_a_request_write_nothing(server):
    run(rubric(model(server, "openai", n=5)), pages(3), repeats=5)
    assert (len(server.calls), server.billing.input_share) == (3, 1)


@both_providers
@pytest.mark.parametrize(("count", "most"), [(1, 1), (2, 0.7), (20, 0.18)])
def test_long_instructions_are_written_once_for_all_cases(provider, count, most, server):
    run(Rubric(PAGE, model=model(server, provider)), pages(count, ""), repeats=1)
    assert server.billing.input_share <= most


class FewShot(JudgedMetric):
    async def measure(self, case, ask):
        turns = [("system", "Judge."), ("user", PAGE), ("assistant", "yes")]
        turns.append(("user", case.actual_output))
        messages = tuple({"role": role, "content": text} for role, text in turns)
        return await ask(Request(messages=messages), lambda _: Score(1.0))


@both_providers
def test_a_conversations_examples_are_cached_and_its_text_is_unchanged(provider, server):
    run(FewShot(model=model(server, provider)), pages(20, ""), repeats=1)
    assert server.billing.input_share < 0.17
    assert [block["text"] for block in server.calls[-1].blocks[:3]] == ["Judge.", PAGE, "yes"]


def test_both_orders_of_a_pair_are_cached(server):
    server.reply = {"reason": "", "verdict": "a"}
    pairs = [Case(actual_output=f"{n} {PAGE}", alternative_output="No.") for n in range(3)]
    result = evaluate(pairs, [Pairwise("It is better.", model=model(server))], repeats=5)
    assert server.billing.input_share == pytest.approx(0.33)
    assert "Prompt caching saved" in " ".join(repr(result).split())


class Rambling(JudgedMetric):
    async def measure(self, case, ask):
        said = await ask(Request(case.id), lambda reply: reply.text)
        return await ask(Request(f"{said} {PAGE}"), lambda _: Score(1.0))


@both_providers
@pytest.mark.heavy
def test_a_step_that_depends_on_a_reply_is_not_written_in_vain(provider, server):
    server.reply = lambda call: f"Reply {call.number}."
    run(Rambling(model=model(server, provider)), pages(4), repeats=5)
    assert server.billing.input_share == 1


@pytest.mark.heavy
def test_repeats_overtake_new_cases_so_that_a_slow_run_does_not_outlast_the_cache(server):
    run(rubric(model(server)), pages(40), repeats=5, concurrency=4)
    places = {}
    for call in server.calls:
        places.setdefault(call.prompt, []).append(call.number)
    assert max(numbers[-1] - numbers[0] for numbers in places.values()) < 45


@pytest.mark.heavy
def test_a_cache_that_is_never_read_is_given_up(server):
    server.billing.lifetime = 1e-9
    run(rubric(model(server)), pages(30), repeats=5, concurrency=2)
    assert server.billing.input_share < 1.03


@both_providers
def test_a_server_that_refuses_to_cache_is_not_asked_again(provider, server):
    def reply(call):
        asked = [
            name for name in ("cache_control", "prompt_cache_options") if name in str(call.body)
        ]
        return Failure(400, f"Unknown parameter: {asked[0]}") if asked else truthful(call)

    server.reply = reply
    result = run(rubric(model(server, provider)), pages(12), repeats=1 + (provider == "anthropic"))
    assert result.errors == 0
    assert 1 <= server.counts[400] <= 4


def test_a_deployment_that_charges_for_writes_is_found_out(server):
    run(rubric(server.model("openai", "my-judge")), pages(40), repeats=1)
    assert server.billing.input_share < 1.03


@both_providers
def test_caching_can_be_turned_off_and_discards_no_reply(provider, server):
    run(rubric(model(server, provider, prompt_cache=False)), pages(2), repeats=3)
    assert server.billing.input_share == 1
    assert run(rubric(model(server, provider)), pages(2), repeats=3).usage.requests == 0


def long_project(count):
    project("anthropic:simulated", count, repeats=5, prices="{ input = 1.0, output = 0.0 }")
    rows = map(json.loads, Path("cases.jsonl").read_text().splitlines())
    Path("cases.jsonl").write_text("\n".join(json.dumps(row | {"input": PAGE}) for row in rows))


def test_a_dry_run_allows_for_the_cache(server, monkeypatch):
    long_project(6)
    point_at(server, monkeypatch)
    server.billing.output = 0.0
    assert "allows for prompt caching" in command("run", "--dry-run").out
    (guess,) = command("run", "--dry-run", "--json").json["judges"]
    command("run")
    assert guess["cost_usd"] == pytest.approx(server.billing.dollars, rel=0.05)


@pytest.mark.heavy
def test_a_gate_that_stops_early_reads_every_prompt_that_it_writes(server, monkeypatch):
    def erring(call):
        number = number_in(call.prompt)
        return verdict_on(f"Answer number {number + (number % 9 == 0)}")

    long_project(60)
    point_at(server, monkeypatch)
    server.reply, server.latency = erring, 0.0
    assert command("gate").code == 0
    sent = Counter(call.prompt for call in server.calls)
    assert 60 < len(server.calls) < 300
    assert 2 not in sent.values()
    assert server.billing.input_share < 1
