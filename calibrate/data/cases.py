"""Reads cases from a file, a frame, a list, or a dataset's folder with its layers."""

import gc
import json
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from calibrate.core.case import CONTENT, Case, ToolCall, Turn
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.images import loaded
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.core.spill import SpillList
from calibrate.data import names, nested
from calibrate.data.cells import VERBATIM, cell_text, is_missing, parsed, passage_text
from calibrate.data.files import FORMATS, as_path
from calibrate.data.importers import deepeval, read_export
from calibrate.data.table import open_source
from calibrate.data.traces import logs, trace_cases
from calibrate.data.traces.messages import own_turns

FOLDER = "evals"
LAYERS = ("core", "regression", "production")
_PASSAGES = ("context", "retrieval_context")
_TOOL_KEYS = ToolCall.model_fields
_OBJECTS = {"tools_called": _TOOL_KEYS, "expected_tools": _TOOL_KEYS, "turns": Turn.model_fields}
_ARGUMENTS = "arguments input_parameters args parameters input"
_MOST_SHAPES = 1000
_BARE = {"id", "case_id", "metadata", "additional_metadata", "flaky", "group", "layer", "source"}


def layer_of(case: Case) -> str | None:
    """A case's layer: that of the folder it was read from, or else what its metadata says."""
    layer = case.metadata.get("layer")
    return None if layer is None else str(layer).strip().lower() or None


def blocks(case: Case) -> bool:
    """Whether a failure of this case fails the run. In production it is only reported."""
    return layer_of(case) != "production"


