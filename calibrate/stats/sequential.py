"""Predicting a full run from part of its calls, and choosing the calls that tell most.

Every case is called once, and then again at random within its kind. A case's calls to come are
predicted from its own, or if it has had none, from those of its kind. The baseline only sorts the
cases into kinds: a prediction that leaned on it would be biased, however many cases there were.
"""

import math

import numpy as np

from calibrate.core.column import Floats, Ints
from calibrate.stats.kappa import Distance
from calibrate.stats.regression import Influence, Repeats
from calibrate.stats.shares import Shares, totals

CHECKS_A_ROUND = 8
ERROR_SDS = 4.0
MISSED_FLIPS = 2


class Predictor:
    """Take `next_cases` and give their verdicts, which are whole levels, to `record`.

    `run` is then the full run as predicted, and `reach` says how far a figure of it may be out.
    """

    def __init__(self, labels: Shares, baseline: Shares, distance: Distance, repeats: int) -> None:
        self._levels, self._repeats = distance.levels, repeats
        self._left, self._right = labels.expect(distance.left), distance.right(distance.levels)
        given, self._before = self._table(labels), self._table(baseline)
        self._label = given.argmax(axis=1)
        self._guess = np.where(baseline.counts[:, None], self._before, given)
        # A call that flips is taken to go to a near level sooner than to a far one.
        gaps = distance.matrix()
        near = np.divide(1, gaps, out=np.zeros_like(gaps), where=gaps > 0)
        self._near = near / near.sum(axis=1, keepdims=True)
        self._first, self._later = np.zeros_like(given), np.zeros_like(given)
        self.made = np.zeros(labels.size, np.intp)
        self._luck = np.random.default_rng(0).exponential(size=labels.size)
        self._predict()

    @property
    def run(self) -> Repeats:
        size, levels = self._completed.shape
        case, value = np.repeat(np.arange(size), levels), np.tile(self._levels, size)
        return Repeats(Shares(case, value, self._completed.ravel(), size), self._final)

    def next_cases(self) -> Ints:
        """The cases to call once more. Empty when every call has been made."""
        waiting, worth = np.flatnonzero(self.made < self._repeats), self._worth
        if not self.made.all():  # more of the rarer kinds, and at random within a kind
            waiting = np.flatnonzero(self.made == 0)
            worth = 1 / np.sqrt(np.bincount(self._kind)[self._kind]) / self._luck
        step = math.ceil(len(self.made) / CHECKS_A_ROUND)
        return waiting[np.lexsort((self._luck[waiting], -worth[waiting]))[:step]]

    def record(self, cases: Ints, values: Floats) -> None:
        """One more call for each of `cases`, with NaN for an error."""
        self.made[cases] += 1
        cases, values = cases[~np.isnan(values)], values[~np.isnan(values)]
        again, level = self._first[cases].any(axis=1), np.searchsorted(self._levels, values)
        self._first[cases[~again], level[~again]] = 1
        self._later[cases[again], level[again]] += 1
        self._predict()

    def kappa(self, cases: Ints) -> tuple[float, Floats]:
        """The predicted kappa on `cases`, and what it gains from each level on each case."""
        weight = totals(cases, np.ones(len(cases)), len(self.made))
        found = Influence.of(self._left, self._completed @ self._right, weight)
        return found.kappa, found.slope @ self._right.T

    def reach(self, gains: Floats, sds: float) -> tuple[float, float]:
        """How far below and above its prediction a figure with these `gains` may end."""
        step, left = gains / self._final[:, None], self._repeats - self.made
        variance = self._variance(step) @ (left * self._runs)
        standing = totals(self._kind, np.sqrt(self._variance(step)) * left * (self._seen == 0), 0)
        variance += standing**2 @ (1 / np.maximum(self._called, 1))
        # Late in a run the spread is far from normal, so leave room for one more flip.
        flip, room = np.ptp(step, axis=1)[left > 0].max(initial=0), sds * math.sqrt(variance)
        fills = (gains - (self._completed * gains).sum(axis=1)[:, None])[self._silent]
        below, above = (max(flip, way) for way in self._missed_flips(step))
        return room + below - fills.min(axis=1).sum(), room + above + fills.max(axis=1).sum()

    def attend_to(self, gains: Floats) -> None:
        """Favour the calls that would remove most of the variance of a figure still in doubt."""
        if not self.made.all():
            return
        kind, seen, left = self._sorted(), self._later.sum(axis=1), self._repeats - self.made
        each = self._variance(gains / self._final[:, None], kind, self._later)
        fresh = np.flatnonzero((seen == 0) & (left > 0))
        fresh = fresh[np.lexsort((self._luck[fresh], kind[fresh]))]
        before = np.arange(len(fresh)) - np.searchsorted(kind[fresh], kind[fresh])
        called = np.maximum(totals(kind, seen > 0, 0)[kind[fresh]] + before, 1)
        standing = np.bincount(kind[fresh], (np.sqrt(each) * left)[fresh])[kind[fresh]]
        worth = each * (seen + left) ** 2 / np.maximum(seen, 1) / (seen + 1)
        # One worth for a whole kind, so that those of it which are called are a random sample.
        typical = totals(kind, each, 0) / np.maximum(np.bincount(kind), 1)
        worth[fresh] = standing**2 / called / (called + 1) + typical[kind[fresh]] * self._repeats
        self._worth += worth

    def few_errors(self, limit: float) -> bool:
        """Whether the share of the full run's calls that fail is sure to stay under `limit`."""
        left = self._repeats - self.made
        failed = self.made - (self._first + self._later).sum(axis=1)
        # Some cases always fail, so each that has is charged at its own rate.
        own = left @ (failed / self.made)
        doubt = math.sqrt((failed.sum() + 2) * (1 + self.made.sum() / left.sum()))
        rate = (failed.sum() + ERROR_SDS * doubt) / self.made.sum()
        most = failed.sum() + max(own, rate * left.sum())
        return bool(most <= limit * self._repeats * len(left))

    def _predict(self) -> None:
        answered, left = self._first.sum(axis=1) > 0, self._repeats - self.made
        again = bool(self._later.any())
        # A first call has placed a case in its kind, so only later ones are fair evidence on it.
        self._evidence = self._later if again else self._first
        self._kind = self._sorted() if again else self._kinds(self._guess.argmax(axis=1))
        self._seen = seen = self._evidence.sum(axis=1)
        self._called = totals(self._kind, seen > 0, 0)
        self._usual = np.where(answered[:, None], self._first, self._guess)
        own, called = self._evidence / np.maximum(seen, 1)[:, None], self._called[self._kind, None]
        alike = np.where(called, _sums(self._kind, own) / np.maximum(called, 1), self._usual)
        expected, calls = np.where(seen[:, None], own, alike), self._first + self._later
        valid = calls.sum(axis=1)
        self._final = np.maximum(valid + left, 1)
        self._completed = (calls + (self._final - valid)[:, None] * expected) / self._final[:, None]
        # Calls on one case go together: wholly until it has had one, and then in part.
        unseen = np.where(answered, 1 + (left - 1) / 3, left)
        self._runs = np.where(seen, 1 + left / np.maximum(seen, 1), unseen)
        self._silent = ~answered & (self.made > 0)
        self._worth = np.where(self._silent, np.inf, 0.0)

    def _missed_flips(self, step: Floats) -> tuple[float, float]:
        """How far down, and up, a few more flips in the sample of one kind would move a figure.

        A sample that has too few by luck understates its own variance too, and is then left alone.
        """
        flips = (self._later * (1 - self._first)).sum() if self._later.any() else MISSED_FLIPS
        unseen = (self._repeats - self.made) * (self._seen == 0)
        moves = step - (self._usual * step).sum(axis=1)[:, None]
        down, up = (
            totals(self._kind, (self._usual @ self._near * way.clip(0)).sum(axis=1) * unseen, 0)
            / np.maximum(self._called, 1)
            for way in (-moves, moves)
        )
        return min(flips, MISSED_FLIPS) * down.max(), min(flips, MISSED_FLIPS) * up.max()

    def _variance(
        self, step: Floats, kind: Ints | None = None, evidence: Floats | None = None
    ) -> Floats:
        """Of one more call on each case: its kind's calls so far, and one that is half a flip."""
        kind = self._kind if kind is None else kind
        calls = _sums(kind, self._evidence if evidence is None else evidence)
        calls += (self._usual + self._usual @ self._near) / 2
        shares = calls / calls.sum(axis=1, keepdims=True)
        variance: Floats = (shares * (step - (shares * step).sum(axis=1)[:, None]) ** 2).sum(axis=1)
        return variance

    def _sorted(self) -> Ints:
        """The kinds for calls after the first."""
        return self._kinds(self._first.argmax(axis=1))

    def _kinds(self, verdict: Ints) -> Ints:
        """By label, by this verdict, and by whether the baseline always gave it."""
        steady = self._before[np.arange(len(verdict)), verdict] > 1 - 1e-9
        kinds: Ints = (self._label * len(self._levels) + verdict) * 2 + steady
        return kinds

    def _table(self, shares: Shares) -> Floats:
        return shares.rounded().expect(lambda v: np.equal.outer(v, self._levels) * 1.0)


def _sums(kind: Ints, rows: Floats) -> Floats:
    """For each case, the sum of the rows of its kind."""
    return np.column_stack([totals(kind, column, 0) for column in rows.T])[kind]
