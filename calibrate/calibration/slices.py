"""Kappa by metadata slice, and the slices where the judge does worse than elsewhere."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.stats.interval import Estimate, Units, discoveries
from calibrate.stats.kappa import kappa_of_sums, kappa_of_units, kappa_rows
from calibrate.stats.shares import at_level, neighbours, same_level, totals

LEAST_CASES = 20
LEAST_MINORITY = 5
MOST_VALUES = 100
_Z = 1.96


@dataclass(frozen=True)
class Slice:
    """The cases whose metadata has `value` at `key`. `rest` is the kappa of all the others."""

    key: str
    value: str
    cases: int
    kappa: Estimate
    agreement: float
    rest: float
    p: float
    flagged: bool = False

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


def slices(result: Calibration) -> list[Slice]:
    """Every slice on which kappa means something: the most clearly weak first, then the lowest."""
    overall, paired = result.kappa, result.paired
    if overall.value is None or overall.low is None:
        return []
    from scipy.special import ndtr

    rows, size = kappa_rows(paired, result.distance), len(result.answered)
    matches = paired.expect(same_level)
    found = []
    for key, value, inside in _members(result):
        rest = np.delete(np.arange(size), inside)
        if len(rest) < LEAST_CASES or not (_mixed(result, inside) and _mixed(result, rest)):
            continue
        used, pattern = np.unique(paired.pattern[inside], return_inverse=True)
        design = result.design.take(inside)
        kappa = kappa_of_units(Units.of(rows[used], pattern, *design), result.distance)
        counts = np.bincount(paired.pattern[inside], design.weight, len(rows))
        other = float(kappa_of_sums((paired.counts - counts) @ rows))
        # Each side's error is read off the bound that faces the other (Zou and Donner 2008).
        own, theirs = (kappa.high or 0) - (kappa.value or 0), overall.value - overall.low
        error = max(1e-9, math.hypot(own, theirs * math.sqrt(size / len(rest))) / _Z)
        p = min(1.0, 2 * float(ndtr(((kappa.value or 0) - other) / error)))
        agreement = float(counts @ matches / counts.sum())
        found.append(Slice(key, value, len(inside), kappa, agreement, other, p))
    flags = discoveries(np.array([one.p for one in found])).tolist()
    found = [replace(one, flagged=flag) for one, flag in zip(found, flags, strict=True)]
    return sorted(found, key=lambda s: (s.p if s.flagged else 1, s.kappa.value, s.key, s.value))


def _members(result: Calibration) -> Iterator[tuple[str, str, Ints]]:
    """Each slice that is large enough, with its cases' places among the answered."""
    ids = result.reference.ids
    place = {ids[case]: at for at, case in enumerate(result.answered.tolist())}
    for key, by_value in result.slices.items():
        large = sorted(by_value.items(), key=lambda item: (-len(item[1]), item[0]))
        members = {
            value: inside
            for value, cases in (() if key == "group" else large[:MOST_VALUES])
            if len(inside := np.unique([place[c] for c in cases if c in place])) >= LEAST_CASES
        }
        if not all(_mostly(result, cases, value) for value, cases in members.items()):
            yield from ((key, value, cases) for value, cases in members.items())


def _mostly(result: Calibration, cases: Ints, label: str) -> bool:
    """Whether people mostly gave these cases this label, as where metadata restates it."""
    value = result.scale.value(label)
    return value is not None and bool(_share_at(result, value)[cases].mean() > 0.5)


def _share_at(result: Calibration, level: float) -> Floats:
    """For each answered case, the share of its labels that are at this level."""
    labels = result.paired.first
    there = labels.share * at_level(labels.value, level)
    return totals(labels.case, there, labels.size)[result.paired.pattern]


def _mixed(result: Calibration, cases: Ints) -> bool:
    """Whether people's labels vary enough for a kappa."""
    labels, size = result.paired.first, len(result.paired.counts)
    counts = np.bincount(result.paired.pattern[cases], minlength=size)
    level = (np.concatenate(neighbours(labels.value)) - result.scale.low).astype(np.intp)
    commonest = np.bincount(level, np.tile(labels.share * counts[labels.case], 2)).argmax()
    others = _share_at(result, float(commonest + result.scale.low))[cases] < 0.5 - 1e-9
    return bool(others.sum() >= LEAST_MINORITY)
