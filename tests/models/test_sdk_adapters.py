"""Both adapters, through the real SDKs, against the simulated server."""

import asyncio
import json

import pytest

from calibrate import InputError, Request
from calibrate.models import resolve_model
from tests.support.judging import PRICES, both_providers, rubric, run, truthful, wrong_verdicts
from tests.support.server import Answer, Failure, JudgeServer

SCHEMA = {"type": "object", "properties": {"verdict": {"enum": ["yes", "no"]}}}


def complete(model, request=None):
    return asyncio.run(model.complete(request or Request("x" * 3999)))


def sent_by_the_sdk(provider, server):
    """The same request, as the SDK's own typed method sends it."""
    import anthropic
    import openai

    user = {"role": "user", "content": "Is it?"}
    if provider == "openai":
        schema = {"name": "verdict", "schema": SCHEMA, "strict": True}
        with openai.OpenAI(base_url=f"{server.url}/v1", api_key="k") as client:
            client.chat.completions.create(
                model="simulated",
                messages=[{"role": "system", "content": "Judge."}, user],
                response_format={"type": "json_schema", "json_schema": schema},
            )
    else:
        with anthropic.Anthropic(base_url=server.url, api_key="k") as client:
            client.messages.create(
                model="simulated",
                max_tokens=4096,
                system="Judge.",
                messages=[user],
                output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
            )
    return server.calls[-1]


@both_providers
def test_a_request_is_what_the_sdks_own_method_would_send(provider):
    with JudgeServer() as server:
        reply = complete(server.model(provider), Request("Is it?", "Judge.", SCHEMA))
        ours, theirs = server.calls[0], sent_by_the_sdk(provider, server)
    assert json.loads(reply.text) == {"verdict": "yes"}
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for header in ("content-type", "anthropic-version"):
        assert ours.headers.get(header) == theirs.headers.get(header)


@both_providers
def test_params_are_sent_as_given_and_nothing_else_is(provider):
    with JudgeServer() as server:
        complete(server.model(provider, params={"temperature": 0, "max_tokens": 9}))
    body = server.calls[0].body
    assert set(body) == {"model", "messages", "temperature", "max_tokens"}
    assert (body["temperature"], body["max_tokens"]) == (0, 9)


@both_providers
@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Answer('{"verdict": "yes"}', stop="truncated"), "truncated"),
        (Answer("No.", stop="refused"), "refused"),
        (Answer(None), "empty"),
        (Failure(200, body={"id": "x", "choices": [], "content": []}), "empty"),
        (Failure(200, body={"choices": [7], "content": [7]}), "malformed"),
    ],
)
def test_an_incomplete_reply_is_an_error_of_its_kind(provider, answer, kind):
    with JudgeServer(answer) as server:
        result = run(server.model(provider), 2)
    assert result.error_kinds == {kind: 2}
    assert result.unanswered == 2


@both_providers
def test_cached_tokens_are_counted_once_and_priced_apart(provider):
    with JudgeServer(Answer("y" * 39, cached_tokens=600)) as server:
        reply = complete(server.model(provider, prices={**PRICES, "cache_read": 0.1}))
    assert (reply.input_tokens, reply.output_tokens) == (1000, 10)
    assert reply.cost_usd == pytest.approx((400 * 1 + 600 * 0.1 + 10 * 5) / 1e6)


