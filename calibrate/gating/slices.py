"""The metadata slices on which a judge agrees with people less than its baseline did."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.stats.drop import Sides, sign_test
from calibrate.stats.interval import discoveries
from calibrate.stats.shares import Paired, Shares, same_level

LEAST_IN_A_SLICE = 10


class SliceDrop(NamedTuple):
    """A metadata slice's agreement with the labels, before and after."""

    name: str
    cases: int
    was: float
    now: float

    def __str__(self) -> str:
        return f"{self.name} fell from {self.was:.0%} to {self.now:.0%} ({self.cases:,} cases)"


def slice_tests(
    result: Calibration, sides: Sides, cases: Ints, right: bool = False
) -> tuple[list[SliceDrop], list[float]]:
    """Each slice that is large enough, and the p-value of its fall.

    `sides` holds these `cases` of the `result`. One with no new verdict counts as `right` or not.
    """
    if not (len(cases) and result.texts):
        return [], []
    was, now = (_agreement(sides.labels, side, right) for side in (sides.before, sides.after))
    ids, weight, cluster = result.reference.ids, sides.design.weights(len(cases)), sides.design[0]
    place = {ids[case]: at for at, case in enumerate(cases.tolist())}
    found, p = [], []
    for key, by_value in result.slices.items():
        for value, inside in () if key == "group" else by_value.items():
            at = np.array(sorted({place[case] for case in inside if case in place}), np.intp)
            if LEAST_IN_A_SLICE <= len(at) < len(place):
                means = (float(np.average(side[at], weights=weight[at])) for side in (was, now))
                found.append(SliceDrop(f"{key}={value}", len(at), *means))
                losses = (was[at] - now[at]) * weight[at]
                p.append(sign_test(losses, None if cluster is None else cluster[at]))
    return found, p


def discovered(found: Sequence[SliceDrop], p: Sequence[float]) -> list[SliceDrop]:
    """Those that fell, the largest fall first, with false discoveries held to 5%."""
    named = compress(found, discoveries(np.array(p)).tolist()) if p else ()
    return sorted(named, key=lambda one: (one.now - one.was, one.name))


def _agreement(labels: Shares, calls: Shares, unanswered: float) -> Floats:
    answered, each = np.flatnonzero(calls.counts), np.full(calls.size, float(unanswered))
    if len(answered):
        paired = Paired.of(labels.take(answered), calls.take(answered))
        each[answered] = paired.expect(same_level)[paired.pattern]
    return each
