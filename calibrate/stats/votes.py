"""Several ratings of one case: what a vote among them would give, and how much they differ.

A tied vote is split equally, never dropped.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import comb

import numpy as np

from calibrate.core.column import Floats
from calibrate.stats.shares import Paired, Shares, neighbours, totals


def majority(ratings: Shares) -> Shares:
    """Each case's commonest value."""
    merged = ratings.merged()
    top = np.zeros(merged.size)
    np.maximum.at(top, merged.case, merged.share)
    wins = merged.share > top[merged.case] - 1e-9
    return Shares.of(merged.case[wins], merged.value[wins], merged.size)


def plurality_of(repeats: Shares, voters: int) -> Shares:
    """The winner among `voters` of each case's calls, over every way to choose them.

    Choosing without replacement makes this unbiased for a vote of fresh calls. A case with
    fewer calls lets all of them vote.
    """
    paired = Paired.of(repeats, repeats)
    merged = paired.first.merged()
    votes = np.rint(merged.share * paired.first.counts[merged.case]).astype(np.intp)
    starts = np.cumsum(merged.counts) - merged.counts
    tallies = (tuple(tally.tolist()) for tally in np.split(votes, starts[1:]))
    wins = np.array([chance for tally in tallies for chance in _win_chances(tally, voters)])
    # Back from one example of each pattern to every case. Both are sorted by case and value.
    every = repeats.merged()
    rank = np.arange(len(every.case)) - (np.cumsum(every.counts) - every.counts)[every.case]
    return Shares(
        every.case, every.value, wins[starts[paired.pattern[every.case]] + rank], every.size
    )


def median_of(repeats: Shares, voters: int) -> Shares:
    """The median of `voters` of each case's calls, over every way to choose them."""
    rows = np.lexsort((repeats.value, repeats.case))
    case, counts = repeats.case[rows], repeats.counts
    rank = np.arange(len(rows)) - (np.cumsum(counts) - counts)[case]
    chance = np.zeros(len(rows))
    for n in np.unique(counts[counts > 0]).tolist():
        k = min(voters, n)
        middles = {(k - 1) // 2, k // 2}
        ways = [sum(comb(r, m) * comb(n - 1 - r, k - 1 - m) for m in middles) for r in range(n)]
        here = counts[case] == n
        chance[here] = np.array(ways, np.float64)[rank[here]]
    share = chance / totals(case, chance, repeats.size)[case]
    return Shares(case, repeats.value[rows], share, repeats.size)


@lru_cache(maxsize=4096)
def _win_chances(tally: tuple[int, ...], voters: int) -> tuple[float, ...]:
    voters = min(voters, sum(tally))
    wins = [0.0] * len(tally)
    for drawn, ways in _draws(tally, voters):
        leaders = [level for level, votes in enumerate(drawn) if votes == max(drawn)]
        for level in leaders:
            wins[level] += ways / len(leaders)
    return tuple(won / comb(sum(tally), voters) for won in wins)


def _draws(tally: tuple[int, ...], voters: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """Every way that `voters` votes can fall on the levels, and in how many ways it can happen."""
    if not voters:
        yield (0,) * len(tally), 1
    elif tally:
        for here in range(min(tally[0], voters) + 1):
            for rest, ways in _draws(tally[1:], voters - here):
                yield (here, *rest), ways * comb(tally[0], here)


def flip_chances(repeats: Shares) -> Floats:
    """For each case with two or more calls, the chance that two fall on different levels."""
    chances, n = [], repeats.counts
    for levels in neighbours(repeats.value):
        merged = replace(repeats, value=levels).merged()
        differ = (1 - totals(merged.case, merged.share**2, repeats.size)) * n / (n - 1)
        chances.append(np.where(merged.counts > 1, differ, 0.0))
    mean: Floats = np.mean(chances, axis=0)
    return mean


def standard_deviations(repeats: Shares) -> Floats:
    """For each case with two or more calls, their sample standard deviation."""
    deviation = (repeats.value - repeats.mean()[repeats.case]).round(12)
    return np.sqrt(totals(repeats.case, deviation**2, repeats.size) / (repeats.counts - 1))
