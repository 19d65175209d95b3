"""A change that quotes cases in its prompt gets no credit for them."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Column, Floats
from calibrate.core.ratings import Ratings

_TEXTS = ("case", "rater", "repeat", "order", "problem", "reason")


def without_credit(
    result: Calibration, baseline: Calibration | None, quoted: Collection[str]
) -> Calibration:
    """On a quoted case, the worse of its verdicts and the baseline's. With no baseline, none.

    Pasting in the cases that a judge gets wrong would otherwise clear it either way: left out,
    they are gone, and left in, it has been told the answers.
    """
    ids = result.reference.ids
    if not (told := np.array([case in quoted for case in ids])).any():
        return result
    if baseline is not None:
        told &= (baseline.calls.counts == 0) | (_losses(baseline) > _losses(result))
    swapped = {ids[at] for at in np.flatnonzero(told).tolist()}
    verdicts = result.verdicts.take(~result.verdicts.case.where(swapped.__contains__))
    if baseline is not None:
        earlier = baseline.verdicts.take(baseline.verdicts.case.where(swapped.__contains__))
        verdicts = _joined(verdicts, earlier)
    return replace(result, verdicts=verdicts)


def _losses(result: Calibration) -> Floats:
    labels, calls, distance = result.reference.shares, result.calls, result.distance
    losses: Floats = (labels.expect(distance.left) * calls.expect(distance.right)).sum(axis=1)
    return losses


def _joined(one: Ratings, other: Ratings) -> Ratings:
    texts = {name: Column.of(chain(getattr(one, name), getattr(other, name))) for name in _TEXTS}
    return Ratings(scale=one.scale, value=np.concatenate([one.value, other.value]), **texts)  # type: ignore[arg-type]
