"""Predicting a full run's verdict from part of its calls, and choosing the calls that tell most.

A case is quiet while all its calls, the baseline's included, agree; otherwise it is live. A live
case is predicted from its own calls, and a quiet one from how often cases like it have flipped.
`benchmarks/early_stop.py` measures how often the prediction is wrong, and what it saves.
"""

import math
from typing import Literal

import numpy as np

from calibrate.core.column import Floats, Ints, Mask
from calibrate.stats.distance import Distance
from calibrate.stats.regression import Influence, Run, allowed_drop, repeat_noise
from calibrate.stats.shares import Shares, totals

PASS_SDS, FAIL_SDS = 2.5, 3.0
CHECKS_A_ROUND = 8
WORTH_SAVING = 0.85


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
        self._prior = self._table(reference)
        self._prior[self._paired] = self._table(self._baseline) * self._baseline.counts[:, None]
        size, levels = self._prior.shape
        self._new, self._made = np.zeros((size, levels)), np.zeros(size)
        self._home = self._prior.argmax(axis=1)
        # Cases that the baseline gets wrong lie near a boundary, and flip more than the rest.
        wrong = self._home != self._table(reference).argmax(axis=1)
        self._kind = self._home + levels * np.where(baseline.counts, wrong, 2)
        self._quiet: Mask = (self._prior > 0).sum(axis=1) == 1
        self._began_quiet = self._quiet.copy()
        self._quiet_calls = np.zeros(size)
        self._turned_to = np.full(size, -1)
        self._worth: Floats = 1 / np.bincount(self._kind)[self._kind]
        self._luck = np.random.default_rng(0).exponential(size=len(self._kind))

    def next_cases(self) -> Ints:
        """The cases to call once more. Empty when every call has been made."""
        waiting: Ints = np.flatnonzero(self._made < self._repeats)
        worth = self._worth
        if not self._made.all():  # at random within a kind, since these stand for the others
            waiting, worth = np.flatnonzero(self._made == 0), np.sqrt(worth) / self._luck
        step = math.ceil(len(self._made) / CHECKS_A_ROUND)
        return waiting[np.lexsort((self._luck[waiting], -worth[waiting]))[:step]]

    def record(self, cases: Ints, values: Floats) -> None:
        """One more call for each of `cases`, with NaN for an error."""
        self._made[cases] += 1
        valid = ~np.isnan(values)
        cases, level = cases[valid], np.searchsorted(self._distance.levels, values[valid])
        self._new[cases, level] += 1
        self._quiet_calls[cases] += self._quiet[cases]
        turned = self._quiet[cases] & (level != self._home[cases])
        self._turned_to[cases[turned]] = level[turned]
        self._quiet[cases[turned]] = False
        self.verdict = self._check() if self._made.mean() < WORTH_SAVING * self._repeats else None

    def _check(self) -> Literal["pass", "fail"] | None:
        valid, left = self._new.sum(axis=1), self._repeats - self._made
        seen = self._prior + self._new
        calls = seen.sum(axis=1)
        shares = seen / calls[:, None]
        flips, evidence, group = self._flips(valid)
        expected = (self._new + shares) / (valid + 1)[:, None]
        home = np.eye(len(self._right))[self._home]
        expected[self._quiet] = (flips + home * (1 - flips.sum(axis=1))[:, None])[self._quiet]
        final = np.maximum(valid + left, 1)
        completed = (self._new + np.where(valid + left, left, 1)[:, None] * expected) / final[
            :, None
        ]
        silent = (valid == 0) & (self._made > 0)

        rules = [(np.arange(len(valid)), self._min_kappa)]
        if len(self._paired):
            rules.append((self._paired, self._regression_bar(completed, final)))
        passes, fails = [], []
        self._worth = np.where(silent, np.inf, 0.0)
        for cases, bar in rules:
            kappa, gains = self._gains(completed, cases)
            step = gains / final[:, None]
            # A live case's calls to come: their own spread, and our doubt about its true shares.
            centred = step - (shares * step).sum(axis=1)[:, None]
            spread = (shares * centred**2).sum(axis=1) * calls / np.maximum(calls - 1, 1)
            live = spread * (1 + left / (valid + 1))
            # A quiet case's flips come in runs, and all of a kind share one uncertain rate.
            moved = step - (home * step).sum(axis=1)[:, None]
            quiet = (flips * moved**2).sum(axis=1) * (1 + (left - 1) / np.where(self._made, 3, 1))
            each = flips * moved * (left * self._quiet)[:, None]
            kinds = np.column_stack([totals(group, c, len(evidence)) for c in each.T])
            per_call = np.where(self._quiet, quiet, live)
            sd = math.sqrt(left @ per_call + (kinds**2 / evidence).sum())
            now = (completed * gains).sum(axis=1)
            best, worst = (gains.max(axis=1) - now)[silent], (gains.min(axis=1) - now)[silent]
            # Late in a run the spread is far from normal, so leave room for one more flip.
            flip = np.ptp(step, axis=1)[left > 0].max()
            passes.append(kappa + worst.sum() - bar > PASS_SDS * sd + flip)
            fails.append(kappa + best.sum() - bar < -FAIL_SDS * sd - flip)
            if not passes[-1]:
                shared = (2 * flips * moved * (kinds / evidence)[group]).sum(axis=1)
                self._worth += per_call + np.abs(shared) * self._quiet
            if cases is rules[0][0]:
                self.kappa = kappa
            else:
                self.drop = bar + allowed_drop(self._max_drop, self.noise) - kappa
        if any(fails):
            return "fail"
        return "pass" if all(passes) and self._made.all() and self._few_errors(valid) else None

    def _flips(self, valid: Floats) -> tuple[Floats, Floats, Ints]:
        """For each case, a quiet one's chance of each other level; by kind, the flips behind it."""
        levels = len(self._right)
        turned = np.flatnonzero(self._turned_to >= 0)
        later = valid[turned] - self._quiet_calls[turned]
        returned = self._new[turned, self._home[turned]] - (self._quiet_calls[turned] - 1)
        # A case that never comes back has changed for good, and says little of the others' jitter.
        weight = np.where(later > 0, returned / np.maximum(later, 1), 0.5)
        cell = self._kind[turned] * levels + self._turned_to[turned]
        kinds = 3 * levels
        # A case not yet called may have changed for good too, so for it every first flip counts.
        counted = [weight, self._quiet_calls[turned] == 1], [self._quiet_calls, valid > 0]
        evidence = np.concatenate([totals(cell, w, kinds * levels) for w in counted[0]])
        evidence = evidence.reshape(-1, levels) + 0.5 / (levels - 1)
        tried = np.concatenate(
            [totals(self._kind, w * self._began_quiet, kinds) for w in counted[1]]
        )
        group = self._kind + kinds * (self._made == 0)
        flips = (evidence / (tried + 1)[:, None])[group]
        flips[np.arange(len(flips)), self._home] = 0
        return flips, evidence, group

    def _regression_bar(self, completed: Floats, final: Floats) -> float:
        """The lowest kappa that the regression rule would pass."""
        paired, levels = self._paired, self._distance.levels
        left, ones = self._left[paired], np.ones(len(paired))
        case = np.repeat(np.arange(len(paired)), len(levels))
        shares = Shares(case, np.tile(levels, len(paired)), completed[paired].ravel(), len(paired))
        runs = Run.of(self._baseline), Run(shares, final[paired])
        self.noise = repeat_noise(left, ones, *runs, self._distance)
        before = Influence.of(left, self._baseline.expect(self._distance.right), ones)
        return before.kappa - allowed_drop(self._max_drop, self.noise)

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
        rate = (failed.sum() + PASS_SDS * math.sqrt(failed.sum() + 1) + 1) / self._made.sum()
        most = failed.sum() + max(own, rate * left.sum())
        return bool(most <= self._max_errors * self._repeats * len(valid))

    def _table(self, shares: Shares) -> Floats:
        return shares.rounded().expect(lambda v: np.equal.outer(v, self._distance.levels) * 1.0)
