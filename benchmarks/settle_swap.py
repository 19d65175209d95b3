"""How well labels from `sample --swap` measure a difference, and whether enough are asked for.

    python benchmarks/settle_swap.py FOLDER [RUNS] [error|alone|advice]

Each run draws a pool from a public set, with one call of each judge on each case. The error is
against the whole set's difference. Coverage is of the gate's own interval. `alone` draws the queue
with no gold set. `advice` takes gold sets of 100 on which the gate is inconclusive, draws the
labels and the pool that it asks for, and gates again.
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
from calibrate.stats.swap_plan import influences

LABELS, UNIFORM, POOL = 100, 400, 2000


def drawn(rng, pair, size):
    return pair.take(rng.integers(len(pair.labels), size=size)).called(rng, 1)


def by_swap(pool, gold, size, seed):
    """The two judges once the queue is labelled. The pool's first cases stand for the gold set."""
    old, new = pool.results()
    people = HumanLabels(ratings(pool.scale, pool.labels[:gold])) if gold else None
    queue = swap_queue(*(Side(r.name, r.name, r.verdicts) for r in (old, new)), people, size, seed)
    how = {pick.id: Drawn.parse(pick.stratum) for pick in queue.cases}
    labels = old.reference.labels
    labels = labels.take(labels.case.where(how.__contains__))
    people = replace(people or HumanLabels(labels), swap=SwapLabels(labels, how, alone=not gold))
    return Contrast(*(replace(one, reference=people) for one in (old, new)))


def by_theory(pair):
    """The error of uniform labels, and the least that any choice by the two verdicts could have.

    That is Neyman's allocation over every pair of verdicts, were each one's variance known, with
    fractions of a label allowed.
    """
    many = pair.take(np.tile(np.arange(len(pair.labels)), 50)).called(np.random.default_rng(0), 1)
    people = HumanLabels(ratings(many.scale, many.labels))
    distance, said = people.distance(many.scale), np.hstack([many.old, many.new])
    left = people.shares.expect(distance.left)
    pulls = influences(left, *map(distance.right, said.T), np.ones(len(said)))
    _, cell, sizes = np.unique(said, axis=0, return_inverse=True, return_counts=True)
    means = np.bincount(cell, pulls) / sizes
    spread = np.sqrt(sizes * np.bincount(cell, (pulls - means[cell]) ** 2)).sum() / len(said)
    least = np.sqrt(spread**2 / LABELS + means[cell].var() / POOL)
    return pulls.std() / np.sqrt(UNIFORM), least, np.mean(said[:, 0] != said[:, 1])


def error(pair, runs, gold):
    rng, truth = np.random.default_rng(7), pair.drop()
    found = [by_swap(drawn(rng, pair, POOL + gold), gold, LABELS, n).swap.drop for n in range(runs)]
    value, low, high = np.array(found).T
    uniform, least, differ = by_theory(pair)
    return (
        f"differ on {differ:.0%}; error {np.sqrt(np.mean((value - truth) ** 2)):.3f} with {LABELS} "
        f"swap labels, {least:.3f} at best, {uniform:.3f} with {UNIFORM} uniform; "
        f"coverage {np.mean((low <= truth) & (truth <= high)):.1%}"
    )


def advice(pair, runs):
    rng, asked, verdicts = np.random.default_rng(8), [], []
    while len(asked) < runs:
        gold = drawn(rng, pair, LABELS)
        if (first := Contrast(*gold.results())).verdict() == "inconclusive":
            need = first.need()
            pool = gold.followed_by(drawn(rng, pair, need.pool))
            verdicts.append(by_swap(pool, LABELS, need.labels, len(asked)).verdict())
            asked.append(need.labels)
    shares = (f"{v} {np.mean(np.equal(verdicts, v)):.0%}" for v in ("pass", "fail", "inconclusive"))
    return f"a median of {np.median(asked):.0f} labels, and then {', '.join(shares)}"


if __name__ == "__main__":
    folder, runs, mode = [*sys.argv[1:], *(None, 300, "error")[len(sys.argv) - 1 :]]
    for name in SETS:
        equal, worse = swaps(folder, name)
        for pair in (equal if mode == "advice" else load(folder, name)[0], worse):
            if mode == "advice":
                said = advice(pair, int(runs))
            else:
                said = error(pair, int(runs), gold=0 if mode == "alone" else 50)
            print(f"{name}, drop {pair.drop():z.2f}: {said}", flush=True)
