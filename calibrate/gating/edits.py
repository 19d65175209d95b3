"""What differs between two versions of a judge."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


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
