"""CPU a call for a team's own judge, beside Rubric's: python -m benchmarks.own_judge [CASES]

Each figure is the median, over rounds taken in turn, of the CPU of a whole calibration with a new
store. The simulated server is another process, and is not counted.
"""

import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import server
from calibrate import Case, Prompt, Rubric, calibrate_judge, metric
from calibrate.models import OpenAIModel

REPEATS, ROUNDS = 5, 5
MESSAGES = [
    {"role": "system", "content": "You grade answers. Reply as JSON, with a reason. " * 10},
    {"role": "user", "content": "Q: 1+1?\nA: 2"},
    {"role": "assistant", "content": '{"reason": "It is.", "verdict": "yes"}'},
    {"role": "user", "content": "Q: {{ input }}\nA: {{ actual_output }}"},
]


def cpu_a_call(judge, size):
    cases = [Case(input=f"Question {n}?", actual_output="Words. " * 40) for n in range(size)]
    labels = [n % 2 for n in range(size)]
    with TemporaryDirectory() as root:
        started = time.process_time()
        calibrate_judge(judge, cases, labels, repeats=REPEATS, root=root, show_progress=False)
        return (time.process_time() - started) / (size * REPEATS)


def main(size=200):
    with server() as url:
        model = OpenAIModel("simulated", base_url=f"{url}/v1")
        judges = {
            "rubric": Rubric("The answer is right.", model=model),
            "prompt": Prompt(MESSAGES, verdicts={"right": "verdict"}, model=model),
            "function": metric(lambda case: (True, "It is."), version="1"),
        }
        for judge in judges.values():  # so that no import is timed
            cpu_a_call(judge, 10)
        rounds = [{n: cpu_a_call(j, size) for n, j in judges.items()} for _ in range(ROUNDS)]
    for name in judges:
        ratios = sorted(one[name] / one["rubric"] for one in rounds)
        each = median(one[name] for one in rounds) * 1e3
        spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
        print(f"{name:9} {each:.3f} ms a call, {median(ratios):.2f} of Rubric's ({spread})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
