"""How often the gate fails and passes a changed judge, on resampled real verdicts.

    python benchmarks/swaps.py FOLDER [RUNS] [sizes|designs]

FOLDER holds nq301, llmbar, xstest and stories. The floor is left aside. `designs` draws whole
groups, and weighted samples, in place of independent cases.
"""

import sys
from collections import Counter

import numpy as np
from recorded import SETS, swaps

from calibrate.calibration.contrast import Contrast


def independent(rng, pair, size):
    return pair.take(rng.integers(len(pair.labels), size=size)), {}


def grouped(rng, pair, size):
    picked = rng.choice(np.unique(pair.group), round(size / np.bincount(pair.group).mean()))
    owner, at = np.nonzero(picked[:, None] == pair.group)
    return pair.take(at), {"groups": {str(n): str(group) for n, group in enumerate(owner)}}


def weighted(rng, pair, size):
    """As many cases of the old judge's commonest verdict as of all its others."""
    common = pair.old[:, 0] == Counter(pair.old[:, 0]).most_common(1)[0][0]
    at = np.r_[tuple(rng.choice(np.flatnonzero(side), size // 2) for side in (common, ~common))]
    weight = np.where(common, common.mean(), 1 - common.mean())
    return pair.take(at), {
        "sampled": {str(n): (str(common[i]), weight[i]) for n, i in enumerate(at)}
    }


def rates(pair, draw, size, repeats, runs):
    rng, verdicts = np.random.default_rng(size + repeats), Counter()
    for _ in range(runs):
        drawn, design = draw(rng, pair, size)
        verdicts[Contrast(*drawn.called(rng, repeats).results(**design)).verdict()] += 1
    return f"{100 * verdicts['fail'] / runs:.1f}/{100 * verdicts['pass'] / runs:.1f}"


if __name__ == "__main__":
    folder, runs = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1000
    plans = [(independent, repeats, (50, 100, 200, 500)) for repeats in (1, 5)]
    if sys.argv[3:] == ["designs"]:
        plans = [(draw, 1, (100, 200)) for draw in (grouped, weighted)]
    print("percent fail/pass, by the number of labels")
    for name in SETS:
        for pair in swaps(folder, name):
            for draw, repeats, sizes in plans:
                if repeats > pair.old.shape[1] == 1:  # a steady judge's repeats change nothing
                    continue
                cells = (f"{size}: {rates(pair, draw, size, repeats, runs)}" for size in sizes)
                said = f"{name}, drop {pair.drop():z.2f}, {draw.__name__} x{repeats}"
                print(f"{said}  {'  '.join(cells)}", flush=True)
