"""Every command and public function, on a usual project and on one ten times its size.

    python benchmarks/commands.py [CASES] [--million]

The judges are simulated, and answer at once. `--million` adds `agree` on a million ratings.
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import CALIBRATE, median, server, timed, write_lines

JUDGE = """
[judges.{name}]
criteria = "{criteria}"
model = "openai:gpt-6-luna"
base_url = "{url}/v1"
cases = "cases.jsonl"
labels = "labels.csv"
"""
TESTS = """
from calibrate import assert_test, parametrize
from calibrate.metrics import Contains

@parametrize("evals")
def test_answers(case):
    assert_test(case, [Contains()])
"""
RECORDED = "--labels labels.csv --verdicts verdicts.csv"
COMMANDS = {
    "--help": "--help",
    "init": "init elsewhere",
    "run --dry-run": "run new --dry-run",
    "run": "run new",
    "run, from the store": "run new",
    "agree": "agree labels.csv verdicts.csv --cases cases.jsonl",
    "accept": "accept old",
    "gate, unchanged": "gate old",
    "gate --against": "gate old --against HEAD",
    "gate --fresh": "gate old --fresh",
    "gate, recorded": f"gate {RECORDED}",
    "compare": "compare",
    "report": "report",
    "probe": "probe new",
    "probe --live": "probe new --live",
    "tune": "tune",
    "align": "align new",
    "sample": "sample new",
    "estimate": "estimate new --design random",
    "label --export": "label new --annotator d --export sheet.xlsx",
    "dataset lint": "dataset lint",
    "dataset add": "dataset add --input Hello? --output No.",
    "dataset diff": "dataset diff",
    "dataset export": "dataset export all.csv",
    "dataset synthesize": "dataset synthesize guide.md --model openai:m --base-url {url}/v1",
    "eval": "eval --metric contains --layer core --identifier one",
    "eval, judged": "eval --metric old --layer core",
    "test": "test -q test_answers.py --identifier two",
    "history": "history",
    "history diff": "history diff one two",
}
FUNCTIONS = """
import json, time
from calibrate import *
from calibrate.metrics import Contains

def spent(name, work):
    started = time.perf_counter()
    found = work()
    repr(found)
    times[name] = time.perf_counter() - started
    return found

times, files, quiet = {}, ("cases.jsonl", "labels.csv"), DisplayConfig(print_results=False)
for _ in range(2):  # the first round pays for the imports
    result = spent("agree", lambda: agree("labels.csv", "verdicts.csv", cases="cases.jsonl"))
    live = spent("calibrate_judge", lambda: calibrate_judge(load_judge("new"), *files))
    spent("gate", lambda: gate(live, baseline=result[0]))
    spent("compare", lambda: compare(result, live))
    spent("probe", lambda: probe(result))
    spent("tune", lambda: tune(result))
    spent("alt_test", lambda: alt_test(result, 0.2))
    spent("sample", lambda: sample(result))
    spent("estimate", lambda: estimate(result, design="random"))
    spent("to_html", lambda: live.to_html("page.html"))
    spent("to_frame", live.to_frame)
    cases = spent("Dataset.load", lambda: Dataset.load("evals", "core"))
    spent("lint_dataset", lint_dataset)
    spent("evaluate", lambda: evaluate(cases, [Contains()], display_config=quiet))
    spent("assert_test", lambda: all(assert_test(case, [Contains()]) for case in cases))
