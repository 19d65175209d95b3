"""calibrate and its peers on the same work, against a simulated server on this machine.

    python benchmarks/side_by_side.py [PEER...]

Each peer gets a venv of its own under .venv-peers, and runs with its telemetry off. Times are of
the whole process. Compare the ratios from one run, not the seconds from two.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import CRITERIA, MODEL, REPEATS
from timing import CALIBRATE, ROOT, median, requests, server, timed, write_lines

CASES, RECORDED, RUNS = 400, 100_000, 5
OPENAI = "openai[aiohttp]==3.77.0"
PEERS = {
    "judgegate": ["judgegate==0.1.0"],
    "deepeval": ["deepeval==4.3.1", OPENAI],
    "pydantic_evals": ["pydantic-evals==2.85.0", "pydantic-ai-slim[openai]==2.85.0", OPENAI],
    "opik": ["opik==2.2.122", "litellm==1.105.7"],
    "inspect": ["inspect-ai==0.3.299", OPENAI],
}
REPLY = '{"reason": "Simulated. GRADE: C", "score": 1, "pass": true}'
"""What each of them but judgegate reads as a verdict."""
QUIET = {
    "OPENAI_API_KEY": "none",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OPIK_ANALYTICS_ENABLE": "false",
    "OPIK_ENABLE_LITELLM_MODELS_MONITORING": "false",
    "OPIK_SENTRY_ENABLE": "false",
    "OPIK_TRACK_DISABLE": "true",
}
IN_PROCESS = """
import json, time
rows = [json.loads(line) for line in open("recorded.jsonl")]
people, judge = [r["human_label"] for r in rows], [r["judge_label"] for r in rows]
{setup}
times = []
for _ in range(15):
    started = time.perf_counter()
    {work}
    times.append(time.perf_counter() - started)
print(sorted(times)[7])
"""


def python_of(peer):
    venv = ROOT / ".venv-peers" / peer
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run(
            [venv / "bin/python", "-m", "pip", "install", "-q", *PEERS[peer]], check=True
        )
        (venv / "ready").touch()
    return venv / "bin/python"


def lay_out(folder, url):
    def row(n):
        label = "pass" if rng.random() < 0.7 else "fail"
        return {
            "id": f"c{n}",
            "input": f"Question {n}?",
            "output": f"Answer {n}.",
            "human_label": label,
        }

    rng = random.Random(0)
    write_lines(folder / "cases.jsonl", map(row, range(CASES)))
    # judgegate has no repeats, so it gets as many different cases as we make calls.
    write_lines(folder / "calls.jsonl", map(row, range(CASES * REPEATS)))
    rows = map(row, range(RECORDED))
    verdicts = (
        r | {"judge_label": r["human_label"] if rng.random() < 0.9 else "fail"} for r in rows
    )
    write_lines(folder / "recorded.jsonl", verdicts)
    (folder / "calibrate.toml").write_text(
        f'[judges.correct]\ncriteria = "{CRITERIA}"\nmodel = "openai:{MODEL}"\n'
        f'base_url = "{url}/v1"\ncases = "cases.jsonl"\nrepeats = {REPEATS}\n'
    )
    judge = {
        "endpoint": f"{url}/v1",
        "model": MODEL,
        "prompt": "{input} {output}",
        "concurrency": 64,
    }
    config = {"judge": judge, "labels": {"values": ["pass", "fail"]}, "gate": {"resamples": 4000}}
    (folder / "judge.yaml").write_text(json.dumps(config))


def live(command, folder, url, runs, codes=(0,)):
    """From an empty store. Every tool must really make every call."""

    def once():
        shutil.rmtree(folder / ".calibrate", ignore_errors=True)
        for cache in folder.glob(".judgegate-cache*"):
            cache.unlink()
        before, found = requests(url), timed(command, folder, QUIET, codes)
        # Opik has each of its threads write the judge's steps first.
        if not 0 <= (made := requests(url) - before) - CASES * REPEATS <= 500:
            sys.exit(f"{command} made {made} requests")
        return found

    return median(runs, once)


def report(title, found):
    print(f"\n{title}")
    ours = next(iter(found.values()))
    for name, timing in found.items():
        print(f"  {name:34}{timing} {timing.wall / ours.wall:6.1f}x", flush=True)


def main(folder, chosen):
    pythons = {peer: python_of(peer) for peer in chosen}
    verify = [
        pythons["judgegate"],
        "-m",
        "judgegate",
        "verify",
        "--config",
        "judge.yaml",
        "--no-probes",
    ]
    drive = [ROOT / "benchmarks/peers.py"]
    with server("--latency-ms", 200) as url:
        lay_out(folder, url)
        found = {"calibrate, defaults": live([*CALIBRATE, "run"], folder, url, RUNS)}
        found["calibrate, again from the store"] = median(
            RUNS, lambda: timed([*CALIBRATE, "run"], folder)
        )
        found["calibrate, 400 at once"] = live(
            [*CALIBRATE, "run", "--concurrency", 400], folder, url, RUNS
        )
        found["bare SDK, 400 at once"] = live(
            [sys.executable, *drive, "bare_sdk", f"{url}/v1", 400], folder, url, RUNS
        )
    for peer in (peer for peer in chosen if peer != "judgegate"):
        with server("--latency-ms", 200, "--reply", REPLY) as url:
            tried = {
                w: live([pythons[peer], *drive, peer, f"{url}/v1", w], folder, url, 1)
                for w in (100, 400)
            }
        best = min(tried, key=tried.get)
        found[f"{peer}, {best} at once"] = tried[best]
    with server("--latency-ms", 200, "--reply", '{"label": "pass"}') as url:
        lay_out(folder, url)
        found["judgegate, 64 at once (its most)"] = live(
            [*verify, "calls.jsonl"], folder, url, RUNS, range(4)
        )
    report(f"{CASES * REPEATS:,} calls at 200 ms", found)

    report(
        f"Kappa of {RECORDED:,} recorded verdicts, from a file",
        {
            "calibrate": median(
                RUNS, lambda: timed([*CALIBRATE, "agree", "recorded.jsonl"], folder)
            ),
            "judgegate": median(
                RUNS, lambda: timed([*verify, "recorded.jsonl"], folder, QUIET, range(4))
            ),
        },
    )
    scripts = {
        sys.executable: ("from calibrate import agree", "agree(people, judge).kappa"),
        pythons["judgegate"]: (
            "from judgegate.stats import bootstrap, kappa; labels = ['pass', 'fail']",
            "table = kappa.confusion_matrix(people, judge, labels); "
            "bootstrap.kappa_interval(table, resamples=4000)",
        ),
    }
    ours, theirs = (
        float(timed([python, "-c", IN_PROCESS.format(setup=setup, work=work)], folder).output)
        for python, (setup, work) in scripts.items()
    )
    print(f"\nKappa and its interval in process, from two lists of {RECORDED:,} labels")
    print(
        f"  calibrate {ours * 1000:.1f} ms, judgegate {theirs * 1000:.1f} ms, {theirs / ours:.1f}x"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), dict.fromkeys(["judgegate", *(sys.argv[1:] or PEERS)]))
