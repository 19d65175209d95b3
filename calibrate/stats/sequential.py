"""Predicting a full run's verdict from part of its calls, and choosing the calls that tell most.

A case's calls to come are predicted from its own so far, the baseline's included. It may also
flip to a level that it has not yet shown, as often as cases of its kind have done.
`benchmarks/early_stop.py` measures how often the prediction is wrong, and what it saves.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.kappa import Distance
from calibrate.stats.regression import Influence, Repeats, allowed_drop, repeat_noise
from calibrate.stats.shares import Shares, totals

# Standard deviations by which a prediction must clear its limit.
PASS_SDS, FAIL_SDS, ERROR_SDS = 2.75, 3.0, 4.0
CHECKS_A_ROUND = 8
WORTH_SAVING = 0.85
"""Past this share of the calls, the run is finished rather than predicted."""


class _Flips(NamedTuple):
    chance: Floats
    """By case and level, the chance that a call flips to it. 0 for a level already shown."""
    group: Ints
    evidence: Floats
    """By group and level, how many flips that chance rests on."""


class Predictor:
    """Take `next_cases`, give their verdicts to `record`, and go on until there is a `verdict`.

    Verdicts are whole levels. Where `baseline` has no call for a case, its labels stand in.
    """

    def __init__(
        self,
        reference: Shares,
        baseline: Shares,
        distance: Distance,
        *,
        repeats: int,
        min_kappa: float,
        max_drop: float,
        max_errors: float,
    ) -> None:
        self.verdict: Literal["pass", "fail"] | None = None
        self.kappa, self.noise = math.nan, 0.0
        self.drop: float | None = None
        self._distance, self._repeats = distance, repeats
        self._min_kappa, self._max_drop, self._max_errors = min_kappa, max_drop, max_errors
        self._left, self._right = reference.expect(distance.left), distance.right(distance.levels)
        self._paired = np.flatnonzero(baseline.counts)
        self._baseline = baseline.take(self._paired)
        labels = self._table(reference)
        self._prior = labels.copy()
        self._prior[self._paired] = self._table(self._baseline) * self._baseline.counts[:, None]
        # Cases that the baseline gets wrong lie near a boundary, and flip more than the rest.
        usual = self._prior.argmax(axis=1)
        wrong = np.where(baseline.counts, usual != labels.argmax(axis=1), 2)
        self._kind = usual + len(distance.levels) * wrong
        self._new, self._made = np.zeros_like(labels), np.zeros(len(labels))
        self._waited = np.zeros_like(labels)  # the calls made while each level was not yet shown
        self._worth: Floats = 1 / np.bincount(self._kind)[self._kind]
        self._luck = np.random.default_rng(0).exponential(size=len(labels))

    def next_cases(self) -> Ints:
        """The cases to call once more. Empty when every call has been made."""
        waiting, worth = np.flatnonzero(self._made < self._repeats), self._worth
        if not self._made.all():  # at random within a kind, since these stand for the others
            waiting, worth = np.flatnonzero(self._made == 0), np.sqrt(worth) / self._luck
        step = math.ceil(len(self._made) / CHECKS_A_ROUND)
        return waiting[np.lexsort((self._luck[waiting], -worth[waiting]))[:step]]

    def record(self, cases: Ints, values: Floats) -> None:
        """One more call for each of `cases`, with NaN for an error."""
        self._made[cases] += 1
        cases, values = cases[~np.isnan(values)], values[~np.isnan(values)]
        self._waited[cases] += (self._prior[cases] + self._new[cases]) == 0
        self._new[cases, np.searchsorted(self._distance.levels, values)] += 1
        self.verdict = self._check() if self._made.mean() < WORTH_SAVING * self._repeats else None

    def _check(self) -> Literal["pass", "fail"] | None:
        valid, left = self._new.sum(axis=1), self._repeats - self._made
        seen, flips = self._prior + self._new, self._flips(valid)
        own = (self._new + seen / seen.sum(axis=1)[:, None]) / (valid + 1)[:, None]
        expected = flips.chance + own * (1 - flips.chance.sum(axis=1))[:, None]
        final = np.maximum(valid + left, 1)
        completed = (self._new + (final - valid)[:, None] * expected) / final[:, None]
        silent = (valid == 0) & (self._made > 0)

        self.kappa, gains = self._gains(completed, np.arange(len(valid)))
        rules = [(self.kappa - self._min_kappa, gains)]
        if len(self._paired):
            kappa, gains = self._gains(completed, self._paired)
            self.drop = self._compare(completed, final) - kappa
            rules.append((allowed_drop(self._max_drop, self.noise) - self.drop, gains))
        passing = bool(self._made.all()) and self._few_errors(valid)
        self._worth = np.where(silent, np.inf, 0.0)
        for gap, gains in rules:
            step = gains / final[:, None]
            sd, worth = self._spread(step, flips, valid)
            # Late in a run the spread is far from normal, so leave room for one more flip.
            flip = np.ptp(step, axis=1)[left > 0].max()
            fills = (gains - (completed * gains).sum(axis=1)[:, None])[silent]
            if gap + fills.max(axis=1).sum() < -FAIL_SDS * sd - flip:
                return "fail"
            if gap + fills.min(axis=1).sum() <= PASS_SDS * sd + flip:
                passing = False
                self._worth += worth
        return "pass" if passing else None

    def _spread(self, step: Floats, flips: _Flips, valid: Floats) -> tuple[float, Floats]:
        """The SD of the predicted kappa, and how much of its variance each next call would remove.

        `step` is what kappa gains from one call, by case and level.
        """
        seen, left = self._prior + self._new, self._repeats - self._made
        calls = seen.sum(axis=1)
        moved = step - ((seen * step).sum(axis=1) / calls)[:, None]
        # Among the levels shown: the calls' own spread, and our doubt about the case's true shares.
        per_call = (
            (seen * moved**2).sum(axis=1) / np.maximum(calls - 1, 1) * (1 + left / (valid + 1))
        )
        # Flips come in runs, and a group's all rest on one uncertain rate.
        runs = 1 + (left - 1) / np.where(self._made, 3, 1)
        per_call += (flips.chance * moved**2).sum(axis=1) * runs
        pull = flips.chance * moved
        groups = _sums(flips.group, pull * left[:, None], len(flips.evidence))
        shared = 2 * (pull * (groups / flips.evidence)[flips.group]).sum(axis=1)
        variance = left @ per_call + (groups**2 / flips.evidence).sum()
        return math.sqrt(variance), per_call + np.abs(shared)

    def _flips(self, valid: Floats) -> _Flips:
        levels, later = len(self._right), valid[:, None] - self._waited
        flipped, kinds = (self._prior == 0) & (self._new > 0), 3 * levels
        # A case that stays where it flipped has changed for good, and says little of jitter.
        passing = np.where(later > 0, 1 - (self._new - 1) / np.maximum(later, 1), 0.5)
        # But a case not yet called may have changed too, so for those every first flip counts.
        found = flipped * passing, flipped * (self._waited == 1)
        tried = self._waited, np.minimum(self._waited, 1)
        evidence, calls = (
            np.vstack([_sums(self._kind, each, kinds) for each in both]) for both in (found, tried)
        )
        evidence += 0.5 / (levels - 1)
        group = self._kind + kinds * (self._made == 0)
        chance = (evidence / (calls + 1))[group] * (self._prior + self._new == 0)
        return _Flips(chance / np.maximum(chance.sum(axis=1), 1)[:, None], group, evidence)

    def _compare(self, completed: Floats, final: Floats) -> float:
        """Work out `noise` as the full run would, and give the baseline's kappa."""
        paired, levels = self._paired, self._distance.levels
        left, ones = self._left[paired], np.ones(len(paired))
        case = np.repeat(np.arange(len(paired)), len(levels))
        shares = Shares(case, np.tile(levels, len(paired)), completed[paired].ravel(), len(paired))
        runs = Repeats.of(self._baseline), Repeats(shares, final[paired])
        self.noise = repeat_noise(left, ones, *runs, self._distance)
        return Influence.of(left, self._baseline.expect(self._distance.right), ones).kappa

    def _gains(self, table: Floats, cases: Ints) -> tuple[float, Floats]:
        """Kappa on `cases`, and what it gains from each level on each case."""
        weight = totals(cases, np.ones(len(cases)), len(table))
        found = Influence.of(self._left, table @ self._right, weight)
        return found.kappa, found.slope @ self._right.T

    def _few_errors(self, valid: Floats) -> bool:
        """Whether the full run's errors are sure to stay under their limit."""
        failed, left = self._made - valid, self._repeats - self._made
        # Some cases always fail, so each that has is charged at its own rate.
        own = left @ (failed / self._made)
        doubt = math.sqrt((failed.sum() + 2) * (1 + self._made.sum() / left.sum()))
        rate = (failed.sum() + ERROR_SDS * doubt) / self._made.sum()
        most = failed.sum() + max(own, rate * left.sum())
        return bool(most <= self._max_errors * self._repeats * len(valid))

    def _table(self, shares: Shares) -> Floats:
        return shares.rounded().expect(lambda v: np.equal.outer(v, self._distance.levels) * 1.0)


def _sums(group: Ints, rows: Floats, size: int) -> Floats:
    return np.column_stack([totals(group, column, size) for column in rows.T])
