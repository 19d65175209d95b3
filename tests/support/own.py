"""A team that already has a judge of two criteria: its prompt, cases and labels, in git."""

import json
import re
import subprocess
from pathlib import Path

from tests.support.commands import command

MESSAGES = [
    {"role": "system", "content": 'Grade it.\r\n Reply as {"correct": true}.\n'},
    {"role": "user", "content": "Q: 1+1\nA: 2"},
    {"role": "assistant", "content": '{"correct": true, "scores": {"concise": 5}}'},
    {"role": "user", "content": "Plan: {{ plan }}\nQ: {{ input }}\nA: {{ answer }}\n"},
]
TABLE = """[judges.support]
metric = "prompt"
model = "openai:simulated"
base_url = "URL/v1"
api_key_env = "JUDGE_KEY"
messages_file = "prompts/judge.json"
variables = { answer = "actual_output", plan = "metadata.plan" }
verdicts = { correct = "correct", concise = { path = "scores.concise", scale = "1-5" } }
reason = "analysis"
cases = "cases.jsonl"
labels = "labels.csv"
repeats = 2
"""
CASES = 45


def truth(n):
    return n % 3 > 0, n % 5 + 1


def reply(call):
    """Right on every case. Told to be lenient it passes all, and told to be terse it rates 5."""
    correct, concise = truth(int(re.search(r"\[(\d+)\]", json.dumps(call.body["messages"]))[1]))
    system = json.dumps(call.body)
    scores = {"concise": 5 if "terse" in system else concise}
    return {"analysis": "Checked.", "correct": correct or "lenient" in system, "scores": scores}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, newline="")


def edit(name, old, new):
    text = Path(name).read_bytes().decode()
    assert old in text
    write(name, text.replace(old, new))


def write_gold(cases=CASES):
    rows = (
        {"id": f"c{n}", "input": "Why?", "actual_output": f"Answer [{n}]", "plan": "pro"}
        for n in range(cases)
    )
    write("cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    labels = (
        f"c{n},correct,{'pass' if truth(n)[0] else 'fail'}\nc{n},concise,{truth(n)[1]}\n"
        for n in range(cases)
    )
    write("labels.csv", "id,criterion,label\n" + "".join(labels))


def release(run=command):
    """Accept, commit to main, and start a branch."""
    done = run("accept")
    assert done.code == 0, done.out + done.err
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init -q -b main", "add -A", "commit -qm Accept", "checkout -qb change"):
        subprocess.run(["git", *who, *step.split()], check=True, capture_output=True)


def verdicts(outcome):
    return {one["criterion"]: one["gate"]["verdict"] for one in outcome.json["judges"]}
