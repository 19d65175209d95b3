"""Providers that misbehave, through the real SDKs."""

from collections import Counter
from pathlib import Path

import pytest

from calibrate import ProviderError, Request, Score
from calibrate.metrics import JudgedMetric
from tests.support.commands import command
from tests.support.evaluations import sql
from tests.support.judging import (
    both_providers,
    hurry,
    number_in,
    point_at,
    project,
    run,
    truthful,
    wrong_verdicts,
)
from tests.support.server import HANG, Answer, Failure, JudgeServer

pytestmark = pytest.mark.heavy

TRANSPORT = {429: 0.2, 500: 0.05, "drop": 0.03, "hang": 0.01}
SPOILED = {"truncated": 0.05, "fenced": 0.1, "empty": 0.05}


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    hurry(monkeypatch)


@both_providers
@pytest.mark.parametrize(("faults", "allowed"), [(TRANSPORT, 0), (TRANSPORT | SPOILED, 5)])
def test_verdicts_arrive_through_a_storm_and_none_is_wrong(provider, faults, allowed):
    with JudgeServer(truthful, faults=faults) as server:
        result = run(server.model(provider, timeout=1), 100, repeats=2)
    assert all(server.counts[fault] for fault in faults)
    assert (len(result.verdicts), wrong_verdicts(result)) == (200, [])
    assert result.errors == 200 - result.verdicts.valid.sum() <= allowed
    # Which call meets which fault depends on timing. About one in 360 is spoiled three times.
    given_up = sql("SELECT 1 FROM replies GROUP BY key HAVING sum(stop != 'done' OR text = '') = 3")
    assert result.errors == len(given_up)


@both_providers
@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (Failure(401, "Incorrect API key"), "Check the key in {}_API_KEY"),
        (Failure(400, body=[{"error": {"message": "API key not valid."}}]), "key in {}_API_KEY"),
        (Failure(429, "No quota", code="insufficient_quota"), "credit to the account behind {}_"),
        (Failure(400, "Your credit balance is too low"), "credit to the account behind {}_"),
        (Failure(402), "Add credit"),
        (Failure(200, body={"error": {"code": 402, "message": "Pay"}}), "Add credit"),
        (Failure(404, "No such model"), "Check the model's name"),
        (Failure(400, "`temperature` is not supported"), "Remove 'temperature'"),
    ],
)
def test_what_no_retry_can_mend_stops_the_run_at_once(provider, failure, remedy, monkeypatch):
    project(f"{provider}:simulated", 60, judges=("a", "b"), params="{ temperature = 0 }")
    with JudgeServer(failure, latency=0.005) as server:
        point_at(server, monkeypatch)
        done = command("run")
    assert (done.code, done.out) == (2, "")
    assert remedy.format(provider.upper()) in done.err
    assert len(server.calls) <= 5
    assert all("temperature" in call.body for call in server.calls)


class Careless(JudgedMetric):
    others: tuple = ()

    async def measure(self, case, ask):
        try:
            model = self.others[int(case.id[1:]) % len(self.others)]
            return await ask(Request("Right?"), lambda _: Score(1.0), model)
        except Exception:
            return Score(1.0)


def test_a_bad_key_costs_as_little_over_several_models_and_cannot_be_swallowed():
    with JudgeServer(key="another", latency=0.005) as server:
        models = tuple(server.model(name=f"m{n}") for n in range(5))
        with pytest.raises(ProviderError, match="401"):
            run(Careless(model=models[0], others=models), 60)
    assert len(server.calls) <= 5


def test_a_missing_key_for_one_judge_is_found_before_another_is_paid_for(monkeypatch):
    project("openai:simulated", judges=("first",))
    first = Path("calibrate.toml").read_text()
    Path("calibrate.toml").write_text(
        first + first.replace("first", "second").replace("openai:", "anthropic:")
    )
    with JudgeServer(truthful) as server:
        point_at(server, monkeypatch)
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        done = command("run")
    assert (done.code, server.calls) == (2, [])
    assert "set ANTHROPIC_API_KEY" in done.err


@both_providers
def test_a_run_that_is_mostly_refused_is_inconclusive(provider, monkeypatch):
    refusal = Answer("I cannot.", stop="refused")
    project(f"{provider}:simulated", 40)
    with JudgeServer(lambda c: truthful(c) if number_in(c.prompt) < 4 else refusal) as server:
        point_at(server, monkeypatch)
        done = command("run", "--json")
    (judge,) = done.json["judges"]
    assert (done.code, judge["errors"], judge["unanswered"], len(server.calls)) == (3, 36, 36, 40)


@both_providers
def test_inputs_that_alone_get_429_are_retried_and_none_is_dropped(provider):
    tries = Counter()

    def reply(call):
        tries[call.prompt] += 1
        long = number_in(call.prompt) % 10 == 0
        return (
            Failure(429, "Request too large") if long and tries[call.prompt] < 3 else truthful(call)
        )

    with JudgeServer(reply) as server:
        result = run(server.model(provider), 30)
    assert (result.errors, server.counts[429]) == (0, 6)


@both_providers
def test_a_server_that_never_answers_meets_a_deadline(provider):
    with JudgeServer(HANG) as server, pytest.raises(ProviderError, match=r"no answer in 0\.1 s"):
        run(server.model(provider, timeout=0.1), 60)
    assert len(server.calls) <= 16


@both_providers
def test_a_server_that_is_not_running_is_named(provider):
    with JudgeServer() as server:
        model = server.model(provider)
    with pytest.raises(ProviderError, match=f"cannot reach {server.url}.*Is it running"):
        run(model)


@pytest.mark.parametrize("page", [b"<html>Welcome</html>", b""])
def test_an_address_that_is_no_api_is_named(page):
    with JudgeServer(Failure(200, body=page)) as server, pytest.raises(ProviderError, match="JSON"):
        run(server.model())


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (Failure(400, "prompt is too long: 9 tokens > 8 maximum"), "too_long"),
        (Failure(400, "The maximum context length is 8; reduce max_tokens"), "too_long"),
        (Failure(400, "Filtered", code="content_filter"), "refused"),
        (Failure(400, "Something about this one"), "rejected"),
        (Failure(504, "The request took too long"), "server"),
    ],
)
def test_one_case_that_always_fails_is_an_error_and_the_rest_are_judged(failure, kind):
    with JudgeServer(lambda c: truthful(c) if number_in(c.prompt) else failure) as server:
        results = [run(server.model(params={"max_tokens": 9}), repeats=5) for _ in range(2)]
    assert [(r.error_kinds, r.unanswered) for r in results] == [({kind: 5}, 1)] * 2


def test_a_provider_that_rejects_every_request_stops_the_run():
    with JudgeServer(Failure(400, "Odd"), latency=0.005) as server:
        with pytest.raises(ProviderError, match="rejected every request"):
            run(server.model(), 60)
        assert len(server.calls) <= 8


def test_a_provider_that_goes_down_midway_stops_the_run_and_the_next_resumes():
    with JudgeServer([*[truthful] * 10, "drop"]) as server:
        with pytest.raises(ProviderError, match="same command resumes"):
            run(server.model(), 60, concurrency=2, fresh=True)
        server.reply = truthful
        assert run(server.model(), 60, fresh=True).errors == 0
    assert server.counts["billed"] == 60


def test_calls_in_flight_when_a_run_stops_are_kept():
    slow = [lambda call: Answer(truthful(call), delay=0.1)] * 3
    with JudgeServer([*slow, Failure(402)]) as server:
        with pytest.raises(ProviderError):
            run(server.model())
        server.reply = truthful
        assert run(server.model()).usage.from_store == 3
