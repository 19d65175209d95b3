"""Turns one record into a `Case`, recognising the usual names and shapes of its fields."""

import ast
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from calibrate.core.case import CONTENT, Case, ToolCall, Turn
from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import ColumnNames
from calibrate.data import names
from calibrate.data.cells import VERBATIM, cell_text, is_missing, passage_text

_PASSAGES = ("context", "retrieval_context")
_TOOL_KEYS = ToolCall.model_fields
_OBJECTS = {"tools_called": _TOOL_KEYS, "expected_tools": _TOOL_KEYS, "turns": Turn.model_fields}
_ARGUMENTS = "arguments input_parameters args parameters input"
_MOST_SHAPES = 1000


@dataclass
class CaseReader:
    """Reads one source's records. In a `sheet`, a list or an object is written out in a cell."""

    source: str
    columns: ColumnNames
    sheet: bool = False
    separator: str | None = None
    """What joins several passages in one text, if anything does."""
    _shapes: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)

    def read(self, record: Mapping[str, Any], row: int) -> tuple[Case, bool]:
        """The case, and whether it came with an id. Keys that name no field become metadata."""
        if (field_of := self._shapes.get(shape := tuple(record))) is None:
            if len(self._shapes) > _MOST_SHAPES:
                self._shapes.clear()
            field_of = self._shapes[shape] = self._field_names(list(map(str, shape)))
        fields: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for header, value in record.items():
            if type(value) is not str and is_missing(value):
                continue
            if (name := field_of.get(header)) is None:
                extra[_metadata_key(str(header))] = value
            elif name == "id":
                fields |= {"id": case_id} if (case_id := cell_text(value)) else {}
            elif name in _PASSAGES:
                fields[name] = self._passages(value)
            elif name in _OBJECTS:
                fields[name] = _objects(name, _parsed(value), extra)
            elif name == "metadata":
                fields[name] = _parsed(value)
            else:
                fields[name] = value if type(value) is str or name == "flaky" else _text(value)
        if self.sheet and isinstance(exact := _parsed(extra.get(VERBATIM)), dict):
            del extra[VERBATIM]
            # It stands only while the cell has not been edited.
            fields |= {k: v for k, v in exact.items() if passage_text(str(v)) == fields.get(k, "")}
        if extra and isinstance(fields.setdefault("metadata", {}), Mapping):
            fields["metadata"] = {**extra, **fields["metadata"]}
        try:
            return Case(**fields), "id" in fields
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{self.source}, row {row}, {'.'.join(map(str, first['loc']))}"
            raise InputError(f"{where}: {first['msg']}; got {first['input']!r:.60}.") from None

    def _field_names(self, headers: list[str]) -> dict[str, str]:
        """For each header that names a field of `Case`, that field."""
        given = [
            (name, names.key(header))
            for name, named in self.columns.items()
            if name in names.CASE_FIELDS
            for header in ([named] if isinstance(named, str) else named)
        ]
        found: dict[str, str] = {}
        for name, usual in [*given, *names.CASE_FIELDS.items()]:
            header = names.find(usual, [h for h in headers if h not in found])
            if header and name not in found.values():
                found[header] = name
        absent = [name for name in CONTENT if name not in found.values() and name != "turns"]
        for header in headers:
            # Left as metadata, a misspelt field would silently be hidden from the judge.
            if header not in found and get_close_matches(header.lower(), absent, 1, 0.85):
                raise unknown("field", header, absent, self.source)
        return found

    def _passages(self, value: Any) -> list[str]:
        if isinstance(value, str):
            items = _parsed(value) if self.sheet or self.separator else None
            if not isinstance(items, list) or not all(isinstance(i, str | dict) for i in items):
                return value.split(self.separator) if self.separator else [value]
            value = items
        return list(map(_text, value if isinstance(value, list | tuple) else [value]))


def _text(value: Any) -> str:
    """A structured input or answer is judged as the JSON that it is."""
    if isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, bool | float) else cell_text(value)


def _metadata_key(header: str) -> str:
    name = header.removeprefix("metadata.")
    return _PROVENANCE.get(name.lower().replace(" ", "_"), name)


_PROVENANCE = {name: name for name in ("group", "layer", "source", "reviewer")} | {
    "group_id": "group"
}


def _parsed(value: Any) -> Any:
    """A list or an object written as JSON, or as Python prints it, which is how pandas saves it."""
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value


def _objects(name: str, items: Any, metadata: dict[str, Any]) -> Any:
    """Turns or tool calls. What else a tool says about each is kept in the case's metadata."""
    if not isinstance(items, list):
        return [items] if name != "turns" else items
    own, tidy, details = _OBJECTS[name], [], []
    for item in items:
        rest = {}
        if isinstance(item, Mapping):
            item = {key: value for key, value in item.items() if value is not None}
            if name != "turns" and (key := names.find(_ARGUMENTS, list(item))):
                item["arguments"] = _parsed(item.pop(key))
            rest = {key: item.pop(key) for key in list(item) if key not in own}
        tidy.append(item)
        details.append(rest)
    if any(details):
        metadata[f"{name}_details"] = details
    return tidy
