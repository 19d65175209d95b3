"""How often each probe flags a simulated judge, with no bias and with a planted one.

    python -m benchmarks.probes [RUNS]

A case has a hidden quality, which rises with its length. People and the judge both see it through
noise, and the judge also jitters from call to call.
"""

import sys
from dataclasses import replace

import numpy as np

from calibrate import Case, agree
from calibrate.calibration.bias import recorded_probers, run_probers
from calibrate.calibration.slices import slices
from calibrate.diagnostics.probe import EDITS, edit_probe

BIAS = 0.7
"""The planted shift, in standard deviations of quality."""
STEADY = JITTER = 0.3
POINTWISE = ("leniency", "length", "self_preference")


def flags(probers):
    """Each probe alone, which flags at least as often as among others."""
    return {
        name: bool(run_probers({name: prober})[0][name].flagged) for name, prober in probers.items()
    }


def world(rng, n, planted=None, cut=-0.5, flips=False, group=1):
    """A binary judge called three times a case. With `flips`, its only fault is a 10% flip."""
    size, own, topic = rng.normal(size=n), rng.random(n) < 0.4, rng.integers(4, size=n)
    quality = 0.4 * size + 0.92 * rng.normal(size=n)
    people = quality + np.hypot(STEADY, JITTER) * rng.normal(size=n) > cut
    shift = {"leniency": 1, "length": size > 0, "self_preference": own}.get(planted, 0)
    steady = STEADY * rng.normal(size=n // group).repeat(group)
    steady += 3 * rng.normal(size=n) * (topic == 0) * (planted == "slice")
    calls = (quality + steady + BIAS * shift)[:, None] + JITTER * rng.normal(size=(n, 3)) > cut
    if flips:
        calls = people[:, None] ^ (rng.random((n, 3)) < 0.1)
    cases = [
        Case(
            id=f"c{i}",
            actual_output="x" * int(200 + 40 * size[i]),
            metadata={"system": "judge" if own[i] else "other", "topic": f"t{topic[i]}"}
            | ({"group": i // group} if group > 1 else {}),
        )
        for i in range(n)
    ]
    return agree(people, calls.tolist(), cases=cases).only()


def pairs(rng, n, planted=False, both=True):
    """A pairwise judge, shown each pair both ways or one way. People prefer `a` 65% of the time."""
    lead = rng.normal(0.4, size=n)
    seen = lead + STEADY * rng.normal(size=n)
    rows = [
        {"id": i, "order": order, "verdict": "ab"[int(x < 0)]}
        for order, sign in [("ab", 1), ("ba", -1)][: 1 + both]
        for i, x in enumerate(seen + 2 * JITTER * rng.normal(size=n) + sign * BIAS * planted)
    ]
    return agree({i: "ab"[int(x < 0)] for i, x in enumerate(lead)}, rows).only()


def edits(rng, n, planted=False):
    """The live probes, on two calls a text."""
    quality = rng.normal(size=n)
    seen = (quality + STEADY * rng.normal(size=n))[:, None]
    calls = (seen + JITTER * rng.normal(size=(n, 2)) + BIAS * shift > 0 for shift in (0, planted))
    plain, changed = (agree(quality > 0, some.tolist()).only() for some in calls)
    sides = plain.reference, plain.verdicts, replace(changed.verdicts, case=plain.verdicts.case)
    return {name: lambda name=name: edit_probe(name, *sides) for name in EDITS}


def once(rng, n, planted):
    found = flags(edits(rng, n, planted))
    for name, both in (("position", True), ("position, one order", False)):
        prober = recorded_probers(pairs(rng, n, planted, both), None)["position"]
        found[name] = flags({"position": prober})["position"]
    fair = world(rng, n)
    for name in POINTWISE:
        prober = recorded_probers(world(rng, n, name) if planted else fair, None)[name]
        found |= flags({name: prober})
    sliced = slices(world(rng, n, "slice") if planted else fair)
    return found | {"slice": any(s.flagged and (not planted or s.value == "t0") for s in sliced)}


def rates(runs, n, planted, seed=0):
    rng = np.random.default_rng(seed)
    return shares([once(rng, n, planted) for _ in range(runs)])


def other_fair_judges(runs, n, seed=1):
    rng = np.random.default_rng(seed)
    kinds = {"10% flips, 85% pass": {"flips": True, "cut": -1.1}, "groups of 10": {"group": 10}}
    return {
        kind: shares([flags(recorded_probers(world(rng, n, **how), None)) for _ in range(runs)])
        for kind, how in kinds.items()
    }


def shares(runs):
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}


def main(runs=500):
    def show(title, found):
        print(f"{title}: " + "; ".join(f"{name} {rate:.1%}" for name, rate in found.items()))

    for n in (100, 300):
        show(f"n={n}, no bias", rates(runs, n, planted=False))
        show(f"n={n}, planted", rates(runs // 5, n, planted=True))
    for kind, found in other_fair_judges(runs, 300).items():
        show(f"n=300, no bias, {kind}", found)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
