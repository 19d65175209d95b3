"""A judge beside its baseline: what was edited in it, and how that moved its verdicts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from calibrate.calibration.contrast import Contrast
from calibrate.calibration.findings import JudgeCall, heaviest
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.gating.slices import SliceDrop, discovered, slice_tests
from calibrate.stats.drop import Sides
from calibrate.stats.regression import Repeats, Z, repeat_noise
from calibrate.stats.shares import Shares, at_level
from calibrate.stats.votes import majority

_MOST_SHOWN = 20_000  # as many as a page lists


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
    changed: bool = True
    """Whether it is another judge, and not the same one measured again."""
    earlier: float = 0.0
    """How far the baseline had itself dropped from the best judge accepted before it."""

    @cached_property
    def contrast(self) -> Contrast:
        return Contrast(self.before, self.after)

    @property
    def coverage(self) -> float:
        """The share of today's cases for which the baseline has a verdict."""
        return len(self.before.answered) / self.after.cases

    @cached_property
    def shared(self) -> Ints:
        return np.flatnonzero(self.before.calls.counts * self.after.calls.counts)

    @property
    def was(self) -> float | None:
        return None if self._sides.kappas is None else self._sides.kappas[0]

    @property
    def now(self) -> float | None:
        return None if self._sides.kappas is None else self._sides.kappas[1]

    @property
    def drop(self) -> float | None:
        """By the labels of a swap, where those are the more precise."""
        if self.changed and self.contrast.swap and self.contrast.drop:
            return self.contrast.drop.value
        return None if self.was is None or self.now is None else self.was - self.now

    @cached_property
    def drops(self) -> tuple[float, float] | None:
        """The drop with the cases that only the baseline answered at their best, and worst."""
        best, worst = (end.kappas for end in self.contrast.gold.extremes)
        return (best[0] - best[1], worst[0] - worst[1]) if best and worst else None

    @cached_property
    def noise(self) -> float:
        """The standard error that rerunning an unchanged judge would give the drop."""
        if (sides := self._sides).kappas is None:
            return 0.0
        runs = Repeats.of(sides.before), Repeats.of(sides.after)
        return repeat_noise(self._left, self._weight, *runs, sides.distance)

    @cached_property
    def jitter_share(self) -> float:
        """How much of the drop's variance over cases comes from the new judge's repeats."""
        sides = self._sides
        if (drop := sides.drop) is None or (calls := sides.after.counts.mean()) < 1.5:
            return 0.0
        run = Repeats.of(sides.after)
        twice = repeat_noise(self._left, self._weight, run, run, sides.distance) ** 2
        # Set beside itself, a run looks steadier than it is.
        own = twice / 2 * (calls - 0.5) / (calls - 1)
        return float(own / ((drop.high - drop.low) / (2 * 1.645)) ** 2)

    @cached_property
    def worse(self) -> list[str]:
        """The cases on which the judge now strays further from people, the furthest first."""
        return heaviest(self.after.reference.ids, self._strayed)

    @cached_property
    def better(self) -> list[str]:
        return heaviest(self.after.reference.ids, -self._strayed)

    @cached_property
    def moved_calls(self) -> dict[str, list[JudgeCall]]:
        """The baseline's calls on the cases that got worse or better."""
        moved = [*self.worse, *self.better][:_MOST_SHOWN]
        return {one.id: one.calls for one in self.before.findings(moved)}

    @property
    def slices(self) -> list[SliceDrop]:
        """Every slice that is large enough, whichever way it moved."""
        return self._slice_tests[0]

    @cached_property
    def worse_slices(self) -> list[SliceDrop]:
        """On the cases that both answered, the largest fall first."""
        return discovered(*self._slice_tests) if self.worse else []

    def worse_slices_if(self, *, right: bool) -> list[SliceDrop]:
        """The same, had the judge been right on every case that it left unanswered, or wrong."""
        return discovered(*slice_tests(self.after, self.contrast.gold, self.before.answered, right))

    @cached_property
    def _slice_tests(self) -> tuple[list[SliceDrop], list[float]]:
        return slice_tests(self.after, self._sides, self.shared)

    @cached_property
    def directions(self) -> Counter[tuple[str, str]]:
        """Of the `worse` cases, how many have each (label, verdict that gained most)."""
        cases, scale = np.flatnonzero(self._strayed.round(9) > 0), self.after.scale
        levels = self.after.distance.levels

        def table(shares: Shares) -> Floats:
            return shares.expect(lambda v: np.column_stack([at_level(v, k) for k in levels]))

        label = table(majority(self.after.reference.shares.take(cases))).argmax(axis=1)
        gained = table(self.after.calls.take(cases)) - table(self.before.calls.take(cases))
        gained[np.arange(len(cases)), label] = -np.inf
        pairs = zip(label.tolist(), gained.argmax(axis=1).tolist(), strict=True)
        return Counter((scale.levels[a], scale.levels[b]) for a, b in pairs)

    @cached_property
    def _strayed(self) -> Floats:
        sides, strayed = self._sides, np.zeros(self.after.cases)
        before, after = (self._gaps(side) for side in (sides.before, sides.after))
        moved = after.mean() - before.mean()
        # For one judge, a case has moved only if none of its new calls is like any of its old.
        if not self.changed:
            (old_low, old_high), (new_low, new_high) = _ranges(before), _ranges(after)
            repeated = np.minimum(before.counts, after.counts) > 1
            telling = repeated | (abs(self.drop or 0) > Z * self.noise)
            moved *= telling & ((new_low > old_high + 1e-9) | (new_high < old_low - 1e-9))
        strayed[self.shared] = moved
        return strayed

    def _gaps(self, calls: Shares) -> Shares:
        """How far each call is from its case's labels."""
        gaps = (self._left[calls.case] * self.after.distance.right(calls.value)).sum(axis=1)
        return replace(calls, value=gaps)

    @property
    def _sides(self) -> Sides:
        return self.contrast.gold.answered

    @cached_property
    def _left(self) -> Floats:
        return self._sides.labels.expect(self.after.distance.left)

    @property
    def _weight(self) -> Floats:
        return self._sides.design.weights(len(self.shared))


def _ranges(shares: Shares) -> tuple[Floats, Floats]:
    low, high = np.full(shares.size, np.inf), np.full(shares.size, -np.inf)
    np.minimum.at(low, shares.case, shares.value)
    np.maximum.at(high, shares.case, shares.value)
    return low, high