print(json.dumps(times))
"""


def write_rows(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def lay_out(folder, count, url):
    """A project of `count` labelled cases, as many unlabelled, and three simulated annotators."""
    rng = random.Random(count)
    words = ["".join(rng.choices("aeioubcdfglmnprst", k=rng.randint(2, 9))) for _ in range(3000)]

    def text(length):
        return " ".join(rng.choices(words, k=rng.randint(length // 2, length * 2)))

    def case(n):
        about = {"group": f"g{n // 3}", "topic": f"t{n % 7}", "source": "s", "reviewer": "r"}
        return {
            "id": f"c{n}",
            "input": text(15),
            "actual_output": (answer := text(50)),
            "expected_output": answer[:12],
            "retrieval_context": [text(120)],
            "metadata": about,
        }

    cases = list(map(case, range(2 * count)))
    write_lines(folder / "cases.jsonl", cases)
    (folder / "evals/core").mkdir(parents=True)
    write_lines(folder / "evals/core/cases.jsonl", cases[:count])
    (folder / "guide.md").write_text("\n\n".join(text(120) for _ in range(count // 10)))
    (folder / "test_answers.py").write_text(TESTS)
    judges = {"old": "The answer is right.", "new": "The answer is sound."}
    tables = (JUDGE.format(name=name, criteria=said, url=url) for name, said in judges.items())
    (folder / "calibrate.toml").write_text("".join(tables))

    write_rows(folder / "labels.csv", "id,label", [("c0", "pass"), ("c1", "fail")])
    timed([*CALIBRATE, "run", "old", "--unlabelled", "--out", "verdicts.csv"], folder)
    with (folder / "verdicts.csv").open(encoding="utf-8-sig") as file:
        said = {row["case_id"]: row["label"] in ("pass", "yes") for row in csv.DictReader(file)}
    labels = [
        (f"c{n}", who, "pass" if said[f"c{n}"] != (rng.random() < 0.04) else "fail")
        for n in range(count)
        for who in "abc"
    ]
    write_rows(folder / "labels.csv", "id,annotator,label", labels)
    person = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for step in (["init", "-q"], ["add", "."], [*person, "commit", "-qm", "Start"]):
        subprocess.run(["git", *step], cwd=folder, check=True)


def project(count, url):
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(folder := Path(scratch), count, url)
        commands = {
            name: timed([*CALIBRATE, *line.format(url=url).split()], folder, codes=(0, 1))
            for name, line in COMMANDS.items()
        }
        return commands, json.loads(timed([sys.executable, "-c", FUNCTIONS], folder).output)


def million(folder):
    """Half a million labels and as many verdicts, in two files, on each kind of scale."""
    rng, size = np.random.default_rng(1), 500_000
    quality = rng.normal(size=size)
    seen = quality + rng.normal(0, 0.6, size)

    def classes(names):
        edges = np.linspace(-1.5, 1.5, len(names) + 1)[1:-1]
        return [np.array(names)[np.digitize(side, edges)] for side in (quality, seen)]

    scales = {
        "binary": classes(["fail", "pass"]),
        "nominal": classes(["refund", "billing", "shipping", "other"]),
        "pairwise": classes(["a", "tie", "b"]),
        "1-5": classes([1, 2, 3, 4, 5]),
        "1-5, fractional": [(3 + side).clip(1, 5).round(6) for side in (quality, seen)],
        "scores against binary": [classes(["fail", "pass"])[0], 1 / (1 + np.exp(-seen))],
    }
    ids = [f"case-{n}" for n in rng.permutation(size)]
    for name, sides in scales.items():
        for file, values in zip(("labels.csv", "verdicts.csv"), sides, strict=True):
            write_rows(folder / file, "id,label", zip(ids, values.tolist(), strict=True))
        command = [*CALIBRATE, "agree", "labels.csv", "verdicts.csv"]
        print(f"agree, a million ratings, {name:22}{median(3, lambda c=command: timed(c, folder))}")


def main(count, with_million):
    with server("--flip", 0.06) as url:
        (usual, usual_calls), (large, large_calls) = project(count, url), project(10 * count, url)
    print(f"{'command':22}{count:>14,} cases{10 * count:>27,} cases{'time, memory':>26}")
    for name in COMMANDS:
        one, ten = usual[name], large[name]
        growth = f"{ten.wall / one.wall:5.1f}x {ten.megabytes / one.megabytes:4.1f}x"
        print(f"{name:22}{one}   {ten}   {growth}")
    print("\nfunction, with its imports done")
    for name, one in usual_calls.items():
        ten = large_calls[name]
        print(f"{name:22}{one * 1000:8.1f} ms {ten * 1000:9.1f} ms {ten / one:6.1f}x")
    timing = (
        "import time; t = time.perf_counter(); import calibrate; print(time.perf_counter() - t)"
    )
    with tempfile.TemporaryDirectory() as scratch:
        seconds = median(9, lambda: float(timed([sys.executable, "-c", timing], scratch).output))
        print(f"\nimport calibrate: {seconds * 1000:.1f} ms", flush=True)
        if with_million:
            million(Path(scratch))


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:] if word.isdigit()]
    main(sizes[0] if sizes else 500, "--million" in sys.argv)
