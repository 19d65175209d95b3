"""Both SDK adapters against a simulated server that misbehaves.

PYTHONPATH=. python benchmarks/faults.py
"""

import tempfile
import time

from calibrate import Case, Rubric, calibrate_judge
from tests.support.server import JudgeServer

TRANSPORT = {429: 0.2, 500: 0.05, "drop": 0.02, "hang": 0.01}
TRIALS = {
    "transport faults": {"faults": TRANSPORT},
    "and spoiled replies": {
        "faults": TRANSPORT | dict.fromkeys(["truncated", "fenced", "empty"], 0.03)
    },
    "50 requests a second": {"rps": 50},
}
LABELS = ["fail" if n % 4 else "pass" for n in range(400)]
CASES = [Case(id=f"c{n}", actual_output=f"{n} is to {to}.") for n, to in enumerate(LABELS)]


def truthful(call):
    return {"reason": "Simulated.", "verdict": "yes" if "is to pass" in call.prompt else "no"}


for provider in ("openai", "anthropic"):
    for name, trouble in TRIALS.items():
        live = JudgeServer(truthful, latency=0.2, record=False, **trouble)
        with live as server, tempfile.TemporaryDirectory() as root:
            judge = Rubric("It is right.", model=server.model(provider, timeout=3))
            started = time.perf_counter()
            result = calibrate_judge(judge, CASES, LABELS, root=root, show_progress=False)
            seconds, counts = time.perf_counter() - started, server.counts
        calls = len(result.verdicts)
        print(
            f"{provider}, {name}: {calls - result.errors:,} of {calls:,} verdicts, "
            f"{1 - result.agreement.value:.1%} wrong, {counts['billed'] / seconds:.1f} a second, "
            f"{counts[429] / counts['requests']:.1%} rejected",
            flush=True,
        )
