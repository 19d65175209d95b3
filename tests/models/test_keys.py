"""Where a key goes, and where it must not."""

from pathlib import Path

import pytest

from calibrate import InputError, ProviderError
from calibrate.models import resolve_model
from tests.support.commands import command
from tests.support.judging import both_providers, counting, point_at, project, run, truthful
from tests.support.server import Failure, JudgeServer

KEY = "made-up-key-0123456789"


@pytest.fixture
def vendors(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        for vendor in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{vendor}_{name}", KEY)
            monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"X-Gateway: {KEY}")


@both_providers
@pytest.mark.usefixtures("vendors")
def test_a_base_url_gets_nothing_that_was_meant_for_the_vendor(provider):
    with JudgeServer(truthful) as server:
        run(server.model(provider), 1)
    assert KEY not in str(server.calls[0].headers)


@both_providers
def test_a_base_url_gets_the_key_that_is_named_for_it(provider, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", f"{KEY}\n")
    with JudgeServer(truthful, key=KEY) as server:
        assert run(server.model(provider, api_key_env="GATEWAY_KEY")).errors == 0


@both_providers
def test_a_redirect_is_not_followed(provider, monkeypatch):
    with JudgeServer() as other:
        moved = Failure(307, headers={"location": f"{other.url}/v1/messages"})
        with JudgeServer(moved) as server, pytest.raises(ProviderError, match="base_url"):
            run(server.model(provider))
    assert other.calls == []


@pytest.mark.parametrize("provider", ["gemini", "openrouter", "ollama", "vllm"])
@pytest.mark.usefixtures("vendors")
def test_a_compatible_provider_sends_its_own_key_only(provider, monkeypatch):
    with JudgeServer(truthful, key="its-own") as server:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own")
        assert run(f"{provider}:family/name:7b", 1).errors == 0
    assert server.calls[0].model == "family/name:7b"
    assert KEY not in str(server.calls[0].headers)


@pytest.mark.parametrize(
    ("provider", "needed"),
    [("gemini", True), ("openrouter", True), ("ollama", False), ("vllm", False)],
)
@pytest.mark.usefixtures("vendors")
def test_only_a_provider_in_the_cloud_needs_a_key(provider, needed, monkeypatch):
    monkeypatch.delenv(f"{provider.upper()}_API_KEY", raising=False)
    model = resolve_model(f"{provider}:name")
    if needed:
        with pytest.raises(ProviderError, match=f"set {provider.upper()}_API_KEY"):
            model.check()
    else:
        assert model.check() is None


def test_openrouter_is_told_not_to_drop_params():
    with JudgeServer(truthful) as server:
        run(server.model("openrouter", params={"seed": 1, "provider": {"order": ["a"]}}), 1)
    assert server.calls[0].body["provider"] == {"require_parameters": True, "order": ["a"]}


@both_providers
@pytest.mark.parametrize("echo", ["reply", "error", "401"])
def test_a_key_that_the_server_echoes_is_in_no_file_or_output(provider, echo, monkeypatch):
    replies = {
        "reply": lambda call: truthful(call) | {"reason": call.key},
        "error": lambda call: Failure(413, f"too large for {call.key}"),
        "401": lambda call: Failure(401, f"bad key {call.key}"),
    }
    project(f"{provider}:simulated")
    with JudgeServer(replies[echo], key=KEY) as server:
        point_at(server, monkeypatch)
        done = [command("run", "--json", "--out", "verdicts.csv"), command("accept")]
    assert server.calls[0].key == KEY
    assert not any(KEY in one.out + one.err for one in done)
    assert not any(
        KEY.encode() in path.read_bytes() for path in Path().rglob("*.*") if path.is_file()
    )


def test_a_key_in_the_users_own_exception_is_hidden(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", KEY)
    model, _ = counting(lambda _: {}[KEY])
    assert list(run(model).verdicts.reason.counts()) == ["KeyError: '[key]'"]


@pytest.mark.parametrize(
    "options",
    [
        {"api_key_env": KEY},
        {"params": {"api_key": KEY}},
        {"params": {"extra_headers": {"Authorization": KEY}}},
        {"base_url": f"https://me:{KEY}@127.0.0.1/v1"},
        {"base_url": f"https://127.0.0.1/v1?key={KEY}"},
    ],
)
def test_a_key_among_the_settings_is_refused_without_being_shown(options):
    with pytest.raises(InputError) as refusal:
        resolve_model("openai:name", **options)
    assert KEY not in str(refusal.value)
