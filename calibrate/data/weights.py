"""The sampling design that a sheet of labels carries in its `stratum` and `weight` columns."""

import numpy as np

from calibrate.core.errors import InputError, listing
from calibrate.core.ratings import Ratings
from calibrate.core.scale import number
from calibrate.data.sheet import Sheet


def sampled_in(sheet: Sheet, labels: Ratings) -> dict[str, tuple[str, float]]:
    """Each case's stratum and weight, from a sheet and the labels that were read from it.

    Where cases were drawn but left blank, the labelled cases of their stratum stand in for them.
    """
    drawn: dict[str, tuple[str, float]] = {}
    for row in np.flatnonzero(~sheet.weight.equals("")).tolist():
        weight, case = number(sheet.weight[row]), sheet.case[row]
        if weight is None or not 1e-12 < weight < 1e12:
            raise InputError(
                f"{sheet.source}, row {sheet.row[row]}: a sampling weight is a number above 0; "
                f"got {sheet.weight[row][:40]!r}. If the column means something else, rename it."
            )
        if drawn.setdefault(case, (sheet.stratum[row], weight)) != (sheet.stratum[row], weight):
            raise InputError(
                f"{sheet.source}, row {sheet.row[row]}: case {case!r} has two different sampling "
                "weights or strata. Keep one; if the column means something else, rename it."
            )
    if len(set(drawn.values())) < 2 and not any(stratum for stratum, _ in drawn.values()):
        return {}
    done = drawn.keys() & labels.case.take(labels.valid).counts()
    planned, reached = _by_stratum(drawn, set(drawn)), _by_stratum(drawn, done)
    if done and (empty := sorted(planned.keys() - reached.keys())):
        raise InputError(
            f"{sheet.source}: no case of the stratum {listing(empty)} has a label, so part of the "
            "pool is not represented. Label the rows in their order, from the top."
        )
    scale = len(done) / sum(planned.values())
    return {
        case: (stratum, weight * scale * planned[stratum] / reached[stratum])
        for case, (stratum, weight) in drawn.items()
        if case in done
    }


def _by_stratum(drawn: dict[str, tuple[str, float]], cases: set[str]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for stratum, weight in sorted(map(drawn.__getitem__, cases)):
        sums[stratum] = sums.get(stratum, 0.0) + weight
    return sums
