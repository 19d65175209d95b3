"""What a judge takes from its surroundings, and the settings that are no part of it."""

import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from calibrate import JudgedMetric, Request, Score, calibrate_judge
from calibrate.models import hosted
from tests.support.commands import command
from tests.support.judging import point_at, project, truthful
from tests.support.server import JudgeServer


@pytest.fixture
def server(monkeypatch):
    with patch.dict(os.environ), JudgeServer(truthful, key="dummy-key-123") as server:
        point_at(server, monkeypatch)
        yield server


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_reads_a_key_from_the_projects_env_file(encoding, server, monkeypatch):
    project("openai:simulated")
    monkeypatch.delenv("OPENAI_API_KEY")
    lines = f'export OPENAI_API_KEY="{server.key}"\r\nOPENAI_BASE_URL={server.url}/unused\r\n'
    Path(".env").write_bytes(lines.encode(encoding))
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert command("run").code == 0
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}


@pytest.mark.heavy
def test_a_job_without_the_key_or_the_gateways_address_passes_the_gate(server, monkeypatch):
    project("openai:simulated", 60)
    assert command("accept").code == 0
    shutil.rmtree(".calibrate")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert (command("gate").code, len(server.calls)) == (0, 60)
    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    assert "/other" in "".join(command("gate").out.split())
    assert len(server.calls) > 60


def test_taking_base_url_out_of_the_file_is_a_change_even_with_no_key(server, monkeypatch):
    project("openai:simulated", 60, base_url=f'"{server.url}/v1"', api_key_env='"OPENAI_API_KEY"')
    assert command("accept").code == 0
    project("openai:simulated", 60)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert command("gate").code == 3


FLEX = '{ service_tier = "flex" }'


def test_a_tier_is_sent_and_discards_nothing(server):
    project("openai:simulated", 60)
    command("accept")
    project("openai:simulated", 61, params=FLEX)
    assert (command("run").code, len(server.calls)) == (0, 61)
    assert server.calls[-1].body["service_tier"] == "flex"


def test_a_waiver_that_was_given_under_a_tier_stands(server):
    project("openai:simulated", 60, params=FLEX)
    server.reply = {"reason": "Simulated.", "verdict": "yes"}
    with hosted.keyed_with_all_params():
        command("accept", "--force", "--reason", "It passes everything.")
    assert "WAIVED" in command("gate").out


class Asking(JudgedMetric):
    version = "1"

    async def measure(self, case, ask):
        return await ask(Request(case.actual_output), lambda reply: Score(1.0))


def test_replies_that_were_filed_under_a_case_with_its_label_stay_in_use(server):
    rows = ({"id": n, "actual_output": f"Answer number {n}", "label": n % 2} for n in range(9))
    Path("cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    judge = Asking(model="openai:simulated")
    with patch("calibrate.calibration.gold.blinded", lambda _, cases, *rest, inside: (cases, {})):
        calibrate_judge(judge, "cases.jsonl", repeats=1)
    assert (calibrate_judge(judge, "cases.jsonl", repeats=1).usage.requests, len(server.calls)) == (
        0,
        9,
    )


def test_replies_and_a_lock_that_were_filed_under_a_tier_stay_in_use(server):
    project("openai:simulated", 60, params=FLEX)
    with hosted.keyed_with_all_params():
        command("accept")
    assert "flex" in Path("calibrate.lock").read_text()
    Path("calibrate.lock").rename("kept")
    assert (command("run").code, len(server.calls)) == (0, 60)
    Path("kept").rename("calibrate.lock")
    shutil.rmtree(".calibrate")
    assert (command("gate").code, len(server.calls)) == (0, 60)
