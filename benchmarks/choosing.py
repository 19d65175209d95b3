"""Whether choosing a judge fools the chooser, on resampled real verdicts.

    python benchmarks/choosing.py FOLDER [RUNS] [heldout|cheap|race|priced|worse|band|annotators]

FOLDER holds nq301, llmbar, xstest and stories. The floor is left aside, since it would hide
wrong choices by refusing them.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from recorded import SETS, swaps
from simulated import ratings

from calibrate import Calibration, Scale, agree, alt_test, compare, tune
from calibrate.calibration.holdout import in_test
from calibrate.calibration.human_labels import HumanLabels
from calibrate.core.column import Column
from calibrate.core.verdict import MAX_DROP
from calibrate.stats.cuts import KappaScorer
from calibrate.stats.race import Race, rounds

BINARY = Scale.binary()


def llmbar(folder):
    """Labels, and a column for each judge. A missing verdict counts as wrong."""
    people, calls = (pd.read_csv(Path(folder, "llmbar", f)) for f in ("human.csv", "judges.csv"))
    labels = people.set_index("case_id").label == "a"
    calls = calls[(calls.order == "ab") & (calls.repeat == 0)]
    said = calls.pivot(index="case_id", columns="judge", values="label").reindex(labels.index)
    right = said.eq(labels.map({True: "a", False: "b"}), axis=0)
    return labels.to_numpy() * 1.0, right.eq(labels, axis=0) * 1.0


def kappa(labels, verdicts):
    """Along the last axis."""
    a, b = labels.mean(axis=-1), verdicts.mean(axis=-1)
    return 1 - np.abs(labels - verdicts).mean(axis=-1) / (a * (1 - b) + b * (1 - a))


def results(labels, verdicts):
    people = HumanLabels(ratings(BINARY, labels[:, None]))
    return [
        Calibration(name=str(at), reference=people, verdicts=ratings(BINARY, one[:, None]))
        for at, one in enumerate(verdicts)
    ]


def dealt(rng, table, cases, judges):
    """Equal judges: each takes, for each case, the verdict of a random one of the real ones."""
    return table[cases, rng.integers(table.shape[1], size=(judges, len(cases)))]


def strong(folder):
    labels, judges = llmbar(folder)
    return labels, judges.filter(regex="^(GPT-4|PaLM2)").to_numpy()


def heldout(folder, runs, rng):
    labels, table = strong(folder)
    truth = kappa(np.repeat(labels, table.shape[1]), table.ravel())
    for size in (60, 100, 200, 2000):
        found = []
        for run in range(runs * (20 if size < 1000 else 2)):
            cases = rng.integers(len(labels), size=size)
            test = np.array([in_test(f"{run}-{at}", None, 0.5) for at in range(size)])
            y, said = labels[cases], dealt(rng, table, cases, 20)
            best = said[kappa(y[~test], said[:, ~test]).argmax()]
            found.append([kappa(y, said).max(), kappa(y[test], best[test])])
        whole, held = np.mean(found, axis=0) - truth
        print(f"best of 20, {size} labels: bias {whole:+.3f} on all, {held:+.3f} held out")


def cheap(folder, runs, rng):
    for name in SETS:
        pair = swaps(folder, name)[1]
        for size in (50, 100, 200, 1000):
            chosen, trials = np.zeros(2), runs if size < 1000 else runs // 5
            for _ in range(trials):
                drawn = pair.take(rng.integers(len(pair.labels), size=size)).called(rng, 1)
                if drawn.drop() > MAX_DROP + 1e-9:  # no gate passes that, and asking takes long
                    continue
                both = drawn.results()
                for at, baseline in enumerate((None, "old")):
                    found = compare(
                        both, costs={"old": 3, "new": 1}, baseline=baseline, min_kappa=-1
                    )
                    chosen[at] += found.choice is not None and found.choice.name == "new"
            best, present = chosen / trials
            print(f"0.2 worse, {name}, {size}: {best:.1%} against the best, {present:.1%} in use")


def raced(every, costs):
    """The judges that are left, and the calls made, at one call a case."""
    people, distance = every[0].reference, every[0].distance
    race = Race(KappaScorer(people.shares.expect(distance.left), distance, people.design), MAX_DROP)
    running = {at: one.calls.expect(distance.right) for at, one in enumerate(every)}
    calls = 0
    for end in rounds(every[0].cases):
        if len(running) == 1:
            break
        for at in race.losers(np.arange(end), {k: v[:end] for k, v in running.items()}, costs):
            calls += end
            del running[at]
    return [every[at] for at in running], calls + len(running) * every[0].cases


def choice(some, costs):
    if len(some) == 1:
        return some[0].name
    known = {one.name: costs[int(one.name)] for one in some if costs}
    found = compare(some, costs=known, min_kappa=-1).choice
    return found and found.name


def race(folder, runs, rng, prices=False):
    labels, judges = llmbar(folder)
    for size, trials in ((len(labels), runs), (100, runs), (2000, runs // 5)):
        same = calls = 0
        for _ in range(trials):
            cases = rng.choice(len(labels), size, replace=size != len(labels))
            eight = judges.to_numpy().T[rng.choice(judges.shape[1], 8, replace=False)][:, cases]
            every, kappas = results(labels[cases], eight), kappa(labels[cases], eight)
            costs = dict(enumerate(rng.random(8).tolist())) if prices else {}
            left, made = raced(every, costs)
            # Only a judge within max_drop of the best can be chosen.
            near = {every[k] for k in np.flatnonzero(kappas >= kappas.max() - MAX_DROP - 1e-9)}
            same += near <= set(left) or choice(left, costs) == choice(every, costs)
            calls += made
        print(
            f"race, {size} cases, {'random' if prices else 'no'} prices: "
            f"{8 * size * trials / calls:.2f} times fewer calls, same choice {same / trials:.1%}"
        )


def priced(folder, runs, rng):
    race(folder, runs, rng, prices=True)


def worse(folder, runs, rng):
    labels, table = strong(folder)
    for size in (100, 1000):
        marked = 0
        for _ in range(runs // 2):
            cases = rng.integers(len(labels), size=size)
            found = compare(results(labels[cases], dealt(rng, table, cases, 10)))
            marked += any(one.worse for one in found.ranking)
        print(f"ten equal judges, {size} labels: one marked worse in {marked / (runs // 2):.1%}")


def band(folder, runs, rng):
    labels, table = strong(folder)
    scores = table.mean(axis=1) * 0.98 + 0.01
    for size, target in ((100, 0.95), (1000, 0.95)):
        true = []
        for _ in range(runs // 4):
            cases = rng.integers(len(labels), size=size)
            if found := tune(
                agree(labels[cases], scores[cases], scale="binary"), target=target
            ).band:
                side = np.digitize(scores + 1e-12, [found.low, found.high])
                true.append(((side == 2) == labels)[side != 1].mean())
        missed = sum(one < target for one in true)
        print(
            f"band to {target}, {size} labels: offered {len(true)}, missed {missed}, of {runs // 4}"
        )


def annotators(folder, runs, rng):
    """At an epsilon of the annotator's true lead, a win is a false one. Cases come five times."""
    files = (Path(folder, "stories", name) for name in ("human.csv", "judges.csv"))
    whole = agree(*files, judge="davinci", criterion="relevance")[0]
    first = alt_test(whole).annotators[0]
    lead, people = first.annotator_advantage - first.advantage, whole.reference
    labels = pd.Series(people.given.value, [list(people.case), list(people.given.rater)]).unstack()
    labels, said = labels.loc[list(people.ids)].to_numpy(), whole.calls
    said = np.array([said.value[said.case == at] for at in range(whole.cases)])
    wins = np.zeros(2)
    for _ in range(runs):
        cases = rng.integers(whole.cases, size=40).repeat(5)
        raters = Column.of(list("abc") * len(cases))
        reference = HumanLabels(replace(ratings(whole.scale, labels[cases]), rater=raters))
        for at, groups in enumerate(({}, {str(n): f"g{n // 5}" for n in range(200)})):
            verdicts, grouped = ratings(whole.scale, said[cases]), replace(reference, groups=groups)
            found = alt_test(Calibration(name="j", reference=grouped, verdicts=verdicts), lead)
            wins[at] += found.annotators[0].p < 0.05
    print(
        f"annotator test, false wins: {wins[0] / runs:.1%} ungrouped, {wins[1] / runs:.1%} grouped"
    )


def main(folder, runs="400", *parts):
    for part in (heldout, cheap, race, priced, worse, band, annotators):
        if part.__name__ in parts or not parts:
            part(folder, int(runs), np.random.default_rng(0))


if __name__ == "__main__":
    main(*sys.argv[1:])
