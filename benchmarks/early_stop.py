"""How often a gate that stops early gives the full run's verdict, and how many calls it saves.

    python benchmarks/early_stop.py [RUNS] [SETTING...]

Each setting tries a simulated judge that is no worse, one that drops 0.06 (the hardest to call, so
three times as often), and one that drops 0.2. Drops take turns at larger errors, more jitter and
lenience. In a swap, the new judge errs on other cases. Exits 1 if a setting agrees in under 99%.
"""

import asyncio
import sys
from dataclasses import dataclass, field, replace

import numpy as np
from gate_power import KINDS
from simulated import FIVE_LEVELS, GoldSet, Judge, judge, results

from calibrate.calibration.holdout import Split
from calibrate.core.verdict import Verdict
from calibrate.gating import early_stop as early
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits
from calibrate.gating.rules import violations

LIMITS = Limits()


@dataclass
class Setting:
    cases: int = 200
    repeats: int = 5
    baseline_repeats: int = 5
    annotators: int = 1
    scale: str = "binary"
    errors: float = 0.0
    """The share of calls that fail at random."""
    refused: float = 0.0
    """The share of cases on which every call fails."""
    holdout: float = 0.0
    swap: bool = False
    cached: bool = False
    """Whether the prompts are long enough for the provider to cache."""
    old: Judge = field(default_factory=judge)


SETTINGS = {
    "200 cases": Setting(),
    "500 cases": Setting(cases=500),
    "50 cases": Setting(cases=50, old=judge(shares=(0.3, 0.7))),
    "half pass": Setting(old=judge(shares=(0.5, 0.5))),
    "95% pass": Setting(old=judge(shares=(0.05, 0.95), unstable=0.06)),
    "25% unstable": Setting(old=judge(unstable=0.25)),
    "no baseline": Setting(baseline_repeats=0, old=judge(0.68)),
    "2 repeats": Setting(repeats=2, baseline_repeats=2),
    "3 repeats": Setting(repeats=3, baseline_repeats=3),
    "10 repeats": Setting(repeats=10, baseline_repeats=10),
    "baseline of 1": Setting(baseline_repeats=1),
    "3 annotators": Setting(annotators=3, old=judge(0.72, slips=0.02)),
    "1-5": Setting(scale="0-4", old=judge(0.8, 0.45, FIVE_LEVELS)),
    "1-5, 3 annotators": Setting(
        annotators=3, scale="0-4", old=judge(0.75, 0.45, FIVE_LEVELS, 0.2)
    ),
    "3 classes": Setting(scale="x,y,z", old=judge(0.87, 0.2, (0.45, 0.15, 0.4))),
    "3% errors": Setting(errors=0.03),
    "5% errors": Setting(errors=0.05),
    "1% refused": Setting(refused=0.01),
    "2,000 cases": Setting(cases=2000),
    "5,000 cases": Setting(cases=5000),
    "2,000, all jitter": Setting(cases=2000, old=Judge((0.5, 0.5), 0.0, 0.3)),
    "500, all jitter": Setting(cases=500, old=Judge((0.5, 0.5), 0.0, 0.3)),
    **{f"swap, {n:,} cases": Setting(cases=n, swap=True) for n in (100, 200, 500, 2000, 5000)},
    "swap, 50 cases": Setting(cases=50, swap=True, old=judge(shares=(0.3, 0.7))),
    "swap, steady": Setting(swap=True, old=Judge((0.3, 0.7), 0.38, 0.001)),
    "swap, steady, 2,000": Setting(cases=2000, swap=True, old=Judge((0.3, 0.7), 0.38, 0.001)),
    "swap, 2 repeats": Setting(swap=True, repeats=2, baseline_repeats=2),
    "swap, 3 classes": Setting(swap=True, scale="x,y,z", old=judge(0.87, 0.2, (0.45, 0.15, 0.4))),
    "swap, 1-5": Setting(
        swap=True, annotators=3, scale="0-4", old=judge(0.75, 0.45, FIVE_LEVELS, 0.2)
    ),
    "swap, 3% errors": Setting(swap=True, errors=0.03),
    "swap, 1% refused": Setting(swap=True, refused=0.01),
    "swap, 10 repeats": Setting(swap=True, repeats=10, baseline_repeats=10),
    "holdout": Setting(holdout=0.5, old=judge(0.68)),
    "swap, holdout": Setting(swap=True, holdout=0.5),
    "cached": Setting(cached=True),
    "swap, cached": Setting(swap=True, cached=True),
}


async def trial(rng, setting, kind, drop):
    """Whether the early verdict is the full one, and the share of calls made."""
    old, repeats = setting.old, setting.repeats
    gold = old.gold(rng, setting.cases, setting.annotators)
    seen = gold
    if setting.swap:
        seen = replace(
            gold, misreading=0.8 * gold.misreading + 0.6 * rng.normal(size=setting.cases)
        )
    # On many cases, a few hundred tell well enough how much worse to make it.
    some = GoldSet(*(column[:500] for column in vars(seen).values()))
    calls = (old.worse(kind, drop, some) if drop else old).calls(rng, seen, repeats)
    calls[rng.random(calls.shape) < setting.errors] = np.nan
    calls[rng.random(len(calls)) < setting.refused] = np.nan
    earlier = old.calls(rng, gold, setting.baseline_repeats)
    before, after, empty = results(setting.scale, gold, earlier, calls, calls[:, :0])

    if setting.holdout:
        test = frozenset(map(str, range(round(setting.holdout * setting.cases))))
        people = replace(after.reference, split=Split(test=test, size=len(test)))
        before, after, empty = (replace(one, reference=people) for one in (before, after, empty))

    def change(result):
        return Change(before, result, setting.swap) if setting.baseline_repeats else None

    terms = empty, change(empty), LIMITS, repeats

    async def call(cases, turns):
        return calls[cases, turns]

    stopped = None
    if early.may_stop(*terms):
        stopped = await early.run_until_clear(call, *terms, lambda: setting.cached)
    if stopped is None:
        return True, 1.0
    predicted, both = stopped[0], (stopped[1], violations(after, change(after), LIMITS))
    early_verdict, full = (Verdict.worst(one.verdict for one in found) for found in both)
    return early_verdict == full, predicted.calls / predicted.full_calls


async def main(runs, names):
    print("setting: same verdict / calls saved, when no worse; at a drop of 0.06; of 0.2")
    worst = 1.0
    for name in names:
        rng, cells = np.random.default_rng(2027), []
        for drop, times in ((0, runs), (0.06, 3 * runs), (0.2, runs)):
            trials = [await trial(rng, SETTINGS[name], KINDS[at % 3], drop) for at in range(times)]
            cells.append(np.mean(trials, axis=0))
        print(
            f"{name}: " + "; ".join(f"{same:.1%} / {1 - made:.0%}" for same, made in cells),
            flush=True,
        )
        worst = min(worst, np.mean(cells, axis=0)[0])
    return bool(worst < 0.99)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    sys.exit(asyncio.run(main(runs, sys.argv[2:] or SETTINGS)))