@pytest.mark.parametrize("model", ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"])
def test_a_known_model_costs_its_list_price(model):
    with JudgeServer("y" * 39) as server:
        reply = complete(server.model(*model.split(":")))
    assert reply.cost_usd == pytest.approx((1000 * 0.10 + 10 * 0.50) / 1e6)


@both_providers
def test_without_usage_the_cost_is_unknown_and_not_zero(provider):
    with JudgeServer(lambda call: Answer(truthful(call), usage=False)) as server:
        result = run(server.model(provider, prices=PRICES))
    assert result.usage.cost_usd is None
    assert "cost unknown" in repr(result)


@both_providers
def test_text_of_any_script_arrives_whole(provider):
    with JudgeServer(lambda call: call.prompt) as server:
        assert complete(server.model(provider), Request("é 日本 🙂\n")).text == "é 日本 🙂\n"


@both_providers
def test_a_refused_schema_falls_back_to_text_and_is_recorded(provider):
    refusal = Failure(400, "This model does not support structured outputs.")
    with JudgeServer(lambda call: refusal if call.schema else truthful(call)) as server:
        first, again = run(server.model(provider), 20), run(server.model(provider), 20)
    assert (first.errors, wrong_verdicts(first)) == (0, [])
    assert server.counts[400] <= 4
    assert first.usage.requests == len(server.calls)
    assert again.usage.schema_refused
    assert "refused structured output" in repr(again)


@both_providers
def test_an_unreadable_reply_never_causes_the_fallback(provider):
    with JudgeServer("I would rather not say.") as server:
        result = run(server.model(provider), 2)
    assert all(call.schema for call in server.calls)
    assert not result.usage.schema_refused


@both_providers
def test_no_schema_is_sent_where_the_user_says_so(provider):
    with JudgeServer(truthful) as server:
        result = run(server.model(provider, structured=False))
    assert [call.schema for call in server.calls] == [None] * 6
    assert not result.usage.schema_refused


def test_openai_gets_one_cache_key_for_a_judge():
    with JudgeServer(truthful) as server:
        run(server.model(prompt_cache=True))
    assert len({call.body["prompt_cache_key"] for call in server.calls}) == 1


def test_n_draws_a_cases_repeats_in_one_request():
    with JudgeServer(truthful) as server:
        result = run(server.model(n=8, prices=PRICES), 6, repeats=5)
        again = run(server.model(), 6, repeats=5)
    assert [call.body["n"] for call in server.calls] == [5] * 6
    assert (result.usage.requests, len(result.verdicts), wrong_verdicts(result)) == (6, 30, [])
    assert result.usage.input_tokens == sum(len(call.text) // 4 + 1 for call in server.calls)
    assert result.usage.repeated_responses == 0
    assert again.usage.from_store == 30


@pytest.mark.parametrize("most", [1, 2])
def test_samples_that_a_server_leaves_out_are_asked_for_again(most):
    served = iter(range(100))
    with JudgeServer(lambda c: truthful(c) | {"reason": next(served)}, most_choices=most) as server:
        result = run(server.model(n=4), 3, repeats=4)
    assert len(server.calls) == 12 // most
    assert len(result.verdicts.reason.counts()) == 12


def own_client(kind, url):
    import anthropic
    import openai

    if "Azure" in kind:
        return getattr(openai, kind)(azure_endpoint=url, api_key="own-key", api_version="v")
    if "OpenAI" in kind:
        return getattr(openai, kind)(base_url=f"{url}/v1", api_key="own-key")
    return getattr(anthropic, kind)(base_url=url, api_key="own-key")


@pytest.mark.parametrize("kind", ["OpenAI", "AsyncOpenAI", "AsyncAzureOpenAI", "AsyncAnthropic"])
def test_the_users_own_client_serves_run_after_run_without_its_own_retries(kind):
    name = "anthropic:mine" if "Anthropic" in kind else "openai:mine"
    with JudgeServer([Failure(500), truthful], key="own-key") as server:
        judge = rubric(resolve_model(name, client=own_client(kind, server.url)))
        results = [run(judge, fresh=True) for _ in range(2)]
    assert [(result.errors, wrong_verdicts(result)) for result in results] == [(0, [])] * 2
    assert results[0].usage.requests == 7
    assert server.counts["billed"] == 12
    assert ("/openai/deployments/mine/" in server.calls[0].path) == ("Azure" in kind)
    assert "own-key" not in repr(judge) + json.dumps(judge.definition())


@pytest.mark.parametrize(
    ("kind", "options", "path"),
    [
        ("Vertex", {"region": "r", "project_id": "p", "access_token": "t"}, "/mine:rawPredict"),
        ("Bedrock", {"aws_region": "r", "api_key": "t"}, "/model/mine/invoke"),
    ],
)
def test_a_cloud_client_sends_the_request_its_own_way(kind, options, path):
    import anthropic
    import httpx2

    seen = []

    def answer(request):
        seen.append(request)
        return httpx2.Response(200, json={"content": [{"type": "text", "text": "yes"}]})

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer))
    made = getattr(anthropic, f"AsyncAnthropic{kind}")
    client = made(base_url="http://127.0.0.1:1", http_client=http, **options)
    assert complete(resolve_model("anthropic:mine", client=client)).text == "yes"
    assert seen[0].url.path.endswith(path)
    assert "anthropic_version" in json.loads(seen[0].content)


@pytest.mark.parametrize(
    ("model", "options", "said"),
    [
        ("opnai:x", {}, "Did you mean 'openai'"),
        ("gpt-6-luna", {}, "openai:NAME"),
        ("openai: ", {}, "openai:NAME"),
        (None, {}, "no default model"),
        ("openai:x", {"base_url": "localhost:8000"}, "an address such as"),
        ("openai:x", {"base_url": "http://host:port/v1"}, "an address such as"),
        ("openai:x", {"params": {"n": 2}}, "set n beside params"),
        ("openai:x", {"params": {"temperature": float("nan")}}, "JSON values"),
        ("openai:x", {"prices": {"input": 1}}, "both"),
        ("openai:x", {"prices": {"input": -1, "output": 1}}, "input = -1"),
        ("openai:x", {"prices": {"inptu": 1}}, "Did you mean 'input'"),
        ("openai:x", {"timeout": 0}, "above 0"),
        ("openai:x", {"client": "sk"}, "client of the openai SDK"),
        ("anthropic:x", {"n": 2}, "one sample a request"),
    ],
)
def test_a_wrong_setting_is_named_before_any_call(model, options, said):
    with pytest.raises(InputError, match=said):
        resolve_model(model, **options)
