"""How often the gate fails a simulated judge that is unchanged, and one that drifted.

    python benchmarks/gate_power.py [RUNS]

The judge has kappa 0.75, 85% of its cases pass, and 14% flip in five calls. A drop is of its true
kappa on the gold set at hand, through larger errors, more jitter, or lenience.
"""

import sys
from dataclasses import replace

import numpy as np
from simulated import judge, results

from calibrate import gate

KINDS = ("error", "jitter", "lenience")


def failed(cases, repeats, kind, drop, runs):
    rng, old, failures = np.random.default_rng(11), judge(), 0
    for _ in range(runs):
        gold = old.gold(rng, cases)
        new = old.worse(kind, drop, gold) if drop else old
        before, after = results("binary", gold, *(j.calls(rng, gold, repeats) for j in (old, new)))
        before, after = (replace(one, version="unchanged") for one in (before, after))
        failures += gate(after, baseline=before).verdict == "fail"
    return failures / runs


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("cases x repeats: unchanged; drop 0.1; drop 0.2 (by " + ", ".join(KINDS) + ")")
    for cases, repeats in ((200, 5), (100, 5), (500, 5), (200, 1)):
        caught = (
            " ".join(f"{failed(cases, repeats, kind, drop, runs):.1%}" for kind in KINDS)
            for drop in (0.1, 0.2)
        )
        alarms = failed(cases, repeats, None, 0, 4 * runs)
        print(f"{cases} x {repeats}: {alarms:.1%}; {'; '.join(caught)}", flush=True)
