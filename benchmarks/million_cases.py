"""Time and memory of `calibrate run` on a million labelled cases, with every reply stored.

python benchmarks/million_cases.py [CASES]
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import CALIBRATE, timed, write_lines

MODEL = """
from calibrate import JudgeModel, Reply

class Simulated(JudgeModel):
    version = "1"

    async def complete(self, request):
        name, verdict = f"{hash(request.prompt):x}", "no" if "wrong" in request.prompt else "yes"
        return Reply(f'{{"reason": "Simulated for {name}.", "verdict": "{verdict}"}}', id=name)

model = Simulated()
"""
CONFIG = """
[judges.right]
criteria = "It is right."
model = "python:simulated_model:model"
cases = "cases.jsonl"
labels = "labels.csv"
repeats = 1
"""

count = int(sys.argv[1]) if sys.argv[1:] else 10**6
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    answers = (f"A {'good' if n % 4 else 'wrong'} answer {n}. " * 15 for n in range(count))
    cases = ({"id": f"c{n}", "actual_output": text} for n, text in enumerate(answers))
    write_lines(folder / "cases.jsonl", cases)
    labels = (f"c{n},{'pass' if n % 4 and n % 21 else 'fail'}\n" for n in range(count))
    (folder / "labels.csv").write_text("id,label\n" + "".join(labels))
    (folder / "simulated_model.py").write_text(MODEL)
    (folder / "calibrate.toml").write_text(CONFIG)
    found = timed([*CALIBRATE, "run", "--json"], folder)
print(f"{json.loads(found.output)['judges'][0]['usage']['requests']:,} calls: {found}")
