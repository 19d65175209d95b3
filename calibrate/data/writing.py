"""Writing cases so that they load unchanged."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.core.errors import InputError
from calibrate.data.cells import VERBATIM, guard, passage_text
from calibrate.data.files import write_text

if TYPE_CHECKING:
    from calibrate.core.case import Case

_json = json.JSONEncoder(ensure_ascii=False).encode


def as_record(case: "Case") -> dict[str, Any]:
    """The fields that are set, as JSON-like values."""
    record: dict[str, Any] = case.__pydantic_serializer__.to_python(
        case, mode="json", exclude_defaults=True, fallback=_plain
    )
    return record


def json_lines(cases: Iterable["Case"]) -> str:
    return "".join(f"{_json(as_record(case))}\n" for case in cases)


def write_cases(path: Path, cases: Sequence["Case"]) -> None:
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        write_text(path, json_lines(cases))
    elif suffix == ".json":
        write_text(path, json.dumps(list(map(as_record, cases)), ensure_ascii=False, indent=2))
    elif suffix in (".csv", ".tsv"):
        rows = list(map(_cells, cases))
        header = list(dict.fromkeys(name for row in rows for name in row)) or ["id"]
        write_rows(path, header, ([row.get(name, "") for name in header] for row in rows))
    else:
        raise InputError(f"{path}: cases are saved as .jsonl, .json, .csv or .tsv.")


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    dialect = "excel-tab" if path.suffix.lower() == ".tsv" else "excel"
    write_text(path, csv_text(chain([header], rows), dialect))


def csv_text(rows: Iterable[Sequence[str]], dialect: str = "excel") -> str:
    """A sheet that a spreadsheet opens as UTF-8, and in which no cell runs as a formula."""
    text = io.StringIO()
    csv.writer(text, dialect).writerows(map(guard, row) for row in rows)
    return f"\ufeff{text.getvalue()}"  # without the mark, Excel misreads non-Latin text


def _cells(case: "Case") -> dict[str, str]:
    record = as_record(case)
    texts = {name: value for name, value in record.items() if isinstance(value, str)}
    # A cell cannot show that it is empty on purpose, or that the space round it is meant.
    if exact := {n: text for n, text in texts.items() if not text or passage_text(text) != text}:
        record[VERBATIM] = exact
    return {n: passage_text(value) if n in texts else _json(value) for n, value in record.items()}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
