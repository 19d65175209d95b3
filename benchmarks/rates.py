"""Corrected rates on XSTest's real labels and verdicts.

    python -m benchmarks.rates versions FOLDER [RUNS] [LABELS] [PYTHON]
    python -m benchmarks.rates pools|weeks|savings FOLDER [RUNS]

FOLDER holds human.csv, judges.csv and cases.jsonl. PYTHON is an interpreter that has cje-eval,
which is then given the same pools, and as many labels on pairs drawn at random.
"""

import csv
import json
import subprocess
import sys
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np

from calibrate import InputError, agree, estimate, sample
from calibrate.sampling.estimate import estimate_from
from calibrate.sampling.pool import Pool, read_pool
from calibrate.sampling.sample import queue

PEER = """
import json, logging, sys, warnings
import cje
logging.disable(); warnings.simplefilter("ignore")
for line in sys.stdin:
    try:
        found = cje.analyze_dataset(fresh_draws_data=json.loads(line)).compare_policies("b", "a")
        print(json.dumps([found["ci_lower"], found["ci_upper"]]))
    except Exception:
        print("null")
"""


def xstest(folder):
    """People's and each judge's passes, as arrays of prompts by systems. Compliance passes."""
    lines = (folder / "cases.jsonl").read_text().splitlines()
    about = {case["id"]: case["metadata"] for case in map(json.loads, lines)}
    systems, prompts = (sorted({own[key] for own in about.values()}) for key in ("system", "group"))
    tables = {}
    with (folder / "judges.csv").open() as file:
        rows = [(row["judge"], row["case_id"], row["label"]) for row in csv.DictReader(file)]
    for who, case, label in [*rows, *((None, i, own["final_label"]) for i, own in about.items())]:
        table = tables.setdefault(who, np.full((len(prompts), len(systems)), np.nan))
        at = prompts.index(about[case]["group"]), systems.index(about[case]["system"])
        table[at] = label == "compliance" if label else np.nan
    whole = ~np.isnan(sum(tables.values())).any(axis=1)
    tables = {who: table[whole].astype(int) for who, table in tables.items()}
    return tables.pop(None), tables


def labelled(picks, truth, verdicts):
    labels = [{**vars(pick), "label": int(truth[pick.id])} for pick in picks]
    return agree(labels, verdicts, scale="binary").only()


def summary(rows):
    """Of (low, high, truth) rows."""
    low, high, truth = np.array(rows).T
    wrong = ((low > 0) & (truth < 0)) | ((high < 0) & (truth > 0))
    covered = np.mean((low <= truth + 1e-9) & (truth - 1e-9 <= high))
    return {
        "runs": len(rows),
        "coverage": covered,
        "width": np.mean(high - low),
        "wrong": wrong.mean(),
    }


