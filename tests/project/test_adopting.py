"""`calibrate init` from a team's own prompt file and labels sheet."""

import json
import tomllib
from pathlib import Path

from tests.support import own
from tests.support.commands import command
from tests.support.own import write
from tests.support.server import JudgeServer


def table():
    return tomllib.loads(Path("calibrate.toml").read_text())["judges"]["judge"]


def test_the_table_that_it_writes_runs_as_it_is(monkeypatch):
    own.write_gold(30)
    write("prompts/judge.json", json.dumps(own.MESSAGES))
    files = ["--prompt", "prompts/judge.json", "--labels", "labels.csv", "--cases", "cases.jsonl"]
    assert command("init", *files, "--model", "openai:simulated").code == 0
    assert len(Path("calibrate.toml").read_text().splitlines()) < 15
    assert not Path("annotations").exists()
    with JudgeServer(own.reply) as server:
        done = command("run", "--base-url", f"{server.url}/v1", "--repeats", 1, "--json")
    found = {one["criterion"]: one["kappa"]["value"] for one in done.json["judges"]}
    assert found == {"correct": 1, "concise": 1}


def test_one_sheet_may_hold_the_cases_and_a_column_for_each_criterion():
    write("judge.txt", 'Q: {question}\nA: {answer} {tone}\nSay {{"polite": true, "depth": 3}}')
    write("s.csv", "id,question,answer,polite,depth\n1,a,b,yes,1\n2,c,d,no,5\n")
    done = command("init", "--prompt", "judge.txt", "--labels", "s.csv")
    assert table()["verdicts"] == {"depth": {"path": "depth", "scale": "1-5"}, "polite": "polite"}
    assert table()["variables"]["question"] == "input"
    assert (table()["syntax"], table()["cases"]) == ("format", "s.csv")
    assert "which field fills 'tone'" in done.out


def test_a_project_that_exists_is_kept_and_shown_the_table():
    write("calibrate.toml", "# mine\n")
    write("judge.txt", 'Is {{ output }} right? Say {"right": true}')
    write("s.csv", "id,output,label\n1,a,pass\n2,c,fail\n")
    done = command("init", "--prompt", "judge.txt", "--labels", "s.csv")
    assert Path("calibrate.toml").read_text() == "# mine\n"
    assert 'verdicts = { verdict = "right" }' in done.out
