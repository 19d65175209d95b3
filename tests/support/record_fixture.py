"""Records what this version stores, for every later one to open.

    python -m tests.support.record_fixture tests/fixtures/NAME

Four simulated judges are run, accepted and used in an evaluation. `expected.json` holds the
figures that the recording version printed.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from calibrate.labelling.file import LabelFile
from tests.support.commands import command
from tests.support.server import JudgeServer, varied_reply

PORT = 8177
ADDRESS = f"http://127.0.0.1:{PORT}/v1"
JUDGES = {
    "right": 'criteria = "The answer is right."',
    "rated": 'metric = "g_eval"\ncriteria = "The answer is right."',
    "faithful": 'metric = "faithfulness"',
}
TWO_CRITERIA = """metric = "prompt"
messages = [{ role = "user", content = "Grade as JSON: {{ actual_output }}" }]
verdicts = { correct = "correct", concise = { path = "concise", scale = "1-5" } }"""
SHARED = """model = "openai:simulated"
api_key_env = "FIXTURE_KEY"
cases = "cases.jsonl"
labels = "labels.csv"
repeats = 2
min_kappa = -1
"""


def write_project():
    tables = (f"[judges.{name}]\n{own}\n{SHARED}" for name, own in JUDGES.items())
    own = f"[judges.own]\n{TWO_CRITERIA}\n{SHARED.replace('labels.csv', 'criteria.csv')}"
    text = "\n".join([*tables, own])
    Path("calibrate.toml").write_text("# Simulated judges on made-up cases.\n" + text)
    cases = (
        {
            "id": f"c{n}",
            "input": f"How many days for order {n}?",
            "retrieval_context": [f"Order {n} takes {n + 2} days."],
            "actual_output": f"It takes {n + 1 + n % 2} days.",
            "metadata": {"group": f"g{n // 2}"},
        }
        for n in range(12)
    )
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    rows = (f"c{n},simulated,{'pass' if n % 2 else 'fail'}\n" for n in range(12))
    Path("labels.csv").write_text("case_id,annotator,label\n" + "".join(rows))
    LabelFile(Path("criteria.csv"), {}, None).put(
        [
            {"id": f"c{n}", "annotator": "simulated", "criterion": name, "label": x, "scale": scale}
            for n in range(12)
            for name, scale, x in [
                ("correct", "binary", "pass" if n % 2 else "fail"),
                ("concise", "1-5", str(1 + n % 5)),
            ]
        ]
    )


def replies():
    varied = varied_reply(flip=0.1)

    def reply(call):
        if not call.prompt.startswith("Grade as JSON"):
            return varied(call)
        days = int(call.prompt.split()[-2])
        return {"correct": days < 8, "concise": 1 + days % 5, "reason": "Simulated."}

    return reply


def record(target):
    write_project()
    os.environ.update(FIXTURE_KEY="key-of-the-fixture", OPENAI_BASE_URL=ADDRESS)
    with JudgeServer(replies(), port=PORT):
        judges = command("run", "--json").json["judges"]
        assert command("accept", "--force", "--reason", "Simulated.").code == 0
        evaluation = command("eval", "--cases", "cases.jsonl", "--json", *JUDGES).json
    expected = {"judges": judges, "evaluation": evaluation}
    target.mkdir()
    (target / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
    for name in ("calibrate.toml", "calibrate.lock", "cases.jsonl", "labels.csv", "criteria.csv"):
        shutil.copy(name, target)
    shutil.copy(".calibrate/calibrate.db", target)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(folder)
