"""A judge beside its baseline: what was edited in it, and how that moved its verdicts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from calibrate.calibration.findings import heaviest
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.stats.kappa import extreme_fill, kappa_value
from calibrate.stats.regression import Repeats, repeat_noise
from calibrate.stats.shares import Paired, Shares, nearest_level
from calibrate.stats.votes import majority


class Edit(NamedTuple):
    """One setting, by its dotted name. None stands for a setting that is not there."""

    setting: str
    before: Any
    after: Any


def edits(before: Any, after: Any, path: tuple[str, ...] = ()) -> Iterator[Edit]:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            # The model's own settings read better without their prefix.
            within = () if path == ("model",) else path
            yield from edits(before.get(key), after.get(key), (*within, str(key)))
    elif _tables(before) and _tables(after) and len(before) == len(after):
        for number, pair in enumerate(zip(before, after, strict=True), 1):
            yield from edits(pair[0], pair[1], (*path, str(number)))
    elif before != after:
        yield Edit(".".join(path), before, after)


def _tables(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, Mapping) for item in value)


@dataclass(frozen=True, eq=False)
class Change:
    """`was` and `now` are over the cases that both answered; `drops` covers the baseline's."""

    before: Calibration
    after: Calibration

    @property
    def coverage(self) -> float:
        """The share of today's cases for which the baseline has a verdict."""
        return len(self.before.answered) / self.after.cases

    @cached_property
    def shared(self) -> Ints:
        return np.flatnonzero(self.before.calls.counts * self.after.calls.counts)

    @cached_property
    def was(self) -> float | None:
        return self._kappa(self.before.calls.take(self.shared), self.shared)

    @cached_property
    def now(self) -> float | None:
        return self._kappa(self.after.calls.take(self.shared), self.shared)

    @property
    def drop(self) -> float | None:
        return None if self.was is None or self.now is None else self.was - self.now

    @cached_property
    def drops(self) -> tuple[float, float] | None:
        """The drop with the cases that only the baseline answered at their best, and worst."""
        cases = self.before.answered
        if len(cases) == len(self.shared):
            return None if self.drop is None else (self.drop, self.drop)
        if (was := self._kappa(self.before.calls.take(cases), cases)) is None:
            return None
        sides = self._humans(cases), self.after.calls.take(cases), self.after.distance
        least, most = (
            was - (self._kappa(extreme_fill(*sides, best, self._weight(cases)), cases) or 0.0)
            for best in (True, False)
        )
        return least, most

    @cached_property
    def noise(self) -> float:
        """The standard error that rerunning an unchanged judge would give the drop."""
        if self.drop is None:
            return 0.0
        cases, distance = self.shared, self.after.distance
        before, after = (Repeats.of(side.calls.take(cases)) for side in (self.before, self.after))
        left = self._humans(cases).expect(distance.left)
        return repeat_noise(left, self._weight(cases), before, after, distance)

    @cached_property
    def worse(self) -> list[str]:
        """The cases on which the judge now strays further from people, the furthest first."""
        return heaviest(self.after.reference.ids, self._strayed)

    @cached_property
    def better(self) -> list[str]:
        return heaviest(self.after.reference.ids, -self._strayed)

    @cached_property
    def directions(self) -> Counter[tuple[str, str]]:
        """Of the `worse` cases, how many have each (label, verdict that gained most)."""
        cases, scale = np.flatnonzero(self._strayed.round(9) > 0), self.after.scale
        levels = self.after.distance.levels

        def table(shares: Shares) -> Floats:
            return shares.expect(lambda v: np.equal.outer(nearest_level(v), levels) * 1.0)

        label = table(majority(self._humans(cases))).argmax(axis=1)
        gained = table(self.after.calls.take(cases)) - table(self.before.calls.take(cases))
        gained[np.arange(len(cases)), label] = -np.inf
        pairs = zip(label.tolist(), gained.argmax(axis=1).tolist(), strict=True)
        return Counter((scale.levels[a], scale.levels[b]) for a, b in pairs)

    @cached_property
    def _strayed(self) -> Floats:
        distance, cases = self.after.distance, self.shared
        before, after = (
            side.calls.take(cases).expect(distance.right) for side in (self.before, self.after)
        )
        strayed = np.zeros(self.after.cases)
        strayed[cases] = (self._humans(cases).expect(distance.left) * (after - before)).sum(axis=1)
        return strayed

    def _kappa(self, calls: Shares, cases: Ints) -> float | None:
        paired = Paired.of(self._humans(cases), calls, self._weight(cases))
        return kappa_value(paired, self.after.distance)

    def _humans(self, cases: Ints) -> Shares:
        return self.after.reference.shares.take(cases)

    def _weight(self, cases: Ints) -> Floats:
        return self.after.reference.design.weights(self.after.cases)[cases]
