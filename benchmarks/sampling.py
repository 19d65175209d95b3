"""The coverage of `estimate`, and the labels that `sample` saves.

    python -m benchmarks.sampling [RUNS] [FOLDER]

FOLDER holds human.csv, judges.csv and cases.jsonl on a binary scale, to be subsampled.
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

import numpy as np

from calibrate import InputError, agree
from calibrate.sampling.estimate import estimate
from calibrate.sampling.sample import draw

DESIGNS = ("random", "by-verdict", "by-label", "elsewhere")


def coverage(runs, design, rate, labels=100, traffic=5000, seed=0):
    """The share of intervals that hold the true rate, their mean width, and the share refused."""
    rng, found = np.random.default_rng(seed), []

    def judged(n, passing):
        people = rng.random(n) < passing
        return people, rng.random(n) < np.where(people, 0.95, 0.2)

    for _ in range(runs):
        people, judge = judged(5000, rate)
        chosen = np.arange(labels)
        if (by := {"by-verdict": judge, "by-label": people}.get(design)) is not None:
            chosen = np.concatenate([np.flatnonzero(by == v)[: labels // 2] for v in (0, 1)])
        truth = rate - 0.15 * (design == "elsewhere")
        result = agree(people[chosen], judge[chosen], scale="binary")
        try:
            interval = estimate(result, judged(traffic, truth)[1], design=design).pass_rate
        except InputError:
            continue
        found.append((interval.low <= truth <= interval.high, interval.high - interval.low))
    return (*np.mean(found, axis=0), 1 - len(found) / runs)


def pool(rng, n, rate):
    """Five calls on each case, by a judge of kappa near 0.7 that is unsteady near the line."""
    quality, line = rng.normal(size=n), NormalDist().inv_cdf(1 - rate)
    seen = (quality + 0.37 * rng.normal(size=n))[:, None] + 0.22 * rng.normal(size=(n, 5))
    return agree(quality > line, (seen > line * np.hypot(1, 0.43)).tolist()).only()


def labelled(whole, ids, sampled=None):
    """The result with only these cases' labels."""
    labels = whole.reference.labels
    labels = labels.take(labels.case.where(set(ids).__contains__))
    return replace(whole, reference=replace(whole.reference, labels=labels, sampled=sampled or {}))


def sampled(whole, size, seed):
    picks = draw(whole.verdicts, None, size, seed)[0]
    return labelled(whole, [p.id for p in picks], {p.id: (p.stratum, p.weight) for p in picks})


def savings(runs, rate, size=150, n=10_000, seed=0):
    """The labels saved at equal width of kappa's interval, and the sample's coverage and bias."""
    rng = np.random.default_rng(seed)
    whole = pool(rng, n, rate)
    truth, ids = whole.kappa.value, np.array(list(whole.reference.ids))
    ours = [sampled(whole, size, run) for run in range(runs)]
    kappas, rates = [one.kappa for one in ours], [estimate(one).pass_rate for one in ours]

    def width(found):
        return np.mean([k.high - k.low for k in found if k.value is not None])

    sizes = [size, 2 * size, 3 * size]
    uniform = [
        width(labelled(whole, rng.choice(ids, many, replace=False)).kappa for _ in range(runs))
        for many in sizes
    ]
    slope, start = np.polyfit(np.log(uniform), np.log(sizes), 1)
    passing = whole.reference.shares.mean().mean()
    return {
        "kappa": truth,
        "saved": 1 - size / np.exp(start + slope * np.log(width(kappas))),
        "coverage": np.mean([k.low <= truth <= k.high for k in kappas if k.value is not None]),
        "bias": np.mean([k.value for k in kappas if k.value is not None]) - truth,
        "pass rate coverage": np.mean([one.low <= passing <= one.high for one in rates]),
    }


def subsamples(runs, folder, size=100, seed=0):
    """For each judge, with all but `size` of the labels hidden: coverage, width, raw error."""
    rng, found = np.random.default_rng(seed), {}
    for whole in agree(folder / "human.csv", folder / "judges.csv", cases=folder / "cases.jsonl"):
        truth, ids = whole.reference.shares.mean().mean(), np.array(whole.reference.ids)
        drawn = (labelled(whole, rng.choice(ids, size, replace=False)) for _ in range(runs))
        rates = [estimate(one, design="random") for one in drawn]
        found[whole.name] = {
            "coverage": np.mean([r.pass_rate.low <= truth <= r.pass_rate.high for r in rates]),
            "width": np.mean([r.pass_rate.high - r.pass_rate.low for r in rates]),
            "bias": np.mean([r.pass_rate.value for r in rates]) - truth,
            "bias uncorrected": np.mean([r.judge_rate for r in rates]) - truth,
        }
    return found


def main(runs="1000", folder=None):
    def show(title, found):
        print(f"{title}: " + ", ".join(f"{name} {value:.3f}" for name, value in found.items()))

    runs = int(runs)
    for design in DESIGNS:
        for rate in (0.7, 0.9, 0.95):
            found = coverage(runs, design, rate)
            show(
                f"{design} {rate}", dict(zip(("coverage", "width", "refused"), found, strict=True))
            )
    for rate in (0.5, 0.85, 0.95):
        show(f"sample {rate}", savings(runs // 5, rate))
    for name, found in subsamples(runs // 5, Path(folder)).items() if folder else ():
        show(name, found)


if __name__ == "__main__":
    main(*sys.argv[1:])
