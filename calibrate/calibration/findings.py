"""Single cases, with all that was said of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from calibrate.core.column import Floats
from calibrate.core.ratings import Ratings

if TYPE_CHECKING:
    from calibrate.core.case import Case


@dataclass(frozen=True)
class JudgeCall:
    """One call of the judge. `label` is None where it gave no valid verdict."""

    label: str | None
    score: float | None
    reason: str
    error: str | None
    order: str


@dataclass(frozen=True)
class Finding:
    """A case with every annotator's label and every call of the judge."""

    id: str
    labels: dict[str, str]
    calls: list[JudgeCall]
    case: "Case | None"


def findings(
    ids: list[str], labels: Ratings, verdicts: Ratings, cases: Mapping[str, "Case"]
) -> list[Finding]:
    """The findings for `ids`, in that order."""
    found = {case: Finding(case, {}, [], cases.get(case)) for case in ids}
    if not found:
        return []
    for row in np.flatnonzero(labels.case.where(found.__contains__) & labels.valid).tolist():
        found[labels.case[row]].labels[labels.rater[row]] = labels.label(row) or ""
    rows = np.flatnonzero(verdicts.case.where(found.__contains__)).tolist()
    for row in sorted(rows, key=lambda r: (verdicts.order[r], verdicts.repeat[r].zfill(9))):
        label = verdicts.label(row)
        score = None if verdicts.score is None or label is None else float(verdicts.score[row])
        found[verdicts.case[row]].calls.append(
            JudgeCall(
                label,
                score,
                verdicts.reason[row],
                verdicts.problem[row] or None,
                verdicts.order[row],
            )
        )
    return list(found.values())


def heaviest(ids: Sequence[str], weight: Floats, most: int | None = None) -> list[str]:
    """The ids with a positive weight: the heaviest first, and equals in the order of their ids."""
    weight = weight.round(9)
    chosen = np.flatnonzero(weight > 0)
    if most is not None and len(chosen) > most > 0:
        chosen = chosen[weight[chosen] >= np.partition(weight[chosen], -most)[-most]]
    ranked = sorted(zip((-weight[chosen]).tolist(), (ids[i] for i in chosen.tolist()), strict=True))
    return [case for _, case in ranked[:most]]
