"""No edit changes a request or a score while the gate takes the judge for the accepted one."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calibrate import load_judge
from calibrate.data.cases import read_cases
from tests.support import own
from tests.support.commands import command
from tests.support.own import write
from tests.support.scripted import scores
from tests.support.server import JudgeServer

# In these files, <a|b|c> is a part that may be edited: the first choice is the accepted one.
COMMON = """[judges.j]
cases = "cases.jsonl"
labels = "labels.csv"
repeats = 1
min_kappa = -1
"""
HOSTED = """model = "openai:<m|terse>"
base_url = "URL/v1"
params = { temperature = <0|0.0|1>, response_format = { type = "json_schema", json_schema = { \
name = "v", schema = { properties = { <a = {}, b = {}|b = {}, a = {}> } } } }, \
safety = { threshold = "<low|high>" } }
"""
JUDGES = {
    "prompt": {
        "calibrate.toml": COMMON
        + HOSTED
        + """metric = "prompt"
messages_file = "p/j.json"
variables = { x = "<input|actual_output|metadata.plan>" }
verdicts.correct = { path = "<correct|scores.concise>", pass_label = "<yes|no>" }
verdicts.concise = { path = "scores.concise", scale = "<1-5|0-5>" }
""",
        "p/j.json": """[{"role": "<system|user>", "content_file": "s.txt"},
{"role": "user", "content": "<a|a |a\\r\\n|a\\n|A>"<|, "name": "n">},
{"role": "user", "content": "{{ actual_output }} {{ x }}< |\\n>"}]""",
        "p/s.txt": "< |\t>Grade. {% include 'rules.txt' %}<\n|\n\n>",
        "p/rules.txt": "<Strict|lenient|Strict >",
    },
    "class": {
        "calibrate.toml": COMMON
        + HOSTED
        + 'metric = "edited:<Mine|Other>"\ncriterion = "correct"\nsort_key = "<correct|scores>"\n',
        "edited.py": """from edited_base import Base
class Mine(Base):
    version = "1"
class Other(Mine):
    def system(self):
        return "lenient"
""",
        "edited_base.py": """import json, pathlib
from calibrate import JudgedMetric, Request, Score
RULES = pathlib.Path("rules.txt").read_text()
class Base(JudgedMetric):
    sort_key: str = ""
    def system(self):
        return RULES + "<.|!>" + open("late.txt").read()
    async def measure(self, case, ask):
        request = Request(case.actual_output, system=self.system())
        text = await ask(request, lambda reply: reply.text)
        return Score(float(<|not >json.loads(text)[self.sort_key] is True))
""",
        "rules.txt": "<Strict|lenient>",
        "late.txt": "<a|b>",
    },
    "function": {
        "calibrate.toml": COMMON
        + 'metric = "edited:<one|two>"\ncriterion = "correct"\nversion = "1"\n'
        + 'pass_label = "<pass|no>"\n',
        "edited.py": """import functools, importlib, os
from concurrent.futures import ThreadPoolExecutor
@functools.cache
def cached():
    return int(open("cached.txt").read())
def threaded():
    return int(open("threaded.txt").read())
def make(shift):
    def judge(case):
        from edited_base import LAZY
        named = importlib.import_module("edited_" + "named").N
        with ThreadPoolExecutor(1) as pool:
            total = pool.submit(threaded).result() + cached() + LAZY + named + shift + <0|1>
        return (int(case.id[1:]) + total + len(os.listdir("shots"))) % 3 == 1
    return judge
one, two = make(0), make(1)
""",
        "edited_base.py": "LAZY = <0|1>",
        "edited_named.py": "N = <0|1>",
        "cached.txt": "<0|1>",
        "threaded.txt": "<0|1>",
        "shots/a.txt": "",
        "shots/<a|b>.txt": "",
    },
}


def lay_out(files, url, edits):
    """Write the files, with part N at its choice `edits[N]`. Returns the number of parts."""

    parts = []

    def choose(found):
        parts.append(choices := found[1].split("|"))
        return choices[edits.get(len(parts) - 1, 0) % len(choices)]

    shutil.rmtree("shots", ignore_errors=True)
    for pair in files.items():
        name, text = (re.sub(r"<([^<>]*\|[^<>]*)>", choose, one) for one in pair)
        write(name, text.replace("URL", url))
    return len(parts)


def forget():
    for name in ("edited", "edited_base", "edited_named"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("kind", "examples"),
    [("function", 4), *(pytest.param(kind, 60, marks=pytest.mark.heavy) for kind in JUDGES)],
)
def test_an_edit_that_changes_a_request_or_a_score_is_a_changed_judge(kind, examples, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    own.write_gold(12)
    cases, files, noticed = read_cases("cases.jsonl").cases[:3], JUDGES[kind], []

    def behaviour():
        """What the judge really sends and scores, found with no lock and no stored reply."""
        forget()
        server.calls.clear()
        found = scores(load_judge("j"), cases)
        forget()
        return found, [json.dumps(call.body) for call in server.calls]

    with JudgeServer(own.reply) as server:
        parts = lay_out(files, server.url, {})
        before = behaviour()
        assert command("accept", "--force", "--reason", "Few labels").code == 0
        assert "not re-measured" in command("gate").out
        edit = st.dictionaries(st.integers(0, parts - 1), st.integers(1, 4), min_size=1, max_size=2)

        @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
        @given(edit)
        def check(edits):
            lay_out(files, server.url, edits)
            if behaviour() != before:
                done = command("gate", "--max-calls", 0)
                assert done.code == 2 or ("Changed:" in done.out and "not re-m" not in done.out)
                noticed.append(done.code)

        check()
    forget()
    assert Path("calibrate.lock").exists()
    assert sum(code != 2 for code in noticed) >= examples / 4
