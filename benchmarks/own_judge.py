"""CPU a call for a team's own judge, beside Rubric's: python -m benchmarks.own_judge [CASES]

Each figure is the least CPU of a whole `calibrate run`, less that of a run of 10 cases, over the
calls between them. The simulated server is another process, and is not counted.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import CALIBRATE, server, timed, write_lines

REPEATS, ROUNDS = 5, 3
MESSAGES = [
    {"role": "system", "content": "You grade answers. Reply as JSON, with a reason. " * 10},
    {"role": "user", "content": "Q: 1+1?\nA: 2"},
    {"role": "assistant", "content": '{"reason": "It is.", "verdict": "yes"}'},
    {"role": "user", "content": "Q: {{ input }}\nA: {{ actual_output }}"},
]
HOSTED = 'model = "openai:simulated"\nbase_url = "URL/v1"\n'
JUDGES = {
    "rubric": HOSTED + 'criteria = "The answer is right."',
    "prompt": HOSTED + 'metric = "prompt"\nmessages_file = "m.json"\nverdicts.right = "verdict"',
    "function": 'metric = "own:judge"\nversion = "1"',
}


def cpu(table, cases):
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = (
            {"id": n, "input": f"Question {n}?", "actual_output": "Words. " * 40, "label": n % 2}
            for n in range(cases)
        )
        write_lines(folder / "cases.jsonl", rows)
        (folder / "m.json").write_text(json.dumps(MESSAGES))
        (folder / "own.py").write_text("def judge(case):\n    return True, 'It is.'\n")
        (folder / "calibrate.toml").write_text(f'[judges.j]\ncases = "cases.jsonl"\n{table}\n')
        return timed([*CALIBRATE, "run", "--repeats", REPEATS], folder, codes=(0, 3)).cpu


def main(cases=1000):
    with server() as url:
        tables = {name: table.replace("URL", url) for name, table in JUDGES.items()}
        rounds = [
            {name: (cpu(table, cases), cpu(table, 10)) for name, table in tables.items()}
            for _ in range(ROUNDS)
        ]
    calls, each = (cases - 10) * REPEATS, {}
    for name in JUDGES:
        large, small = map(min, zip(*(one[name] for one in rounds), strict=True))
        each[name] = (large - small) / calls
        print(f"{name:9} {each[name] * 1e3:.3f} ms a call, {each[name] / each['rubric']:.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