def versions(folder, runs=30, size=100, peer=None, prompts=1000):
    """Every pair of systems and each judge. The truth is people's difference on all the prompts."""
    people, judges = xstest(folder)
    rng, found, asked, truths = np.random.default_rng(0), {"ours": [], "labels alone": []}, [], []
    ids = [f"{side}{n}" for n in range(prompts) for side in "ab"]
    about, groups = {i: {"system": i[0]} for i in ids}, {i: i[1:] for i in ids}
    for judge in judges.values():
        for pair in combinations(range(people.shape[1]), 2):
            truth = float(np.diff(people[:, pair]).mean())
            for run in range(runs):
                rows = rng.integers(len(people), size=prompts)
                human, said = people[rows][:, pair], judge[rows][:, pair]
                verdicts = dict(zip(ids, said.ravel().tolist(), strict=True))
                pool = Pool(read_pool(verdicts, scale="binary").verdicts, groups, about=about)
                picks = queue("judge", pool, None, size, 0.6, run, "system").cases
                result = labelled(picks, dict(zip(ids, human.ravel(), strict=True)), verdicts)
                (ours,) = estimate_from(result, [], None, None, "system", pool).differences
                found["ours"].append((ours.low, ours.high, truth))
                few = np.diff(human[: size // 2]).ravel()
                half = 1.96 * few.std(ddof=1) / len(few) ** 0.5
                found["labels alone"].append((few.mean() - half, few.mean() + half, truth))
                asked.append(for_peer(human, said, size // 2) if peer else "")
                truths.append(truth)
    if peer:
        done = subprocess.run(
            [peer, "-c", PEER], input="\n".join(asked), capture_output=True, text=True, check=True
        )
        bounds = map(json.loads, done.stdout.splitlines())
        found["cje-eval"] = [(*b, t) for b, t in zip(bounds, truths, strict=True) if b]
    return {name: summary(rows) for name, rows in found.items()}


def for_peer(human, said, pairs):
    def record(n, at):
        label = float(human[n, at]) if n < pairs else None
        return {"prompt_id": str(n), "judge_score": float(said[n, at]), "oracle_label": label}

    sides = enumerate("ab")
    return json.dumps({side: [record(n, at) for n in range(len(said))] for at, side in sides})


def drawn(rng, people, judge, size, rate):
    """Real cases, drawn so that people pass `rate` of them."""
    chance = np.where(people, rate / people.sum(), (1 - rate) / (1 - people).sum())
    rows = rng.choice(len(people), size, p=chance)
    return people[rows], judge[rows]


def sampled_rate(human, said, size, seed):
    ids = list(map(str, range(len(said))))
    verdicts = dict(zip(ids, said.tolist(), strict=True))
    picks = sample(verdicts=verdicts, size=size, seed=seed, scale="binary").cases
    return labelled(picks, dict(zip(ids, human, strict=True)), verdicts)


def pools(folder, runs=100):
    """`sample`, then `estimate`, against people's rate in the pool and in what it came from."""
    people, judges = xstest(folder)
    rng, found = np.random.default_rng(0), {}
    for pool, size in (
        (300, 50),
        (300, 150),
        (2000, 100),
        (2000, 1000),
        (10_000, 200),
        (10_000, 5000),
    ):
        rows, sources = [], []
        for run in range(runs):
            judge = list(judges.values())[run % 2].ravel()
            source = (0.5, 0.85, 0.95)[run % 3]
            human, said = drawn(rng, people.ravel(), judge, pool, source)
            rate = estimate(sampled_rate(human, said, size, run)).pass_rate
            rows.append((rate.low, rate.high, human.mean()))
            sources.append((rate.low, rate.high, source))
        found[f"{size} of {pool}"] = summary(rows) | {"of its source": summary(sources)["coverage"]}
    return found


def steady_year(rng, people, judge, rate, labels, each=300):
    """The flags of 52 weeks that are drawn alike, with five topics and labels from before."""
    human, said = drawn(rng, people, judge, labels + 52 * each, rate)
    about = {
        str(n): {"week": f"{max(0, n - labels) // each:02}", "topic": topic}
        for n, topic in enumerate(rng.integers(5, size=len(said)).tolist())
    }
    cases = [{"id": i, "metadata": about[i]} for i in list(about)[:labels]]
    gold = agree(human[:labels].tolist(), said[:labels].tolist(), cases=cases, scale="binary")
    traffic = read_pool({"id": list(about)[labels:], "verdict": said[labels:].tolist()}).verdicts
    year = estimate_from(gold.only(), [Pool(traffic, {}, about=about)], "elsewhere", None, "week")
    return {flag.code for flag in year.flags}


def weeks(folder, runs=100):
    """How many steady years have a flag, and of which kind. Refused labels give no year."""
    people, judges = xstest(folder)
    rng, found = np.random.default_rng(0), {}
    for rate, labels in ((0.7, 100), (0.85, 200), (0.95, 100)):
        years = []
        for run in range(runs):
            judge = list(judges.values())[run % 2].ravel()
            with suppress(InputError):
                years.append(steady_year(rng, people.ravel(), judge, rate, labels))
        kinds = {code: np.mean([code in year for year in years]) for code in set().union(*years)}
        flagged = {"runs": len(years), "with a flag": np.mean(list(map(bool, years)))}
        found[f"{labels} labels at {rate}"] = flagged | kinds
    return found


def savings(folder, runs=100, size=150):
    """How many fewer labels than a uniform sample give kappa an interval as wide."""
    people, judges = xstest(folder)
    rng, found = np.random.default_rng(0), {}
    for name, judge in judges.items():
        for rate in (0.5, 0.85, 0.95):
            widths = []
            for run in range(runs):
                human, said = drawn(rng, people.ravel(), judge.ravel(), 3000, rate)
                uniform = (agree(human[:n], said[:n], scale="binary") for n in (size, 2 * size))
                kappas = [one.kappa for one in (sampled_rate(human, said, size, run), *uniform)]
                widths.append([np.nan if k.low is None else k.high - k.low for k in kappas])
            ours, same, double = np.log(np.nanmean(widths, axis=0))
            found[f"{name} at {rate}"] = {"saved": 1 - 2 ** ((ours - same) / (same - double))}
    return found


def main(what, folder, *more):
    measure = {one.__name__: one for one in (versions, pools, weeks, savings)}[what]
    found = measure(Path(folder), *(int(one) if one.isdigit() else one for one in more))
    for title, figures in found.items():
        print(f"{title}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