def case_files(path: Path) -> dict[Path, str | None]:
    """The file itself, or a folder's files of cases, each with the layer that it lies in.

    Outside the layers only JSON Lines count, which leaves room for labels and notes.
    """
    if not path.is_dir():
        return {path: _layer_at(path, None)}
    found = {}
    for file in sorted(path.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        layer = _layer_at(file, path)
        if not hidden and file.suffix.lower() in (FORMATS if layer else (".jsonl",)):
            found[file] = layer
    return found


def _layer_at(file: Path, root: Path | None) -> str | None:
    # A project that merely lives under /srv/production must not stop blocking.
    for folder in file.absolute().parents:
        in_dataset = folder.parent.name == FOLDER or (root and folder.parent == root.absolute())
        if in_dataset and folder.name.lower() in LAYERS:
            return folder.name.lower()
    return None


@dataclass(frozen=True)
class CaseSet:
    """Cases with distinct ids, and the row that each came from."""

    source: str
    cases: Sequence[Case]
    rows: Sequence[int]
    unnamed: int
    """How many were given no id."""

    def groups(self) -> dict[str, str]:
        groups = ((case.id, cell_text(case.metadata.get("group"))) for case in self.cases)
        return {name: group for name, group in groups if group}


class Entry(NamedTuple):
    """A case, where it stands, and whether it came with an id."""

    case: Case
    source: str
    row: int
    named: bool | None
    """None for a ready `Case`, of which that is not known."""
    meant: bool = False
    """Whether it was written with just an id and `metadata`, as for a metric that reads that."""


def read_cases(
    source: Any,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    *,
    bare: bool = False,
) -> CaseSet:
    """Read cases from a file, a dataset or its folder, a frame or a list.

    Fields go by their usual names or by `columns`; other keys become metadata. With `bare`, a
    file may hold nothing but ids and metadata.
    """
    cases: SpillList[Case] | list[Case] = [] if as_path(source) is None else SpillList()
    rows, unnamed = array("q"), 0
    with _collector_paused() if isinstance(cases, SpillList) else nullcontext():
        for entry in _distinct(source, columns, encoding, bare):
            cases.append(entry.case)
            rows.append(entry.row)
            unnamed += entry.named is False
    held = cases.settled() if isinstance(cases, SpillList) else cases
    return CaseSet(_name(source), held, rows, unnamed)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed JSON holds no cycles, and searching it for them takes a quarter of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def iter_cases(
    source: Any, columns: ColumnNames | None = None, encoding: str | None = None
) -> Iterator[Case]:
    """The cases of `read_cases`, each made when it is reached. Only their ids are kept."""
    return (entry.case for entry in _distinct(source, columns, encoding))


def entries(
    source: Any,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    seen: dict[str, tuple[str, int]] | None = None,
    bare: bool = False,
) -> Iterator[Entry]:
    """Every case, even where two have one id. `seen` is filled with where each id first stood."""
    seen = {} if seen is None else seen
    twins: Counter[str] = Counter()
    for entry in _read(source, columns or {}, encoding, bare):
        case = entry.case
        # Several answers to one question have one content id, so they are numbered.
        if case.id in seen and not entry.named and case.id == case.content_id():
            twins[case.id] += 1
            case = case.model_copy(update={"id": f"{case.id}-{twins[case.id] + 1}"})
            entry = entry._replace(case=case)
        yield entry
        seen.setdefault(case.id, (entry.source, entry.row))


def _distinct(
    source: Any, columns: ColumnNames | None, encoding: str | None, bare: bool = False
) -> Iterator[Entry]:
    seen: dict[str, tuple[str, int]] = {}
    for entry in entries(source, columns, encoding, seen, bare):
        if entry.case.id in seen:
            file, row = seen[entry.case.id]
            both = f"rows {row} and {entry.row}"
            both = (
                both if file == entry.source else f"row {row}, and {entry.source}, row {entry.row}"
            )
            raise InputError(
                f"{file}, {both}: duplicate id {entry.case.id!r}. Give each case an id of its own."
            )
        yield entry
    if not seen:
        raise InputError(f"{_name(source)} holds no cases.")


def _read(source: Any, columns: ColumnNames, encoding: str | None, bare: bool) -> Iterator[Entry]:
    if (path := as_path(source)) is not None:
        for file, layer in case_files(path).items():
            for entry in _with_content(_from_table(file, columns, encoding), bare):
                if layer:
                    entry.case.metadata["layer"] = layer
                yield entry
    elif hasattr(source, "columns"):
        yield from _from_table(source, columns, encoding)
    elif isinstance(source, Iterable) and not isinstance(source, Case | Mapping):
        reader = CaseReader(name := _name(source), columns)
        for row, item in enumerate(source, 1):
            if not isinstance(item, Case | Mapping):
                raise InputError(f"{name}, row {row}: expected a Case or a dict, got {item!r:.60}.")
            case, named = (item, None) if isinstance(item, Case) else reader.read(item, row)
            yield Entry(case, name, row, named)
    else:
        raise InputError(f"cases: expected a path, a frame or a list; got {source!r:.60}.")


def _with_content(found: Iterator[Entry], bare: bool) -> Iterator[Entry]:
    """Refuse a file of which nothing was understood, before any of its cases is judged."""
    empty = []
    for entry in found:
        empty.append(entry)
        if entry.meant or (bare and entry.named) or entry.case.content():
            yield from chain(empty, found)
            return
    if empty:
        raise InputError(
            f"{empty[0].source}: its cases would have no content. It is no chat log or trace "
            f"export that is known, and has no input or answer among: "
            f"{listing(empty[0].case.metadata) or 'its columns'}. Name them, as in --column "
            "input=NAME."
        )


def _from_table(table: Any, columns: ColumnNames, encoding: str | None) -> Iterator[Entry]:
    source = open_source(table, "cases", encoding)
    separator = "|" if deepeval.are_goldens(source.first) else None
    reader = CaseReader(source.name, columns, source.grid is not None, separator)
    if (path := as_path(table)) is not None:
        reader.folder = path.parent
    if (traces := trace_cases(source)) is not None:
        for row, record in traces:
            yield Entry(reader.case(record, row), source.name, row, True)
        return
    export = read_export(source, columns)
    for row, record in export.cases() if export else source.records:
        case, named = reader.read(record, row)
        meant = record.keys() <= _BARE
        yield Entry(case, source.name, row, named, meant)


def _name(source: Any) -> str:
    name = as_path(source) or getattr(source, "source", None)
    return str(name) if isinstance(name, str | Path) else "cases"


@dataclass
class CaseReader:
    """Reads one source's records. In a `sheet`, a list or an object is written out in a cell."""

    source: str
    columns: ColumnNames
    sheet: bool = False
    separator: str | None = None
    """What joins several passages in one text, if anything does."""
    folder: Path = Path()
    """Where the paths of images start from."""
    _shapes: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)

    def read(self, record: Mapping[str, Any], row: int) -> tuple[Case, bool]:
        """The case, and whether it came with an id. Keys that name no field become metadata."""
        if self.columns:
            record = self._with_named(record)
        if logs.may_be_log(record) and not self.columns.keys() & CONTENT:
            record = self._checked(row, "messages", logs.conversation_in, record) or record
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
            elif name == "images":
                fields[name] = self._checked(row, name, self._images, parsed(value))
            elif name == "turns":
                turns = self._checked(row, name, self._turns, parsed(value))
                fields[name] = _objects(name, turns, extra)
            elif name in _OBJECTS:
                fields[name] = _objects(name, parsed(value), extra)
            elif name == "metadata":
                fields[name] = parsed(value)
            else:
                fields[name] = value if type(value) is str or name == "flaky" else _text(value)
        if self.sheet and isinstance(exact := parsed(extra.get(VERBATIM)), dict):
            del extra[VERBATIM]
            # It stands only while the cell has not been edited.
            fields |= {k: v for k, v in exact.items() if passage_text(str(v)) == fields.get(k, "")}
        if extra and isinstance(fields.setdefault("metadata", {}), Mapping):
            fields["metadata"] = {**extra, **fields["metadata"]}
        return self.case(fields, row), "id" in fields

    def _with_named(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """The record with the nested fields that the user has named, and an id of several parts."""
        given = [name for part in names.CASE_FIELDS for name in names_for(self.columns, part)]
        paths = nested.finders([name for name in given if name not in record], {}, self.sheet)
        record = {**record, **nested.picked(record, paths, self.sheet)}
        found = (names.find(names.key(one), [*record]) for one in names_for(self.columns, "id"))
        if len(parts := [header for header in found if header]) > 1:
            whole = names.ID_JOINT.join(cell_text(record[header]) for header in parts)
            return {**record, parts[0]: whole}
        return record

    def case(self, fields: Mapping[str, Any], row: int) -> Case:
        try:
            return Case(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{self.source}, row {row}, {'.'.join(map(str, first['loc']))}"
            raise InputError(f"{where}: {first['msg']}; got {first['input']!r:.60}.") from None

    def _checked(self, row: int, part: str, read: Callable[[Any], Any], value: Any) -> Any:
        try:
            return read(value)
        except (ValueError, OSError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{self.source}, row {row}, {part}: {error}.") from None

    def _images(self, given: Any) -> list[str]:
        many = given if isinstance(given, list | tuple) else [given]
        return [loaded(image, self.folder) for image in many if image != ""]

    def _turns(self, given: Any) -> Any:
        turns = own_turns(given) if isinstance(given, list) else given
        for turn in turns if isinstance(turns, list) else ():
            if isinstance(turn, dict) and turn.get("images"):
                turn["images"] = self._images(turn["images"])
        return turns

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
        absent = [name for name in CONTENT if name not in (*found.values(), "turns", "images")]
        for header in headers:
            # Left as metadata, a misspelt field would silently be hidden from the judge.
            if header not in found and get_close_matches(header.lower(), absent, 1, 0.85):
                raise unknown("field", header, absent, self.source)
        return found

    def _passages(self, value: Any) -> list[str]:
        if isinstance(value, str):
            items = parsed(value) if self.sheet or self.separator else None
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
                item["arguments"] = parsed(item.pop(key))
            rest = {key: item.pop(key) for key in list(item) if key not in own}
        tidy.append(item)
        details.append(rest)
    if any(details):
        metadata[f"{name}_details"] = details
    return tidy
