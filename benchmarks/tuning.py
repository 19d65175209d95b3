"""How often `tune` and `align` claim a gain, on simulated judges and on recorded ones.

    python -m benchmarks.tuning [RUNS] [FOLDER...]

Each FOLDER holds human.csv, judges.csv and cases.jsonl on a 1-5 scale.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from calibrate import Case, Rubric, agree, calibrate_judge
from calibrate.tuning.align import align
from calibrate.tuning.panels import panels
from calibrate.tuning.tune import tune, tuning


def scored(rng, n, signal, shift=0.0, ordinal=False):
    """A judge whose score follows quality as closely as `signal`, and runs high by `shift`."""
    quality = rng.normal(size=n)
    seen = signal * quality + np.sqrt(1 - signal**2) * rng.normal(size=n) + shift
    if ordinal:
        return agree(*((3 + x).round().clip(1, 5) for x in (quality, seen)), scale="1-5").only()
    return agree(quality > 0, (1 / (1 + np.exp(-seen))).round(2)).only()


def tune_claims(runs, n, seed=0, **judge):
    rng = np.random.default_rng(seed)
    return np.mean([tuning(scored(rng, n, **judge), 0.95).improved for _ in range(runs)])


def panel_claims(runs, n, error, seed=0):
    """Of five judges that each err independently at this rate."""
    rng, claims = np.random.default_rng(seed), 0
    for _ in range(runs):
        people = rng.random(n) < 0.5
        judges = [agree(people, people ^ (rng.random(n) < error)).only() for _ in range(5)]
        claims += len(panels(judges, {}, None).best.judges) > 1
    return claims / runs


def align_claims(runs, n, before, after, seed=0):
    """The judge errs at the rate `before`, and under any revised rubric at the rate `after`."""
    rng, claims = np.random.default_rng(seed), 0

    async def model(prompt):
        if "Revise the rubric" in prompt:
            return json.dumps({"criteria": f"Revised {rng.random()}.", "examples": []})
        wrong = rng.random() < (after if "Revised" in prompt else before)
        return json.dumps({"verdict": "yes" if ("GOOD" in prompt) != wrong else "no"})

    judge = Rubric("It is good.", model=model)
    with TemporaryDirectory() as root:
        for run in range(runs):
            people = rng.random(n) < 0.5
            cases = [
                Case(id=f"{run}-{i}", actual_output="GOOD" if good else "POOR")
                for i, good in enumerate(people)
            ]
            result = calibrate_judge(judge, cases, people, repeats=1, root=root)
            claims += align(result, judge, root=root).improved
    return claims / runs


def recorded(folder):
    results = agree(folder / "human.csv", folder / "judges.csv", cases=folder / "cases.jsonl")
    found = [tune(result).only() for result in results if result.name != "bleu"]
    gains = [one.gain.difference.value for one in found]
    claimed = sum(one.improved for one in found)
    print(f"{folder.name}: {claimed} of {len(found)} claimed, median gain {np.median(gains):+.3f}")
    return gains


def main(runs="200", *folders):
    runs = int(runs)
    judges = {"pure noise": (0, 0), "already well cut": (0.85, 0), "one SD too high": (0.85, 1)}
    for kind, (signal, shift) in judges.items() if runs else ():
        for ordinal in (False, True):
            share = tune_claims(runs, 200, signal=signal, shift=shift, ordinal=ordinal)
            print(f"tune, {'1-5' if ordinal else 'binary'}, {kind}: {share:.1%}")
    if runs:
        for kind, error in (("pure noise", 0.5), ("independent 20% errors", 0.2)):
            print(f"panel, {kind}: {panel_claims(runs // 2, 200, error):.1%}")
        revisions = {"pure noise": (0.5, 0.5), "no better": (0.2, 0.2), "better": (0.25, 0.05)}
        for kind, errors in revisions.items():
            print(f"align, {kind}: {align_claims(runs, 200, *errors):.1%}")
    if gains := [gain for folder in folders for gain in recorded(Path(folder))]:
        print(f"all {len(gains)}: median gain {np.median(gains):+.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
