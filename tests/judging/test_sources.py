"""However a judge comes by its prompt or its settings, an edit to them makes it another judge."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from calibrate import Case, calibrate_judge, metric
from calibrate.metrics.identity import fingerprint
from tests.support.commands import command
from tests.support.own import write

FUNCTION = 'metric = "finding_judge:judge"'
JUDGE = "\ndef judge(case):\n    return word() in case.actual_output\n"
PYTHON = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    found = open("p.txt").read() in asked["case"]["actual_output"]
    print(json.dumps({"id": asked["id"], "verdict": found}), flush=True)
"""
NODE = """
import { createInterface } from "node:readline";
for await (const line of createInterface({ input: process.stdin })) {
  const { id, case: given } = JSON.parse(line);
  console.log(JSON.stringify({ id, verdict: given.actual_output.includes(word) }));
}
"""
SHELL = r"""
while read -r line; do
  id=${line#*: }; case "$line" in *$W*) v=true;; *) v=false;; esac
  echo "{\"id\": ${id%%,*}, \"verdict\": $v}"
done
"""
MODULES = {"v1.mjs": 'export default "GOOD"', "v2.mjs": 'export default "POOR"'}


def run_by(*words):
    if not shutil.which(words[0]):
        return None
    return f'metric = "command"\ncommand = {json.dumps(words)}'


def function(code, files):
    return FUNCTION, {"finding_judge.py": code + JUDGE, **files}


WAYS = {
    "a dot folder": (
        *function("word = lambda: open('.config/p.txt').read()", {".config/p.txt": "GOOD"}),
        {".config/p.txt": "POOR"},
    ),
    "the newest of several": (
        *function(
            "import glob\nword = lambda: open(max(glob.glob('p?.txt'))).read()", {"p1.txt": "GOOD"}
        ),
        {"p2.txt": "POOR"},
    ),
    "another process": (
        *function(
            "import subprocess\nword = lambda: subprocess.check_output(['sh', 'w.sh'], text=True)",
            {"w.sh": "printf x >> used.txt; cat p.txt", "p.txt": "GOOD"},
        ),
        {"p.txt": "POOR"},
    ),
    "an isolated Python": (
        run_by(sys.executable, "-I", "j.py"),
        {"j.py": PYTHON, "p.txt": "GOOD"},
        {"p.txt": "POOR"},
    ),
    "a shell's variable": (
        run_by("sh", "bin/j.sh"),
        {"bin/j.sh": 'H=bin\nW=$(cat "$H/../texts/p.txt")' + SHELL, "texts/p.txt": "GOOD"},
        {"texts/p.txt": "POOR"},
    ),
    "a shell's glob": (
        run_by("sh", "j.sh"),
        {"j.sh": "W=$(cat texts/*.txt)" + SHELL, "texts/p.txt": "GOOD"},
        {"texts/q.txt": "?!"},
    ),
    "an import map": (
        run_by("node", "j.mjs"),
        {"j.mjs": 'import word from "#p";' + NODE, **MODULES}
        | {"package.json": '{"imports": {"#p": "./v1.mjs"}}'},
        {"package.json": '{"imports": {"#p": "./v2.mjs"}}'},
    ),
}


@pytest.fixture(autouse=True)
def _forget():
    yield
    sys.modules.pop("finding_judge", None)


def accepted(table, files, names="j"):
    if table is None:
        pytest.skip("needs a program that is not installed")
    rows = ({"id": n, "actual_output": ["POOR", "GOOD"][n % 2], "label": n % 2} for n in range(30))
    write("cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    rest = 'version = "1"\ncases = "cases.jsonl"\nrepeats = 1\n'
    write("calibrate.toml", "".join(f"[judges.{name}]\n{table}\n{rest}" for name in names))
    for name, text in files.items():
        write(name, text)
    assert command("accept").code == 0


def gated(*names):
    done = command("gate", *names, "--json")
    return done.code, done.json["judges"][0]["usage"]["requests"]


@pytest.mark.heavy
@pytest.mark.parametrize(("table", "files", "edits"), WAYS.values(), ids=WAYS)
def test_an_edit_is_seen_and_nothing_else_is(table, files, edits):
    accepted(table, files)
    write("notes.md", "Unrelated.")
    assert gated() == (0, 0)
    for name, text in edits.items():
        write(name, text)
    assert gated() == (1, 30)


@pytest.mark.heavy
def test_a_prompt_that_one_judge_loaded_counts_for_the_other():
    code = """
from functools import cached_property
class Settings:
    @cached_property
    def prompt(self):
        return open("p.txt").read()
settings = Settings()
word = lambda: settings.prompt
"""
    accepted(*function(code, {"p.txt": "GOOD"}), names="ab")
    locked = json.loads(Path("calibrate.lock").read_text())["judges"]
    assert ["p.txt" in str(locked[name]["definition"]) for name in "ab"] == [True, True]


@pytest.mark.heavy
def test_neither_a_file_of_keys_nor_one_that_it_replaces_is_part_of_it():
    code = """
import os, threading
lock = threading.Lock()
def word():
    with lock:
        used = open("used.json").read() + open("secrets.toml").read()[:1]
        with open("used.tmp", "w") as file:
            file.write(used)
        os.replace("used.tmp", "used.json")
    return open("secrets.txt").read()
"""
    subprocess.run(["git", "init", "-q"], check=True)
    files = {".gitignore": "secrets.toml", "secrets.toml": "a", "secrets.txt": "GOOD"}
    accepted(*function(code, files | {"used.json": ""}))
    Path("secrets.toml").unlink()
    assert gated() == (0, 0)
    write("secrets.toml", "b")
    write("secrets.txt", "POOR")
    assert gated() == (1, 30)


class Finder:
    def __init__(self, word):
        self.settings, self.calls, self.seen = {}, 0, {}
        self.use(word)

    def use(self, word):
        self.settings = {"word": word}

    def __call__(self, case):
        self.calls += 1
        self.seen[case.id] = True
        return self.settings["word"] in case.actual_output


def with_a_table(word):
    table, asked = [{"word": word}], []
    return lambda case: asked.append(case.id) or table[0]["word"] in case.actual_output


def with_a_flag(word):
    strict = word == "GOOD"
    return lambda case: strict == ("GOOD" in case.actual_output)


def with_a_keyword(word):
    return lambda case, *, word=word: word in case.actual_output


@pytest.mark.parametrize(
    "make", [Finder, lambda word: Finder(word).__call__, with_a_table, with_a_flag, with_a_keyword]
)
def test_code_built_in_python_is_known_by_its_settings_and_not_by_its_state(make):
    good, poor = (metric(make(word), version="1", name="j") for word in ("GOOD", "POOR"))
    cases, before = [Case(id="a", actual_output="GOOD")], fingerprint(good)
    judged = [calibrate_judge(one, cases, ["pass"], repeats=1) for one in (good, poor, good)]
    assert [(one.agreement.value, one.usage.requests) for one in judged] == [(1, 1), (0, 1), (1, 0)]
    assert fingerprint(good) == before
