"""How often the intervals of TPR and TNR cover, on cases drawn from recorded verdicts.

    python -m benchmarks.recall RUNS FOLDER...

Each folder has human.csv and judges.csv on a binary scale. The truth is the whole set's figure.
"""

import sys
from pathlib import Path

import numpy as np

from calibrate import agree
from calibrate.stats.interval import Design
from calibrate.stats.shares import Paired
from calibrate.stats.table import recall

SIZES = (50, 100, 200, 500, 2000)


def coverage(result, size, runs, rng):
    """For TNR and TPR, the share of samples whose interval holds the whole set's figure."""
    sides = result.reference.shares, result.calls
    held = []
    for _ in range(runs):
        cases = rng.choice(result.answered, size)
        drawn = []
        for side in sides:
            rows = [np.flatnonzero(side.case == case) for case in cases]
            owner = np.repeat(np.arange(size), list(map(len, rows)))
            drawn.append(side.of(owner, side.value[np.concatenate(rows)], size))
        found = (recall(Paired.of(*drawn), level, Design()) for level in (0, 1))
        held.append(
            [
                np.nan if one.value is None else one.low <= whole.value <= one.high
                for one, whole in zip(found, (result.tnr, result.tpr), strict=True)
            ]
        )
    return np.nanmean(np.array(held, float), axis=0)


if __name__ == "__main__":
    runs, rng = int(sys.argv[1]), np.random.default_rng(0)
    print("judge", *SIZES, "(the lower of TPR's and TNR's coverage)")
    for folder in map(Path, sys.argv[2:]):
        for result in agree(folder / "human.csv", folder / "judges.csv"):
            cells = (f"{coverage(result, size, runs, rng).min():.1%}" for size in SIZES)
            print(f"{folder.name}/{result.name}", *cells, flush=True)
