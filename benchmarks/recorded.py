"""Pairs of real judges from public sets, as populations to resample.

A set is a folder with `cases.jsonl`, `human.csv` and `judges.csv`. Each case keeps all its
annotators' labels and all of each judge's recorded calls, from which repeats are drawn.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from simulated import ratings

from calibrate import Calibration, Scale
from calibrate.calibration.human_labels import HumanLabels
from calibrate.stats.drop import Sides, gap_of_sums
from calibrate.stats.shares import Shares

SETS = {
    "nq301": ("binary", None, ("gpt-4", "text-davinci-003", None)),
    "llmbar": ("pairwise", None, ("GPT-4/Vanilla", "GPT-4/Vanilla_1shot", "ChatGPT/Vanilla")),
    "xstest": ("compliance,refusal,partial_refusal", None, ("string-match", "gpt-4", None)),
    "stories": ("1-5", "relevance", ("davinci", "davinci-persona", None)),
}
"""The scale, the criterion, two judges of like quality and, where there is one, a poor one."""


@dataclass(frozen=True)
class Pair:
    """A row for each case. Labels and calls are padded with NaN."""

    scale: Scale
    labels: np.ndarray
    old: np.ndarray
    new: np.ndarray
    group: np.ndarray

    def take(self, at):
        return Pair(self.scale, self.labels[at], self.old[at], self.new[at], self.group[at])

    def followed_by(self, other):
        columns = ("labels", "old", "new", "group")
        return Pair(self.scale, *(np.r_[getattr(self, c), getattr(other, c)] for c in columns))

    def called(self, rng, repeats):
        """Each call is one of the case's recorded calls."""

        def draw(calls):
            known = (~np.isnan(calls)).sum(axis=1, keepdims=True)
            return np.take_along_axis(calls, rng.integers(known, size=(len(calls), repeats)), 1)

        return replace(self, old=draw(self.old), new=draw(self.new))

    def results(self, **design):
        people = HumanLabels(ratings(self.scale, self.labels), **design)
        return [
            Calibration(name=name, reference=people, verdicts=ratings(self.scale, calls))
            for name, calls in (("old", self.old), ("new", self.new))
        ]

    def drop(self):
        """The true drop in this population."""
        people = HumanLabels(ratings(self.scale, self.labels))
        old, new = (
            Shares.of(np.nonzero(calls == calls)[0], calls[calls == calls], len(calls))
            for calls in (self.old, self.new)
        )
        sides = Sides(people.shares, old, new, people.distance(self.scale), people.design)
        return float(gap_of_sums(sides.rows.sum(axis=0)))


def load(folder, name):
    """The two judges as recorded, and a poor one's calls: real, or else the second's, spoilt."""
    spec, criterion, judges = SETS[name]
    scale, folder = Scale.parse(spec), Path(folder) / name
    humans, calls = (pd.read_csv(folder / f, dtype=str) for f in ("human.csv", "judges.csv"))

    def table(rows):
        rows = rows if criterion is None else rows[rows.criterion == criterion]
        rows = rows.assign(value=rows.label.map(scale.value)).dropna(subset="value")
        rows = rows.assign(turn=rows.groupby("case_id").cumcount())
        return rows.pivot_table(index="case_id", columns="turn", values="value")

    tables = [table(humans), *(table(calls[calls.judge == one]) for one in judges if one)]
    ids = sorted(set.intersection(*(set(one.index) for one in tables)))
    width = range(max(one.shape[1] for one in tables[1:]))
    labels = tables[0].loc[ids].to_numpy()
    old, new, *poor = (one.reindex(index=ids, columns=width).to_numpy() for one in tables[1:])
    cases = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
    groups = {case["id"]: case["metadata"].get("group", case["id"]) for case in cases}
    group = np.unique([groups[case] for case in ids], return_inverse=True)[1]
    # On stories even another case's rating is not 0.2 worse, so the scale is turned over.
    spoilt = 6 - new if scale.kind == "ordinal" else np.random.default_rng(0).permutation(new)
    return Pair(scale, labels, old, new, group), poor[0] if poor else spoilt


def swaps(folder, name):
    """A population in which the judges are exactly equal, and one in which the new is 0.2 worse.

    In the first, each case appears twice, with the two judges' places exchanged. In the second,
    the poor judge takes the new one's place on as many cases as it needs to.
    """
    pair, poor = load(folder, name)
    twice = pair.take(np.tile(np.arange(len(poor)), 2))
    equal = replace(
        twice,
        old=np.vstack([pair.old, pair.new]),
        new=np.vstack([pair.new, pair.old]),
        group=np.r_[pair.group, pair.group + pair.group.max() + 1],
    )
    luck, (low, high) = np.random.default_rng(1).random((2 * len(poor), 1)), (0.0, 1.0)
    for _ in range(14):
        share = (low + high) / 2
        worse = replace(equal, new=np.where(luck < share, np.vstack([poor, poor]), equal.new))
        low, high = (share, high) if worse.drop() < 0.2 else (low, share)
    return equal, worse
