"""What differs between two versions of a judge, or of its labels."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from calibrate.calibration.human_labels import HumanLabels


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


def labels_of(human_labels: HumanLabels) -> dict[str, list[Any]]:
    """For each case, all that its labels say to kappa: its sampling, and each label's share."""
    said: dict[str, list[Any]] = {
        case: [human_labels.sampled.get(case)] for case in human_labels.ids
    }
    labels = human_labels.shares.merged()
    columns = labels.case.tolist(), labels.value.tolist(), labels.share.round(9).tolist()
    # A named class has no fixed value, and pass or fail no fixed name.
    name = human_labels.scale.label if human_labels.scale.kind == "nominal" else float
    for case, value, share in zip(*columns, strict=True):
        said[human_labels.ids[case]].append((name(value), share))
    return said


def _tables(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, Mapping) for item in value)
