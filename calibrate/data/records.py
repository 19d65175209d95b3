"""JSON and JSON Lines as numbered records, and the form into which importers turn them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from jiter import from_json

from calibrate.core.errors import InputError, listing
from calibrate.core.paths import finder
from calibrate.data import names
from calibrate.data.files import MAX_CELL_CHARS, open_text, read_text

Record = tuple[int, Mapping[str, Any]]
"""A row's or line's number, and its fields."""

_WRAPPERS = (
    "cases data items rows records examples goldens traces runs labels verdicts scores results"
)
_ONE_TRACE = ("messages", "request", "htmlPath", "resourceSpans", "resourceLogs")
_OTLP = ('{"resourceSpans"', '{"resourceLogs"')
"""No person writes these, and looking for a key that is there twice doubles the time to parse."""
_PLACE = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_NEXT_OBJECT = re.compile(r"(?<=\n\})(?=\s*\{)")


def json_part(path: Path, part: str, encoding: str | None = None) -> Iterator[Record]:
    """The records at a JMESPath in one JSON document."""
    found = finder(part)(_parse(read_text(path, encoding), path, 1))
    if not isinstance(found, list | dict):
        raise InputError(f"{path} has no list or object at {part!r}.")
    return iter(_unpacked(found, f"{path}#{part}", 1))


def json_records(path: Path, encoding: str | None = None) -> Iterator[Record]:
    """The objects of JSON Lines, numbered by line, or of one JSON document, numbered from 1."""
    with open_text(path, encoding) as file:
        lines = enumerate(file, 1)
        filled = ((row, line) for row, line in lines if not line.isspace())
        row, first = next(filled, (0, ""))
        if first.lstrip().startswith("{") and first.rstrip().endswith("}"):
            if (second := next(filled, None)) is None:
                yield from _unpacked(_parse(first, path, row), str(path), row)
                return
            for at, line in chain([(row, first), second], lines):
                if len(line) > MAX_CELL_CHARS:
                    raise InputError(f"{path}, line {at}: over the limit of 16 million characters.")
                if not line.isspace():
                    record = _parse(line, path, at)
                    yield at, record if type(record) is dict else _object(record, str(path), at)
        elif first:
            # Indented objects one after another are what jq writes.
            whole = first + file.read()
            for text in _NEXT_OBJECT.split(whole) if first[0] == "{" else [whole]:
                yield from _unpacked(_parse(text, path, row), str(path), row)
                row += text.count("\n")


def numbered(items: Iterable[Any], source: str) -> Iterator[Record]:
    return ((row, _object(item, source, row)) for row, item in enumerate(items, 1))


def _object(item: Any, source: str, row: int) -> Mapping[str, Any]:
    if not isinstance(item, Mapping):
        raise InputError(f"{source}, row {row}: expected an object, got {item!r:.60}.")
    return item


def _unpacked(document: Any, source: str, row: int) -> Iterable[Record]:
    """The records of a list, of an object that wraps one, of one keyed by id, or of columns."""
    if not isinstance(document, dict):
        return numbered(document if isinstance(document, list) else [document], source)
    info, data = document.get("info"), document.get("data")
    whole = type(info) is type(data) is dict or {"trace", "observations"} <= document.keys()
    if whole or not document.keys().isdisjoint(_ONE_TRACE):
        return [(row, document)]
    lists = [k for k, v in document.items() if isinstance(v, list) and v and type(v[0]) is dict]
    if len(document) == 1 and lists and lists[0] not in ("turns", "testCases"):
        return numbered(document[lists[0]], source)
    if (key := names.find(_WRAPPERS, lists)) and not names.find("input turns", list(document)):
        return numbered(document[key], source)
    if not lists and (columns := _columns(document, source)):
        rows = zip(*columns.values(), strict=True)
        return numbered((dict(zip(columns, cells, strict=True)) for cells in rows), source)
    kinds = set(map(type, document.values()))
    if any(map(names.is_usual, list(document)[:100])):
        if kinds != {dict} or not all(k.isdigit() for v in document.values() for k in v):
            return [(row, document)]
        index = dict.fromkeys(at for column in document.values() for at in column)  # from pandas
        return numbered(({k: v.get(at) for k, v in document.items()} for at in index), source)
    if kinds == {dict} and any(map(names.is_usual, next(iter(document.values())))):
        return numbered(({"id": k, **v} for k, v in document.items()), source)
    if len(document) > 1 and dict not in kinds and not lists:
        return numbered(({"id": k, "label": v} for k, v in document.items()), source)
    return [(row, document)]


def _columns(document: dict[str, Any], source: str) -> dict[str, list[Any]]:
    """An object's equally long lists, unless it is one case, or has a case for each key."""
    lists = {key: cells for key, cells in document.items() if isinstance(cells, list) and cells}
    if not lists or names.find(
        "id case_id input question", [k for k in document if k not in lists]
    ):
        return {}
    rated = [
        key for key in lists if names.side(key) or (names.is_usual(key) and not names.topic(key))
    ]
    if len(lengths := {len(lists[key]) for key in rated}) > 1:
        raise InputError(f"{source}: {listing(rated)} must have one length; got {sorted(lengths)}.")
    size = max(lengths or map(len, lists.values()))
    columns = {key: cells for key, cells in lists.items() if len(cells) == size}
    return columns if len(columns) > 1 and (rated or size > len(document)) else {}


def _parse(text: str, path: Path, line: int) -> Any:
    try:
        strict = not text.startswith(_OTLP)
        return from_json(text.encode(), catch_duplicate_keys=strict, cache_mode="keys")
    except ValueError as error:
        found = _PLACE.fullmatch(str(error))
        problem, down, column = found.groups() if found else (str(error), "1", "1")
        problem = problem.replace("recursion limit exceeded", "nested over the limit of 200 levels")
        line += min(int(down) - 1, text.rstrip().count("\n"))
        raise InputError(
            f"{path}, line {line}, column {column}: not valid JSON: {problem[:120]}."
        ) from None


class Rating(NamedTuple):
    """A person's label or a judge's verdict. A label of None is missing."""

    rater: Any
    label: Any
    criterion: Any = None
    score: Any = None
    reason: Any = None
    error: Any = None
    model: Any = None


class Item(NamedTuple):
    """One case, with its fields under their usual names, and how it was rated."""

    row: int
    key: Any
    """The tool's own name for the case, which serves where `case` has no id."""
    case: Mapping[str, Any]
    labels: Sequence[Rating] = ()
    verdicts: Sequence[Rating] = ()
