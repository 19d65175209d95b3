"""Other tools' exports, known by their keys.

An importer is a module with `NAME`, `recognises(first_record)` and `items(records)`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.data import names, nested
from calibrate.data.cells import cell_text
from calibrate.data.importers import (
    argilla,
    deepeval,
    inspect,
    label_studio,
    langfuse,
    prodigy,
    promptfoo,
    traces,
)
from calibrate.data.records import Item, Rating, Record
from calibrate.data.sheet import Sheet, occurrences
from calibrate.data.table import Source, text_column

_IMPORTERS = (traces, argilla, label_studio, langfuse, prodigy, deepeval, promptfoo, inspect)
_ABSENT = {
    "labels": "no label from a person: no choice, rating or score. If a field of its cases holds "
    "them, name it with --column label=NAME",
    "verdicts": "no verdict from a judge",
}


@dataclass(frozen=True)
class Export:
    """A file that another tool wrote."""

    tool: Any
    source: str
    items: list[Item]
    columns: ColumnNames

    def labels(self) -> Sheet:
        sheet = self._with_named_labels()._sheet("labels")
        return sheet.without_copies(f"change it in {self.tool.NAME}")

    def verdicts(self, *_: object) -> Sheet:
        if given := names_for(self.columns, "verdict"):
            raise InputError(
                f"{self.source} is an export from {self.tool.NAME}, whose verdicts need no column "
                f"named: got {listing(given)}. Pick among them with --judge or --criterion."
            )
        sheet = self._sheet("verdicts")
        sheet = replace(sheet, repeat=occurrences(sheet))
        note = getattr(self.tool, "ON_REPEATS", None)
        return sheet.noting(note) if note and len(sheet.repeat.values) > 1 else sheet

    def criteria(self) -> list[str]:
        """What its judges rate, going by their names."""
        ratings = (rating for item in self.items for rating in item.verdicts)
        return list(dict.fromkeys(cell_text(one.criterion or one.rater) for one in ratings))

    def side_by_side(self) -> tuple[Sheet, Sheet]:
        return self.labels(), self.verdicts()

    def cases(self) -> Iterator[Record]:
        """Each case once, though a tool may list it for every repeat."""
        seen = set()
        for item in self.items:
            if item.case.keys() <= {"id"}:
                raise InputError(f"{self.source}: an export from {self.tool.NAME} holds no cases.")
            if (case_id := cell_text(self._own_id(item) or item.key)) not in seen:
                seen.add(case_id)
                yield item.row, {**item.case, "case_id": case_id, "id": None}

    def _with_named_labels(self) -> "Export":
        """Labels that the user keeps among a case's own fields, such as promptfoo's `vars`."""
        if not (given := names_for(self.columns, "label")):
            return self
        paths, items = nested.finders(given, {}, sheet=False), []
        for item in self.items:
            fields = {**item.case, "vars": item.case}
            found = {name: fields[name] for name in given if name in fields}
            found |= nested.picked(fields, paths, sheet=False)
            items.append(item._replace(labels=[Rating(*one) for one in found.items()]))
        if not any(item.labels for item in items):
            raise InputError(
                f"{self.source} is an export from {self.tool.NAME}, and no case has the field "
                f"{listing(given)}. To pick one of the tool's own questions, use --criterion."
            )
        return replace(self, items=items)

    def _sheet(self, side: str) -> Sheet:
        rated = [item for item in self.items if getattr(item, side)]
        ratings: list[Rating] = [rating for item in rated for rating in getattr(item, side)]
        if not ratings:
            raise InputError(
                f"{self.source} is an export from {self.tool.NAME}, but holds {_ABSENT[side]}."
            )
        own = list(map(self._own_id, rated))
        about = {
            "case": [found or item.key for found, item in zip(own, rated, strict=True)],
            "input": [self._field(item.case, "input") for item in rated],
            "output": [self._field(item.case, "actual_output") for item in rated],
        }
        at = np.repeat(np.arange(len(rated)), [len(getattr(item, side)) for item in rated])
        columns = {name: text_column(cells).take(at) for name, cells in about.items()}
        columns |= zip(Rating._fields, map(text_column, zip(*ratings, strict=True)), strict=True)
        sheet = Sheet.of(self.source, np.array([item.row for item in rated])[at], **columns)
        named = names_for(self.columns, "label") if side == "labels" else []
        read = (f"an export from {self.tool.NAME}", *(f"labels {name!r}" for name in named))
        return replace(sheet, ids="own" if all(own) else "borrowed", read=read)

    def _own_id(self, item: Item) -> str:
        metadata = item.case.get("metadata")
        found = self._field(item.case, "id")
        return found or (self._field(metadata, "id") if isinstance(metadata, Mapping) else "")

    def _field(self, case: Mapping[str, Any], field: str) -> str:
        given = self.columns.get(field, [])
        usual = [*map(names.key, [given] if isinstance(given, str) else given)]
        header = names.find(" ".join([*usual, names.CASE_FIELDS[field]]), list(case))
        return cell_text(case[header]) if header else ""


def read_export(source: Source, columns: ColumnNames) -> Export | None:
    """The source as another tool's export, or None if it is none of theirs."""
    tool = next((tool for tool in _IMPORTERS if tool.recognises(source.first)), None)
    if tool is None:
        return None
    try:
        return Export(tool, source.name, list(tool.items(source.records)), columns)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source.name} looks like an export from {tool.NAME}, but a part is missing or has "
            f"another shape ({type(error).__name__}: {error}). Export it again."
        ) from None
