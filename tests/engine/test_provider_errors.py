"""Whose error it is, one case's or the run's, and whether waiting can cure it."""

import json
import shutil
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from calibrate import Case, GEval, ProviderError, Request, Score, calibrate_judge
from calibrate.engine import concurrency
from calibrate.metrics import JudgedMetric
from calibrate.models import resolve_model
from tests.support.judging import (
    both_providers,
    cases,
    hurry,
    label,
    number_in,
    rubric,
    run,
    truthful,
)
from tests.support.server import Failure, JudgeServer, valid_reply

TOO_LARGE = "Request too large on tokens per min (TPM): Limit 30000, Requested 37313."
DAILY = {"status": "RESOURCE_EXHAUSTED", "details": [{"violations": [{"quotaId": "PerDayFree"}]}]}


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    hurry(monkeypatch)


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (Failure(429, TOO_LARGE, code="rate_limit_exceeded"), "too_long"),
        (Failure(400, "Over the maximum context length", param="max_tokens"), "too_long"),
        (Failure(403, body=b"<html>You have been blocked</html>"), "rejected"),
        (
            Failure(400, "With response_format, too many", code="context_length_exceeded"),
            "too_long",
        ),
        (Failure(400, body={"error": {"message": "Odd", "input": "out of credit"}}), "rejected"),
        (Failure(400, "Cannot process 'my credit balance'"), "rejected"),
        (Failure(400, "Cannot process 'invalid model'"), "rejected"),
        (Failure(400, "Cannot process 'temperature'"), "rejected"),
        (Failure(400, "Cannot process 'json_schema'"), "rejected"),
        (Failure(500, "Could not look up the spend limit"), "server"),
    ],
)
def test_one_cases_error_is_its_alone_whatever_it_echoes(failure, kind):
    text = "Answer number 0. My credit balance, an invalid model, temperature, json_schema."
    given = [Case(id="c0", actual_output=text), *cases(6)[1:]]
    with JudgeServer(lambda c: truthful(c) if number_in(c.prompt) else failure) as server:
        judge = rubric(server.model(params={"temperature": 0, "max_tokens": 200}))
        result = calibrate_judge(judge, given, [label(n) for n in range(6)], repeats=4)
    assert result.error_kinds == {kind: 4}
    assert all(call.schema for call in server.calls)
    assert kind == "server" or len(server.calls) == 24


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (Failure(429, body=[{"error": {"message": "Quota", **DAILY}}]), "quota is spent"),
        (Failure(429, "Limit reached on requests per day (RPD)"), "quota is spent"),
        (Failure(429, headers={"retry-after": "7200"}), "quota is spent"),
        (Failure(403, body=b"<html>Blocked</html>"), "rejected every request"),
        (Failure(403, "No", code="permission_error"), "api_key_env"),
        (Failure(400, "Unsupported", param="temperature"), 'reasoning_effort = "none"'),
    ],
)
def test_an_error_of_the_whole_run_stops_it_and_says_why(failure, said):
    with JudgeServer(failure, latency=0.005) as server, pytest.raises(ProviderError, match=said):
        run(server.model(params={"temperature": 0}), 40)
    assert len(server.calls) <= 8


def test_a_daily_limit_that_refills_within_seconds_is_waited_for():
    limited = Failure(429, "Requests per day (RPD)", headers={"retry-after-ms": "5"})
    with JudgeServer([limited, truthful]) as server:
        assert run(server.model()).errors == 0


@pytest.mark.parametrize(("quiet", "shown"), [(0.02, 1), (10, 0)])
def test_a_long_wait_shows_the_providers_reason_once(quiet, shown, monkeypatch, capsys):
    monkeypatch.setattr(concurrency, "QUIET_WAIT", quiet)
    busy = Failure(429, "Slow down, please", headers={"retry-after-ms": "30"})
    with JudgeServer([busy, busy, truthful]) as server:
        run(server.model())
    assert capsys.readouterr().err.count("answered 429: Slow down, please") == shown


class Growing(JudgedMetric):
    async def measure(self, case, ask):
        keys = {f"item_{n}": {"type": "string"} for n in range(int(case.id[1:]))}
        return await ask(Request(case.id, schema={"properties": keys}), lambda _: Score(1.0))


def test_only_schemas_as_large_as_a_refused_one_are_left_out():
    def reply(call):
        large = call.schema and len(call.schema["properties"]) > 2
        return Failure(400, "The compiled grammar is too large") if large else "yes"

    with JudgeServer(reply) as server:
        result = run(Growing(model=server.model("anthropic")), 6, repeats=2, concurrency=1)
    assert (result.errors, server.counts[400], result.usage.schema_refused) == (0, 1, True)
    assert {call.prompt for call in server.calls if not call.schema} == {"c3", "c4", "c5"}


def test_openrouter_without_logprobs_falls_back_and_keeps_the_users_params():
    nobody = Failure(404, "No endpoints found that can handle the requested parameters.")
    with JudgeServer(lambda c: nobody if "logprobs" in c.body else valid_reply(c)) as server:
        model = server.model("openrouter", params={"temperature": 0})
        result = run(GEval("It is right.", model=model), 2)
    assert (result.errors, result.usage.logprobs_refused) == (0, True)
    assert all("temperature" in call.body for call in server.calls)


def said(usage):
    message = {"content": json.dumps({"verdict": "yes"})}
    return Failure(200, body={"choices": [{"message": message}], "usage": usage})


def test_openrouters_own_figure_for_the_cost_is_used():
    with JudgeServer(said({"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25})) as server:
        assert run(server.model("openrouter", "some/model"), 2).usage.cost_usd == 0.5


@pytest.mark.parametrize(
    ("words", "read", "error"),
    [(3000, 4096, "too_long"), (9000, 5000, "too_long"), (3000, 3700, None)],
)
def test_a_prompt_that_ollama_cut_is_an_error(words, read, error):
    with JudgeServer(said({"prompt_tokens": read, "completion_tokens": 5})) as server:
        case = Case(id="c", actual_output="word " * words)
        result = calibrate_judge(rubric(server.model("ollama")), [case], ["pass"], repeats=1)
    assert result.error_kinds == ({error: 1} if error else {})


def test_a_batch_over_the_accounts_queue_limit_goes_again_in_smaller_ones():
    error = {"code": "token_limit_exceeded", "message": "Limit: 3,000 enqueued tokens."}
    with JudgeServer(truthful) as server:
        handle, sizes = server.batches.handle, server.batches.sizes

        def limited(method, path, *rest):
            if (
                method == "GET"
                and "/batches/" in path
                and sizes[int(path.rpartition("_")[2]) - 1] > 12
            ):
                return {"status": "failed", "errors": {"data": [error]}}
            return handle(method, path, *rest)

        server.batches.handle = limited
        result = run(server.model(), 30, batch=True)
    assert (result.errors, result.usage.requests, sizes[0], sum(sizes[1:])) == (0, 30, 30, 30)


@both_providers
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_untrusted_certificate_is_named(provider):
    making = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=127.0.0.1"
    subprocess.run(making.split(), capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.handle_request, daemon=True).start()
        model = resolve_model(f"{provider}:m", base_url=f"https://127.0.0.1:{server.server_port}")
        with pytest.raises(ProviderError, match=r"not trusted: self.signed.*SSL_CERT_FILE"):
            run(model, 1)
