"""How well labels from `sample --swap` measure a difference, against uniform labels.

    python benchmarks/settle_swap.py FOLDER [RUNS] [POOL]

Each run draws a pool from a public set, with one call of each judge on each case. The error is
against the whole set's difference. Coverage is of the gate's own interval.
"""

import sys
from dataclasses import replace

import numpy as np
from recorded import SETS, load, swaps
from simulated import ratings

from calibrate.calibration.contrast import Contrast
from calibrate.calibration.human_labels import HumanLabels
from calibrate.data.swap_labels import Drawn, SwapLabels
from calibrate.sampling.swap import Side, swap_queue

LABELS, UNIFORM = 100, 400


def by_swap(pool, seed):
    old, new = pool.results()
    queue = swap_queue(*(Side(r.name, r.name, r.verdicts) for r in (old, new)), None, LABELS, seed)
    drawn = {pick.id: Drawn.parse(pick.stratum) for pick in queue.cases}
    labels = ratings(pool.scale, pool.labels)
    labels = labels.take(labels.case.where(drawn.__contains__))
    people = HumanLabels(labels, swap=SwapLabels(labels, drawn, alone=True))
    return Contrast(*(replace(one, reference=people) for one in (old, new))).drop


def compared(pair, runs, size):
    rng, truth, found, uniform = np.random.default_rng(7), pair.drop(), [], []
    for run in range(runs):
        pool = pair.take(rng.integers(len(pair.labels), size=size)).called(rng, 1)
        found.append(by_swap(pool, run))
        uniform.append(pool.take(slice(UNIFORM)).drop())
    value, low, high = np.array(found).T
    ours, theirs = (np.sqrt(np.mean((np.array(one) - truth) ** 2)) for one in (value, uniform))
    covered = np.mean((low <= truth) & (truth <= high))
    return (
        f"drop {truth:z.2f}: error {ours:.3f} with {LABELS} swap labels, {theirs:.3f} with "
        f"{UNIFORM} uniform; coverage {covered:.1%}"
    )


if __name__ == "__main__":
    folder, runs, size = [*sys.argv[1:], *(None, 300, 2000)[len(sys.argv) - 1 :]]
    for name in SETS:
        for pair in (load(folder, name)[0], swaps(folder, name)[1]):
            print(f"{name}, {compared(pair, int(runs), int(size))}", flush=True)
