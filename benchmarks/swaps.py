"""How often the gate fails and passes a changed judge, on resampled real verdicts.

    python benchmarks/swaps.py FOLDER [RUNS] [sizes|large|designs|passes|same] [SET...]

FOLDER holds nq301, llmbar, xstest and stories. The floor is left aside. `large` takes 2,000 labels.
`designs` draws whole groups, and weighted samples, in place of independent cases. `passes` counts
only how often the worse judge passes on few labels, which is quick enough for many runs. `same`
gives both judges the same verdicts.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from recorded import SETS, swaps

from calibrate.calibration.contrast import Contrast
from calibrate.core.verdict import MAX_DROP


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


def passes(pair, draw, size, repeats, runs):
    rng, passed = np.random.default_rng([size, repeats]), 0
    for _ in range(runs):
        drawn = draw(rng, pair, size)[0].called(rng, repeats)
        if drawn.drop() <= MAX_DROP + 1e-9:  # no larger drop can pass
            passed += Contrast(*drawn.results()).verdict() == "pass"
    return f"-/{100 * passed / runs:.1f}"


PLANS = {
    "sizes": [(independent, repeats, (50, 100, 200, 500)) for repeats in (1, 5)],
    "large": [(independent, 1, (2000,))],
    "designs": [(draw, 1, (100, 200)) for draw in (grouped, weighted)],
    "passes": [(independent, repeats, (50, 100)) for repeats in (1, 5)],
    "same": [(independent, 1, (30, 40, 50))],
}

if __name__ == "__main__":
    folder, runs, mode = [*sys.argv[1:4], *(None, 1000, "sizes")[len(sys.argv) - 1 :]]
    print("percent fail/pass, by the number of labels")
    for name in sys.argv[4:] or SETS:
        equal, worse = swaps(folder, name)
        same = replace(equal, old=equal.old[:, :1], new=equal.old[:, :1])
        count = passes if mode == "passes" else rates
        for pair in {"passes": [worse], "same": [same]}.get(mode, [equal, worse]):
            for draw, repeats, sizes in PLANS[mode]:
                if repeats > pair.old.shape[1] == 1:  # a steady judge's repeats change nothing
                    continue
                cells = (f"{n}: {count(pair, draw, n, repeats, int(runs))}" for n in sizes)
                said = f"{name}, drop {pair.drop():z.2f}, {draw.__name__} x{repeats}"
                print(f"{said}  {'  '.join(cells)}", flush=True)
