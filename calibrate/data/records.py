"""JSON, JSON Lines, frames and lists of dicts, as numbered records."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.data.files import read_text

JSON_FILES = (".json", ".jsonl", ".ndjson")

Record = tuple[int, Mapping[str, Any]]
"""A row's or line's number, and its fields."""

_SPACE = re.compile(r"\s*")


def as_path(source: object) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def frame_columns(source: Any) -> dict[str, list[Any]] | None:
    """The columns of a pandas or polars frame, or None for anything else."""
    if not hasattr(source, "columns"):
        return None
    if getattr(getattr(source, "index", None), "name", None) not in (None, *source.columns):
        source = source.reset_index()
    return {str(name): source[name].to_list() for name in source.columns}


def json_records(path: Path, encoding: str | None = None) -> Iterator[Record]:
    """The objects of a JSON list, numbered from 1, or of JSON Lines, numbered by line."""
    documents = list(_documents(path, read_text(path, encoding)))
    if len(documents) == 1 and (items := _listed(documents[0][1])) is not None:
        return numbered(items, str(path))
    return _checked(documents, str(path))


def numbered(items: Iterable[Any], source: str) -> Iterator[Record]:
    return _checked(enumerate(items, 1), source)


def _checked(items: Iterable[tuple[int, Any]], source: str) -> Iterator[Record]:
    for row, item in items:
        if not isinstance(item, Mapping):
            raise InputError(f"{source}, row {row}: expected an object, got {item!r:.60}.")
        yield row, item


def _listed(document: Any) -> list[Any] | None:
    """The records of a document that is a list, or an object that only wraps one."""
    if isinstance(document, dict) and len(document) == 1 and "turns" not in document:
        (document,) = document.values()
    return document if isinstance(document, list) else None


def _documents(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    def no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            twice = next(key for key in keys if keys.count(key) > 1)
            raise InputError(f"{path}, from line {line}: an object has {twice!r} twice. Keep one.")
        return fields

    decode = json.JSONDecoder(object_pairs_hook=no_repeats).raw_decode
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            document, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}."
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: JSON is nested too deeply.") from None
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{path}, line {line}: not valid JSON: {error}.") from None
        yield line, document
