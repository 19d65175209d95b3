"""Likely label mistakes: where steady judges all disagree with one annotator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.stats.kappa import kappa_value
from calibrate.stats.shares import nearest_level, totals

LEAST_KAPPA = 0.4
LEAST_KAPPA_ALONE = 0.6
MOST_FLIP_RATE = 0.2


@dataclass(frozen=True)
class Suspect:
    """A label that `calls` calls of `judges` judges, and `peers` other annotators, all oppose."""

    id: str
    criterion: str | None
    annotator: str
    label: str
    verdict: str
    judges: int
    calls: int
    peers: int


def steady(result: Calibration, least_kappa: float) -> bool:
    """Whether a judge is worth hearing about a label."""
    flips = result.jitter.flip_rate if result.jitter else 0.0
    kappa = kappa_value(result.paired, result.distance) or 0.0
    return kappa >= least_kappa and flips <= MOST_FLIP_RATE


def suspects(results: Sequence[Calibration]) -> list[Suspect]:
    """For judges that share their labels, the labels to look at again, the likeliest first.

    It takes two calls or more, all against the label, and no other annotator on its side.
    """
    heard = [result for result in results if steady(result, LEAST_KAPPA)]
    if not heard or (len(heard) == 1 and not steady(heard[0], LEAST_KAPPA_ALONE)):
        return []
    human_labels, size = heard[0].human_labels, heard[0].cases
    scale, labels = human_labels.scale, human_labels.given
    calls = np.sum([result.calls.counts for result in heard], axis=0)
    judges = np.sum([result.calls.counts > 0 for result in heard], axis=0)
    lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
    for result in heard:
        np.minimum.at(lowest, result.calls.case, result.calls.value)
        np.maximum.at(highest, result.calls.case, result.calls.value)
    case, value = human_labels.case.codes, labels.value
    if scale.kind == "ordinal":  # a neighbouring level is a matter of taste, not a slip
        apart = np.maximum(lowest[case] - value, value - highest[case])
        opposed = (calls[case] > 0) & (apart >= (scale.high - scale.low) / 2)
    else:
        opposed = (lowest == highest)[case] & (lowest[case] != value) & (lowest[case] <= scale.high)
    peers = np.bincount(case)[case] - 1
    alone = opposed & (totals(case, opposed, size)[case] == 1) & (calls[case] > 1)
    found = [
        Suspect(
            labels.case[row],
            heard[0].criterion,
            labels.rater[row],
            scale.label(value[row]),
            scale.label(float(nearest_level((lowest[at] + highest[at]) / 2))),
            int(judges[at]),
            int(calls[at]),
            int(peers[row]),
        )
        for row, at in zip(np.flatnonzero(alone).tolist(), case[alone].tolist(), strict=True)
    ]
    return sorted(found, key=lambda one: (-one.peers, -one.calls, one.id, one.annotator))
