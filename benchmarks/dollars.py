"""What the simulated server bills: for repeats, for a gate, for choosing a judge, and under a cap.

PYTHONPATH=. python benchmarks/dollars.py [shares] [gates] [choosing] [caps] [speed]

`--beside FOLDER` also runs `choosing` with the calibrate in that folder, such as a past release.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from calibrate import Case, Rubric, calibrate_judge
from calibrate.engine import batches, concurrency
from tests.support.billing import Billing
from tests.support.server import JudgeServer
from tests.support.spending import MODELS, capped_run

ROOT = Path(__file__).parent.parent
REASON = "The answer repeats what the context says, and adds nothing to it. " * 3
ERRORS = {"a": 0.05, "b": 0.07, "c": 0.12, "d": 0.18, "e": 0.25, "f": 0.32}
"""The share of cases that each candidate gets wrong."""


def judge(call):
    """Steadily wrong on some cases, and unsure of one in ten. The reply is about 60 tokens."""
    number, name = int(re.search(r"Answer number (\d+)", call.prompt)[1]), call.model[-1]
    steady = random.Random(f"{number}{name}")
    wrong = steady.random() < ERRORS.get(name, 0.05)
    wrong ^= steady.random() < 0.1 and random.Random(call.number).random() < 0.25
    return {"reason": REASON, "verdict": "yes" if bool(number % 2) != wrong else "no"}


def cases(count, tokens):
    """The rubric's own instructions are about 200 of the tokens."""
    text = " word" * max((tokens - 200) * 4 // 5, 0)
    return [{"id": f"c{n}", "actual_output": f"Answer number {n}.{text}"} for n in range(count)]


def labels(count):
    return ["pass" if n % 2 else "fail" for n in range(count)]


def live(server, provider, count, tokens, **options):
    model = server.model(provider, MODELS[provider])
    given = [Case(**case) for case in cases(count, tokens)]
    with tempfile.TemporaryDirectory() as root:
        metric = Rubric("It is right.", model=model)
        return calibrate_judge(
            metric, given, labels(count), root=root, show_progress=False, **options
        )


def shares():
    print("Input's share of its list price, for 40 cases at 1, 2, 3, 5 and 10 repeats")
    for provider in MODELS:
        for tokens in (300, 600, 1100, 2000, 8000):
            found = []
            for repeats in (1, 2, 3, 5, 10):
                with JudgeServer(judge, latency=0.05, billing=Billing(), record=False) as server:
                    live(server, provider, 40, tokens, repeats=repeats)
                found.append(f"{server.billing.input_share:.3f}")
            print(f"  {provider:9} {tokens:5} tokens: {' '.join(found)}", flush=True)


class Team:
    """A project of 200 cases of 2,000 tokens, run from the command line."""

    def __init__(self, server, folder, code=ROOT):
        self.folder, self.env = Path(folder), os.environ | server.env | {"PYTHONPATH": str(code)}
        rows = (
            case | {"label": to} for case, to in zip(cases(200, 2000), labels(200), strict=True)
        )
        (self.folder / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def use(self, name):
        (self.folder / "calibrate.toml").write_text(
            f'[judges.right]\ncriteria = "It is right."\nmodel = "anthropic:judge-{name}"\n'
            'cases = "cases.jsonl"\n'
        )

    def run(self, *arguments):
        line = [sys.executable, "-m", "calibrate", *arguments]
        done = subprocess.run(line, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode == 2:
            sys.exit(done.stderr)
        return done.returncode


def gates():
    print("A gate on each candidate, with the first as its baseline")
    with (
        JudgeServer(judge, latency=0.05, record=False) as server,
        tempfile.TemporaryDirectory() as at,
    ):
        team = Team(server, at)
        for name in ERRORS:
            server.billing, before = Billing(), server.counts["billed"]
            team.use(name)
            code = team.run("gate")
            calls, share = server.counts["billed"] - before, server.billing.input_share
            print(f"  {name}: exit {code}, {calls} calls, input at {share:.3f} of list", flush=True)
            if name == "a":
                team.run("accept")


def choosing(code=ROOT):
    serving = JudgeServer(judge, latency=0.05, billing=Billing(), record=False)
    with serving as server, tempfile.TemporaryDirectory() as folder:
        team = Team(server, folder, code)
        team.use("a")
        team.run("compare", *(f"--model=anthropic:judge-{name}" for name in ERRORS))
        codes = team.run("gate"), team.run("accept")
    print(
        f"Compare six, gate and accept one, with {code}: exits {codes}, "
        f"{server.counts['billed']:,} calls, ${server.billing.dollars:.2f}",
        flush=True,
    )
    return server.billing.dollars


def caps():
    batches.QUIET_SECONDS, batches.FIRST_POLL, concurrency.FIRST_DELAY = 0.02, 0.001, 0.001
    runs = [capped_run(seed) for seed in range(200)]
    used = sorted(billed / cap for cap, billed, reached in runs if reached)
    print(
        f"{sum(billed > cap for cap, billed, _ in runs)} of {len(runs)} mixes were billed over "
        f"their cap. The {len(used)} that stopped were billed a median {used[len(used) // 2]:.0%} "
        f"of it, and at most {used[-1]:.1%}."
    )


def speed():
    print("2,000 calls of 200 ms, under caps in dollars")
    for cap in (None, None, 10, 1, 0.2):
        with JudgeServer(judge, latency=0.2, record=False) as server:
            started = time.perf_counter()
            result = live(server, "openai", 400, 250, max_cost=cap)
        print(f"  cap {cap}: {time.perf_counter() - started:.1f} s, ${result.usage.cost_usd:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shares, gates, choosing, caps, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--beside", type=Path)
    given = parser.parse_args()
    for part in given.parts:
        paid = parts[part]()
        if part == "choosing" and given.beside:
            print(f"  ratio {paid / choosing(given.beside):.3f}")
