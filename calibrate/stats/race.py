"""Racing judges: which of them the cases seen so far already rule out.

`benchmarks/choosing.py` measures the calls saved, and how often the choice is the full run's.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from calibrate.core.column import Floats, Ints
from calibrate.stats.cuts import KappaScorer
from calibrate.stats.shares import totals

ROUND = 20
Z = 2.5


def rounds(cases: int) -> Iterator[int]:
    """How many cases have been seen at each look. Large sets need fewer pauses."""
    seen = 0
    while (seen := seen + max(ROUND, seen // 10)) < cases:
        yield seen


@dataclass(frozen=True, eq=False)
class Race:
    """Judges are named by number. A case's verdicts are given as their `distance.right`."""

    scorer: KappaScorer
    margin: float
    """The drop in kappa that a cheaper judge is allowed."""
    repeats: int = 1
    present: int | None = None
    """The judge to be held against. By default it is the leader."""
    excluded: Collection[int] = ()
    """Judges that cannot be chosen, and so put no other out of the race but by `margin`."""

    def losers(
        self, seen: Ints, verdicts: Mapping[int, Floats], costs: Mapping[int, float | None]
    ) -> list[int]:
        """The judges that are clearly too far behind, or behind one that costs no more."""
        weight = self._weight[seen] / self._weight[seen].sum()
        observed = {at: (self.scorer.left[seen] * v).sum(axis=1) for at, v in verdicts.items()}
        chance = {at: right @ self._typical for at, right in verdicts.items()}
        loss = {at: weight @ observed[at] / (weight @ chance[at]) for at in verdicts}
        ranked = sorted(verdicts, key=loss.__getitem__)
        # As the cases run out, so does the doubt about the full run. Allowing for all of that
        # loses close winners for few calls saved, so half is allowed for.
        unseen = 1 - len(seen) / len(self._weight) / self.repeats / 2
        cluster = self.scorer.design.take(seen).cluster

        def behind(one: int, other: int, margin: float) -> bool:
            # Kappa's difference, linearised. It is 0 on a case where the two agree.
            ratio, scale = (loss[one] + loss[other]) / 2, weight @ (chance[one] + chance[other]) / 2
            gaps = observed[one] - observed[other] - ratio * (chance[one] - chance[other])
            gaps = weight * gaps / scale
            gaps = gaps if cluster is None else totals(cluster, gaps, 0)
            return bool(gaps.sum() - margin > Z * math.sqrt(gaps @ gaps * unseen) + 1e-12)

        def price(at: int) -> float:
            return math.inf if (cost := costs.get(at)) is None else cost

        def lost(at: int) -> bool:
            rivals = (o for o in ranked if o not in self.excluded and price(o) <= price(at))
            yardstick = ranked[0] if self.present is None else self.present
            return behind(at, yardstick, self.margin) or behind(at, next(rivals, at), 0.0)

        return [at for at in ranked if at != self.present and lost(at)]

    @cached_property
    def _weight(self) -> Floats:
        return self.scorer.design.weights(len(self.scorer.left))

    @cached_property
    def _typical(self) -> Floats:
        """The labels' shares over all the cases, which are known before any call."""
        typical: Floats = self._weight @ self.scorer.left / self._weight.sum()
        return typical
