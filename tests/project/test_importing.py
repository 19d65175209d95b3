"""The project's own code is imported from its own folder, and a gate imports it with no key."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from calibrate import Case, load_judge
from tests.support import own
from tests.support.commands import command
from tests.support.own import edit, write
from tests.support.scripted import score

JUDGE = """
from keyed_client import client
def judge(case):
    with open("calls.log", "a") as log:
        print(getattr(client, "api_key", client), file=log)
    return int(case.actual_output[8:-1]) % 3 > 0
"""
TABLE = '[judges.j]\nmetric = "keyed_judge:judge"\nversion = "1"\n'
GOLD = 'cases = "cases.jsonl"\nlabels = "labels.csv"\ncriterion = "correct"\nrepeats = 1\n'
CLIENTS = {
    "GATEWAY_TOKEN": "import os\nclient = os.environ['GATEWAY_TOKEN']",
    "OPENAI_API_KEY": "import openai\nclient = openai.OpenAI(base_url='http://127.0.0.1:9/v1')",
    "TEAM_API_KEY": "import os\nif not (client := os.getenv('TEAM_API_KEY')):\n"
    "    raise ValueError('1 validation error\\nteam_api_key\\n  Field required')",
}


@pytest.fixture(autouse=True)
def new_process():
    def forget():
        for name in ("keyed_judge", "keyed_client"):
            sys.modules.pop(name, None)

    yield forget
    forget()


@pytest.mark.parametrize("variable", CLIENTS)
def test_a_client_built_on_import_needs_no_key_until_a_call(variable, monkeypatch, new_process):
    own.write_gold(45)
    write("keyed_judge.py", JUDGE)
    write("keyed_client.py", CLIENTS[variable])
    write("calibrate.toml", TABLE + GOLD)
    monkeypatch.setenv(variable, "dummy-key-123")
    assert command("accept").code == 0
    shutil.rmtree(".calibrate")
    write("calls.log", "")
    new_process()
    monkeypatch.setenv(variable, "")
    monkeypatch.delenv(variable)
    assert (command("gate").code, variable in os.environ) == (0, False)

    edit("keyed_judge.py", "% 3 > 0", "% 3 != 0")
    done = command("gate")
    assert (done.code, f"set {variable}." in " ".join(done.out.split())) == (3, True)
    assert Path("calls.log").read_text() == ""

    monkeypatch.setenv(variable, "dummy-key-456")
    assert command("gate").code == 0
    assert set(Path("calls.log").read_text().split()) == {"dummy-key-456"}


def test_an_import_that_fails_for_another_reason_says_so():
    write("keyed_judge.py", "import os\nos.environ['GATEWAY_TOKEN']\nos.environ['GATEWAY_URL']")
    write("calibrate.toml", TABLE)
    done = command("run")
    assert (done.code, "GATEWAY_URL" in done.err) == (2, True)
    assert "GATEWAY_TOKEN" not in os.environ


def test_two_projects_may_name_their_modules_alike():
    for folder, verdict in (("strict", False), ("lax", True)):
        write(f"{folder}/keyed_client.py", f"VERDICT = {verdict}")
        write(
            f"{folder}/keyed_judge.py", "from keyed_client import *\njudge = lambda case: VERDICT"
        )
        write(f"{folder}/calibrate.toml", TABLE)
    judges = [load_judge("j", f"{folder}/calibrate.toml") for folder in ("strict", "lax", "strict")]
    assert [score(judge, Case(actual_output="a")).value for judge in judges] == [0, 1, 0]
