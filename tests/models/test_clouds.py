"""Azure, Bedrock and Vertex: the real SDKs, dummy credentials and the simulated server."""

import os
import shutil
import sys

import pytest

from calibrate import ProviderError
from calibrate.models import resolve_model
from tests.support.commands import command
from tests.support.judging import project, run, truthful
from tests.support.server import JudgeServer

KEY = "dummy-cloud-key"
CLOUDS = {
    "azure:gpt-6-luna": (
        "AZURE_OPENAI_ENDPOINT",
        "AZURE_OPENAI_API_KEY",
        "/openai/v1/chat/completions",
    ),
    "bedrock:us.anthropic.claude-haiku-5-5": (
        "ANTHROPIC_BEDROCK_BASE_URL",
        "AWS_BEARER_TOKEN_BEDROCK",
        "/model/us.anthropic.claude-haiku-5-5/invoke",
    ),
    "vertex:claude-haiku-5-5": (
        "ANTHROPIC_VERTEX_BASE_URL",
        "VERTEX_ACCESS_TOKEN",
        "/projects/mine/locations/here/publishers/anthropic/models/claude-haiku-5-5:rawPredict",
    ),
}


@pytest.fixture
def server(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUD_ML_", "VERTEX_")):
            monkeypatch.delenv(name)
    isolated = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_GCE_CHECK": "true",
        "CLOUDSDK_CONFIG": str(tmp_path),
        "AWS_REGION": "here",
        "CLOUD_ML_REGION": "here",
        "ANTHROPIC_VERTEX_PROJECT_ID": "mine",
    }
    for name, value in isolated.items():
        monkeypatch.setenv(name, value)
    with JudgeServer(truthful) as server:
        yield server


@pytest.mark.parametrize("model", CLOUDS)
@pytest.mark.heavy
def test_a_cloud_judge_is_priced_and_accepted_and_then_gated_with_no_client(
    model, server, monkeypatch
):
    address, key, path = CLOUDS[model]
    project(model, 60)
    server.key = KEY
    monkeypatch.setenv(address, server.url)
    monkeypatch.setenv(key, KEY)
    (judge,) = command("run", "--json", "--max-cost", 1).json["judges"]
    assert (judge["kappa"]["value"], {call.path for call in server.calls}) == (1, {path})
    assert judge["usage"]["cost_usd"] > 0
    assert command("accept").code == 0
    shutil.rmtree(".calibrate")
    monkeypatch.delenv(key)
    for name in ("openai", "anthropic"):  # so that no client can be built
        monkeypatch.setitem(sys.modules, name, None)
    assert (command("gate").code, len(server.calls)) == (0, 60)


def test_bedrock_signs_with_aws_credentials(server, monkeypatch):
    pytest.importorskip("boto3")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "DUMMYID")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEY)
    assert run(resolve_model("bedrock:m", region="there"), 2).errors == 0
    assert server.calls[0].key.startswith("AWS4-HMAC-SHA256 Credential=DUMMYID/")
    assert "/there/bedrock/" in server.calls[0].key


def test_vertex_signs_in_with_googles_credentials(server, monkeypatch):
    class Dummy:
        token, expired = None, False

        def refresh(self, _):
            self.token = KEY

    monkeypatch.setattr(pytest.importorskip("google.auth"), "default", lambda **_: (Dummy(), None))
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", server.url)
    assert run(resolve_model("vertex:m"), 2).errors == 0
    assert server.calls[0].key == KEY


@pytest.mark.parametrize("model", ["bedrock:m", "vertex:m"])
def test_another_address_is_sent_no_cloud_credentials(model, server, monkeypatch):
    for name in ("AWS_BEARER_TOKEN_BEDROCK", "VERTEX_ACCESS_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)
    assert run(resolve_model(model, base_url=server.url), 2).errors == 0
    assert KEY not in str(server.calls[0].headers)


def test_bedrocks_name_for_a_model_has_bedrocks_price():
    assert resolve_model("anthropic:us.anthropic.claude-haiku-5-5").price(1000, 0) == pytest.approx(
        0.00011
    )


def test_a_missing_region_is_named(server, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.setenv("MY_KEY", KEY)
    with pytest.raises(ProviderError, match="set `region` or AWS_REGION"):
        run(resolve_model("bedrock:m", base_url=server.url, api_key_env="MY_KEY"))
