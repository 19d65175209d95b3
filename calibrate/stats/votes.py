"""What a vote among ratings would give. A tied vote is split equally, never dropped."""

from collections.abc import Iterator
from functools import lru_cache
from math import comb

import numpy as np

from calibrate.stats.shares import Paired, Shares, totals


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
