"""What evaluating, tracing and the pytest plugin cost. Each figure comes from a fresh process.

python benchmarks/evaluation.py [--million]
"""

import json
import os
import resource
import subprocess
import sys
import time
import timeit
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory


def records(count):
    for n in range(count):
        answer = "30 days" if n % 7 else "No returns."
        asked = f"How long do I have to return order {n}?"
        yield {"id": f"c{n}", "input": asked, "actual_output": answer, "expected_output": "30 days"}


def exact_matches(source, count):
    from calibrate import Case, DisplayConfig, evaluate
    from calibrate.metrics import ExactMatch

    cases = (Case(**record) for record in records(count))
    if source == "list":
        cases = list(cases)
    elif source == "file":
        with (cases := Path("cases.jsonl")).open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records(count))
    cpu, wall = time.process_time(), time.perf_counter()
    result = evaluate(cases, [ExactMatch()], display_config=DisplayConfig(show_progress=False))
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    assert len(result.cases) == count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{count:,} exact matches from a {source}: {cpu:.2f} s CPU, {wall:.2f} s, {peak:.0f} MB"


def decorator():
    from calibrate import Case, DisplayConfig, assert_test, evaluate, observe
    from calibrate.metrics import ExactMatch

    def each(function, calls):
        return min(timeit.repeat(function, timer=time.process_time, number=calls)) / calls * 1e6

    def bare(question="Refund window?"):
        return "30 days"

    observed, case = observe(bare), Case(**next(records(1)) | {"actual_output": "30 days"})
    idle, inside = each(observed, 100_000) - each(bare, 100_000), []
    quiet = DisplayConfig(print_results=False)
    evaluate([case], app=lambda _: inside.append(each(observed, 1000)), display_config=quiet)
    assertion = each(lambda: assert_test(case, [ExactMatch()]), 200)
    return (
        f"observe: {idle:.2f} us a call when idle, {inside[0]:.0f} us when recording\n"
        f"assert_test with an exact match: {assertion:.0f} us"
    )


def unrelated_suite(tests, rounds=21):
    """Timed in turns, with and without the installed plugin."""
    Path("test_it.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(tests)))

    def cpu(*arguments):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "pytest", *arguments], check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    off = ("-p", "no:calibrate.pytest_plugin")
    pairs = [(cpu(), cpu(*off)) for _ in range(rounds + 1)][1:]
    added, alone = median(a - b for a, b in pairs), median(b for _, b in pairs)
    assert not Path(".calibrate").exists()
    return f"an unrelated suite of {tests}: {added * 1000:+.0f} ms CPU on {alone * 1000:.0f} ms"


def apart(function, *arguments):
    with TemporaryDirectory() as folder:
        command = [sys.executable, os.fspath(Path(__file__).resolve()), "--one"]
        asked = json.dumps([function.__name__, arguments])
        subprocess.run([*command, asked], cwd=folder, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    if "--one" in sys.argv:
        name, given = json.loads(sys.argv[-1])
        print(globals()[name](*given), file=sys.stderr)
    else:
        for size in (10_000, 100_000):
            apart(exact_matches, "list", size)
        for kind in ("generator", "file") * ("--million" in sys.argv):
            apart(exact_matches, kind, 1_000_000)
        apart(decorator)
        for size in (1, 200):
            apart(unrelated_suite, size)
