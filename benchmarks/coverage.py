"""How often the 95% interval holds the true kappa of a simulated judge.

    python benchmarks/coverage.py [RUNS]

Every run goes through `agree`. Samples in which people gave one label only have no interval, and
are left out. Exits 1 if any cell covers under 93%.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from simulated import FIVE_LEVELS, Judge, judge

from calibrate import agree

SIZES, KAPPAS = (30, 50, 100, 300), (0.4, 0.6, 0.8, 0.95)
LEAST = 0.93


def coverage(draw, truth, scale, runs, seed):
    rng, held, seen = np.random.default_rng(seed), 0, {}
    for _ in range(runs):
        while True:
            sides = draw(rng)
            if len(np.unique(sides[0] if len(sides) == 2 else sides[0]["human"])) > 1:
                break
        # With one label and one call a case, the interval depends on the table alone.
        flat = len(sides) == 2 and sides[0].ndim == sides[1].ndim == 1 and len(sides[0]) < 1000
        key = np.sort(sides[0] * 10 + sides[1]).tobytes() if flat else len(seen)
        if key not in seen:
            given = (side.tolist() if side.ndim > 1 and len(sides) == 2 else side for side in sides)
            seen[key] = agree(*given, scale=scale).kappa
        held += seen[key].low <= truth <= seen[key].high
    return held / runs


def from_table(joint, cases):
    def draw(rng):
        return np.divmod(rng.choice(joint.size, cases, p=joint.ravel()), len(joint))

    return draw


def chance_mixture(shares, kappa):
    """The judge copies the label with chance `kappa`, and otherwise draws one at random."""
    return kappa * np.diag(shares) + (1 - kappa) * np.outer(shares, shares)


def from_judge(simulated, cases, repeats=1, annotators=1):
    def draw(rng):
        gold = simulated.gold(rng, cases, annotators)
        return gold.labels.squeeze(), simulated.calls(rng, gold, repeats).squeeze().astype(int)

    return draw


def clustered(simulated, groups, size, correlation):
    def draw(rng):
        gold, group = simulated.gold(rng, groups * size), np.arange(groups).repeat(size)
        shared = rng.standard_normal(groups)[group] * correlation**0.5
        gold.misreading[:] = shared + gold.misreading * (1 - correlation) ** 0.5
        verdicts = simulated.calls(rng, gold, 1)[:, 0].astype(int)
        return (pd.DataFrame({"human": gold.labels[:, 0], "judge": verdicts, "group": group}),)

    return draw


def fractional(cases):
    """Ratings between levels, with so many patterns that the large-sample interval is used."""

    def draw(rng):
        labels = rng.integers(0, 5, cases)
        return labels, 0.75 * labels + rng.random(cases)

    # Quadratic kappa is 2 cov / (var + var + gap of means squared), and both means are 2.
    return draw, 2 * 0.75 * 2 / (2 + 0.75**2 * 2 + 1 / 12)


def grids():
    yield (
        "binary",
        [
            (from_table(chance_mixture(np.array([1 - share, share]), kappa), n), kappa, "binary")
            for n, share, kappa in product(SIZES, (0.5, 0.8, 0.95), KAPPAS)
        ],
    )
    yield (
        "five levels, gross errors",
        [
            (from_table(chance_mixture(np.array(FIVE_LEVELS), kappa), n), kappa, "0-4")
            for n, kappa in product(SIZES, KAPPAS)
        ],
    )
    yield (
        "five levels, near misses",
        [
            (from_judge(Judge(FIVE_LEVELS, jitter=0.1).tuned("error", kappa), n), kappa, "0-4")
            for n, kappa in product(SIZES, KAPPAS)
        ],
    )
    yield (
        "five repeats, one or three annotators",
        [
            (from_judge(judge(0.7, slips=0.02), n, 5, annotators), 0.7, "binary")
            for n, annotators in product((50, 200), (1, 3))
        ],
    )
    yield (
        "clusters",
        [
            (clustered(judge(), groups, size, 0.5), 0.75, "binary")
            for groups, size in ((10, 30), (20, 15), (40, 15), (100, 3))
        ],
    )
    yield "over 2,000 patterns", [(*fractional(2500), "0-4")]


if __name__ == "__main__":
    runs, worst = int(sys.argv[1]) if len(sys.argv) > 1 else 1000, 1.0
    for name, cells in grids():
        found = [coverage(*cell, runs, seed) for seed, cell in enumerate(cells)]
        print(
            f"{name}: {len(found)} cells, worst {min(found):.1%}, mean {np.mean(found):.1%}",
            flush=True,
        )
        worst = min(worst, *found)
    sys.exit(bool(worst < LEAST))
