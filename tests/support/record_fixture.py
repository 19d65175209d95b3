"""Records what this version stores, for every later one to open.

    python -m tests.support.record_fixture tests/fixtures/NAME

Three simulated judges are run, accepted and used in an evaluation. `expected.json` holds the
figures that the recording version printed.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.commands import command
from tests.support.server import JudgeServer, varied_reply

PORT = 8177
JUDGES = {
    "right": 'criteria = "The answer is right."',
    "rated": 'metric = "g_eval"\ncriteria = "The answer is right."',
    "faithful": 'metric = "faithfulness"',
}
SHARED = f"""model = "openai:simulated"
base_url = "http://127.0.0.1:{PORT}/v1"
api_key_env = "FIXTURE_KEY"
cases = "cases.jsonl"
labels = "labels.csv"
repeats = 2
min_kappa = -1
"""


def write_project():
    tables = (f"[judges.{name}]\n{own}\n{SHARED}" for name, own in JUDGES.items())
    Path("calibrate.toml").write_text("# Simulated judges on made-up cases.\n" + "\n".join(tables))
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


def record(target):
    write_project()
    os.environ["FIXTURE_KEY"] = "key-of-the-fixture"
    with JudgeServer(varied_reply(flip=0.1), port=PORT):
        judges = command("run", "--json").json["judges"]
        assert command("accept", "--force", "--reason", "Simulated.").code == 0
        evaluation = command("eval", "--cases", "cases.jsonl", "--json", *JUDGES).json
    expected = {"judges": judges, "evaluation": evaluation}
    target.mkdir()
    (target / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
    for name in ("calibrate.toml", "calibrate.lock", "cases.jsonl", "labels.csv"):
        shutil.copy(name, target)
    shutil.copy(".calibrate/calibrate.db", target)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(folder)
