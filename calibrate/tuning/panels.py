"""The best small panel of judges for its cost, chosen and scored on different cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from calibrate.calibration.analysis import group_names
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.stats.cuts import KappaScorer, folds
from calibrate.stats.interval import Estimate
from calibrate.stats.kappa import kappa_of_sums
from calibrate.stats.shares import Shares
from calibrate.stats.votes import majority

SIZES = (1, 3, 5)
SHORTLIST = 7
CHEAPEST = 2
AS_GOOD = 0.01
"""Of panels whose kappas are this close, the cheapest is taken."""
_MOST_ROUNDS = 6

Members = tuple[int, ...]


@dataclass(frozen=True)
class PanelChoice:
    """Judges that each get one call: their majority, or on an ordinal scale their median."""

    judges: list[str]
    cost: float
    kappa: Estimate
    """Of choosing a panel of this size on some cases, and using it on others."""
    gain: Estimate | None
    """Over the best smaller panel."""


@dataclass(frozen=True)
class Panels:
    """The best panel of each size. `best` is the smallest that no larger one clearly beats."""

    criterion: str | None
    unit: str
    """What a cost is counted in: `usd` for 1,000 verdicts, or `calls` for one."""
    sizes: list[PanelChoice]
    best: PanelChoice


def panels(
    results: Sequence[Calibration], costs: Mapping[str, float], max_cost: float | None
) -> Panels:
    """For judges that share their labels. A case that a panel leaves unanswered counts as wrong."""
    results = sorted(results, key=lambda result: result.name)
    widest = max(results, key=lambda result: len(result.scale.levels))
    reference, distance = widest.reference, widest.distance
    known = [costs.get(result.name, result.unit_cost.usd_per_1000 or None) for result in results]
    if costs and None in known:
        unpriced = results[known.index(None)]
        raise InputError(f"give a cost for every judge: {unpriced.name} has none.")
    price = [1.0 if None in known else cost or 0.0 for cost in known]
    scorer = KappaScorer(reference.shares.expect(distance.left), distance, reference.design)
    fold, worst = folds(group_names(widest)), scorer.worst()
    # A row for each fold's training cases, and a last one for all the cases.
    training = (np.arange(fold.max() + 2)[:, None] != fold) * scorer.design.weights(len(fold))
    rounds = min(_MOST_ROUNDS, max(int(result.calls.counts.max()) for result in results))
    votes = np.array([_rounds(result, rounds) for result in results])

    def verdicts(members: Members) -> Floats:
        won = _vote(votes[list(members)], widest.scale)
        wrong = np.tile(worst, (rounds, 1))
        right = np.where(won.counts[:, None], won.expect(distance.right), wrong)
        mean: Floats = right.reshape(rounds, len(fold), -1).mean(axis=0)
        return mean

    @cache
    def kappas(members: Members) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):  # a fold may leave one class alone
            return np.nan_to_num(kappa_of_sums(training @ scorer.rows(verdicts(members))))

    def cost(members: Members) -> float:
        return sum(price[member] for member in members)

    def choose(size: int, split: int) -> Members | None:
        ranked = sorted(range(len(results)), key=lambda judge: -kappas((judge,))[split])
        cheapest = sorted(ranked, key=price.__getitem__)[: max(size, CHEAPEST)]
        listed = {*ranked[:SHORTLIST], *cheapest}
        options = [
            members
            for members in combinations(sorted(ranked if size == 1 else listed), size)
            if max_cost is None or cost(members) <= max_cost * (1 + 1e-9)
        ]
        top = max((kappas(members)[split] for members in options), default=0.0)
        good = [members for members in options if kappas(members)[split] >= top - AS_GOOD]
        return min(good, key=lambda m: (round(cost(m), 12), -kappas(m)[split]), default=None)

    found: list[PanelChoice] = []
    best, best_verdicts = None, worst
    for size in SIZES:
        chosen = [members for split in range(len(training)) if (members := choose(size, split))]
        if len(chosen) < len(training):
            break
        held_out, by_members = worst.copy(), {members: verdicts(members) for members in set(chosen)}
        for split, members in enumerate(chosen[:-1]):
            held_out[fold == split] = by_members[members][fold == split]
        gain = scorer.gain(best_verdicts, held_out) if best else None
        kappa = gain.after if gain else scorer.kappa(held_out)
        names = [results[member].name for member in chosen[-1]]
        found.append(PanelChoice(names, cost(chosen[-1]), kappa, gain.difference if gain else None))
        if gain is None or gain.clear:
            best, best_verdicts = found[-1], held_out
    unit = "calls" if None in known else "usd"
    if best is None:
        raise InputError(f"no judge costs under {max_cost}: the cheapest is {min(price):g} {unit}.")
    return Panels(widest.criterion, unit, found, best)


def _rounds(result: Calibration, rounds: int) -> Floats:
    """One call of each case for each round, end to end. A judge with fewer calls reuses them."""
    calls, verdicts = result.calls, result.verdicts.take(result.counted)
    ranks = [np.argsort(np.argsort(c.values))[c.codes] for c in (verdicts.order, verdicts.repeat)]
    values = np.append(calls.value[np.lexsort((*ranks, calls.case))], np.nan)
    starts, counts = np.cumsum(calls.counts) - calls.counts, calls.counts
    rows = starts + np.arange(rounds)[:, None] % counts.clip(1)
    picked: Floats = values[np.where(counts, rows, -1)].ravel()
    return picked


def _vote(votes: Floats, scale: Scale) -> Shares:
    """The outcome for each column of votes. A judge with no verdict abstains."""
    size = votes.shape[1]
    if scale.kind == "ordinal":
        ordered, voters = np.sort(votes, axis=0), (~np.isnan(votes)).sum(axis=0)
        case = np.flatnonzero(voters)
        # Of an even number, the `Panel` metric takes the worse of the middle two.
        middle = (voters[case] - 1) // 2 if scale.score(scale.high) else voters[case] // 2
        return Shares.of(case, ordered[middle, case], size)
    case, judge = np.nonzero(~np.isnan(votes.T))
    return majority(Shares.of(case, votes[judge, case], size))
