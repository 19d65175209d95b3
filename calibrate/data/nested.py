"""Nested fields that the user names by JMESPath, and the paths that a file has to offer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from calibrate.core.errors import InputError
from calibrate.core.paths import finder
from calibrate.data.cells import cell_text, parsed

Finders = dict[str, Callable[[Any], Any]]

_PROJECTION = re.compile(r"([\w.]+\[(?:\*?|\?[^][]+)\])\.([\w.]+)")
_MOST_DEPTH, _MOST_KEYS = 5, 50


def finders(given: Iterable[str], first: Mapping[str, Any], sheet: bool) -> Finders:
    """Those of the `given` names that a plain column of the `first` record does not answer to."""
    found = {}
    for name in given:
        plain = name in first and not isinstance(first[name], list | dict)
        if not plain and not (sheet and set(".[(|").isdisjoint(name)):
            with suppress(InputError):  # it is a column's name, and no path
                # A projection drops nulls, which would move each later rating to another rater.
                each = _PROJECTION.fullmatch(name)
                found[name] = finder(f"map(&{each[2]}, {each[1]})" if each else name)
    return found


def picked(record: Mapping[str, Any], paths: Finders, sheet: bool) -> dict[str, Any]:
    """What each path finds in a record, if anything. In a sheet, a cell may hold JSON."""
    data = {key: parsed(cell) for key, cell in record.items()} if sheet else record
    found = {path: record[path] if path in record else find(data) for path, find in paths.items()}
    return {path: value for path, value in found.items() if value is not None}


def with_paths(record: Mapping[str, Any], paths: Finders, sheet: bool) -> dict[str, Any]:
    """The record with a cell for each path, or for each item of the list that it finds."""
    cells = {key: cell for key, cell in record.items() if key not in paths}
    for path, value in picked(record, paths, sheet).items():
        if isinstance(value, list):
            cells |= {f"{path}[{at}]": single(item) for at, item in enumerate(value)}
        else:
            cells[path] = single(value)
    return cells


def single(value: Any) -> str:
    """A value as one cell. A list of one choice is that choice."""
    return cell_text(value[0] if isinstance(value, list) and len(value) == 1 else value)


def offered(records: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """The path to each nested field of some records, with its values."""
    found = defaultdict(list)
    for record in records:
        for key, value in record.items():
            if isinstance(value, list | dict):
                for path, leaf in _leaves(_quoted(key), value, 0):
                    found[path].append(leaf)
    return found


def _leaves(path: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _MOST_DEPTH:
        return
    if isinstance(value, dict):
        for key in list(value)[:_MOST_KEYS]:
            yield from _leaves(f"{path}.{_quoted(key)}", value[key], depth + 1)
    elif isinstance(value, list) and ("[]" not in path or dict in map(type, value)):
        for item in value[:_MOST_KEYS]:
            yield from _leaves(f"{path}[]", item, depth + 1)
    else:
        yield path, single(value)


def _quoted(key: object) -> str:
    text = str(key)
    return text if text.isidentifier() and text.isascii() else cell_text([text])[1:-1]
