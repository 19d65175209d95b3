"""Labels as the lock holds them: by case, after adjudication, and with no annotator's name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibrate.calibration.human_labels import HumanLabels
from calibrate.core.column import Column
from calibrate.core.errors import InputError
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.data.swap_labels import Drawn, SwapLabels

Lines = Mapping[str, Mapping[str, Any]]
"""By case id, what the lock holds of it."""


def held_labels(people: HumanLabels) -> dict[str, list[str | float]]:
    labels, scale, held = people.shares, people.scale, dict[str, list[str | float]]()
    for at, value in sorted(zip(labels.case.tolist(), labels.value.tolist(), strict=True)):
        # A named class has no fixed value, and pass or fail no fixed name.
        label = (
            scale.label(value) if scale.kind == "nominal" else value if value % 1 else int(value)
        )
        held.setdefault(people.ids[at], []).append(label)
    return held


def labels_in(lines: Lines, scale: Scale) -> Ratings:
    rows = [(case, label) for case, line in lines.items() for label in line["labels"]]
    blank = Column.constant("", len(rows))
    return Ratings(
        scale=scale,
        case=Column.of(case for case, _ in rows),
        value=np.array([_value(label, scale) for _, label in rows], np.float64),
        **dict.fromkeys(("rater", "repeat", "order", "problem", "reason"), blank),  # type: ignore[arg-type]
    )


def swap_lines(people: HumanLabels) -> dict[str, dict[str, Any]]:
    """Each swap label with how its case was drawn. A group goes by the id of its first case."""
    if people.swap is None:
        return {}
    lines, first = dict[str, dict[str, Any]](), dict[str, str]()
    for case, labels in sorted(held_labels(HumanLabels(people.swap.labels)).items()):
        lines[case] = {"stratum": str(people.swap.drawn[case]), "labels": labels}
        if group := people.groups.get(case):
            lines[case]["group"] = first.setdefault(group, case)
    return lines


def with_locked(swap: SwapLabels | None, lines: Lines, others: Ratings) -> SwapLabels | None:
    """With the lock's swap labels on the cases that have none in the file, of any kind."""
    if not lines:
        return swap
    in_file = others.case.take(others.valid).counts().keys() | (swap.drawn if swap else {})
    # Labels that were given on another scale were for other judges too.
    lost = {
        case: line
        for case, line in lines.items()
        if case not in in_file and _fits(line["labels"], others.scale)
    }
    drawn = {case: one for case, line in lost.items() if (one := Drawn.parse(line["stratum"]))}
    if not drawn or (swap and swap.alone):
        return swap
    labels = labels_in({case: lost[case] for case in drawn}, others.scale)
    if swap is None:
        return SwapLabels(labels, drawn, alone=False)
    return replace(swap, labels=swap.labels.joined(labels), drawn={**swap.drawn, **drawn})


def _fits(labels: Sequence[str | float], scale: Scale) -> bool:
    values = (scale.value(label) if isinstance(label, str) else label for label in labels)
    return all(value is not None and scale.low <= value <= scale.high for value in values)


def _value(label: str | float, scale: Scale) -> float | None:
    if not _fits([label], scale):
        raise InputError(
            f"the lock has the label {label!r:.60}, which is not on the scale {scale}."
        )
    return scale.value(label) if isinstance(label, str) else label
