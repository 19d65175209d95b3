"""A change that quotes cases in its prompt gets no credit for them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats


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
        verdicts = verdicts.joined(earlier)
    return replace(result, verdicts=verdicts)


def _losses(result: Calibration) -> Floats:
    labels, calls, distance = result.reference.shares, result.calls, result.distance
    losses: Floats = (labels.expect(distance.left) * calls.expect(distance.right)).sum(axis=1)
    return losses
