"""Writes the table for a judge that a team already has, from its prompt file and its labels."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.data import names
from calibrate.data.cases import read_cases
from calibrate.data.labels import infer_scale
from calibrate.data.loading import by_criterion, label_sheet
from calibrate.data.sheet import Sheet
from calibrate.metrics.finding import Said
from calibrate.metrics.messages import Messages
from calibrate.metrics.prompts import included
from calibrate.metrics.replies import VERDICT_KEYS
from calibrate.project.messages import read_messages, with_content

_JINJA = re.compile(r"\{\{-?\s*[A-Za-z_][\w.]*\s*(\||\[|-?\}\})|\{%")


def judge_table(
    folder: Path, prompt: Path, labels: Path, cases: Path | None, model: str
) -> tuple[str, list[str]]:
    """The text of calibrate.toml, and what the user must still fill in."""
    folders = [prompt.parent, folder]
    given = with_content(read_messages(prompt), folders)
    texts = Messages(given, "jinja", {}).templates
    syntax = "jinja" if any(map(_JINJA.search, texts)) else "format"
    messages = Messages(given, syntax, included(texts, folders) if syntax == "jinja" else {})
    examples = read_cases(cases or labels, None, None).cases
    sources = {name: _source(name, examples) for name in sorted(messages.undefined())}
    if not sources:
        raise InputError(f"{prompt} has no variable, such as {{{{ answer }}}}, for a case to fill.")
    paths = _paths_asked_for(messages)
    criteria = _criteria(labels, paths)
    verdicts = {name: _verdict(name, part, paths, len(criteria)) for name, part in criteria.items()}
    unsure = [
        *(f"say which field fills {n!r} in `variables`" for n, s in sources.items() if s is None),
        *(
            f"say where the verdict on {n!r} is in `verdicts`"
            for n in verdicts
            if not verdicts[n][1]
        ),
    ]
    table = {
        "metric": "prompt",
        "model": model,
        "messages_file": _relative(prompt, folder),
        "syntax": None if syntax == "jinja" else syntax,
        "variables": {n: s or f"metadata.{n}" for n, s in sources.items() if s != n} or None,
        "verdicts": {name: entry for name, (entry, _) in verdicts.items()},
        "cases": _relative(cases or labels, folder),
        "labels": cases and _relative(labels, folder),
        "holdout": 0.5,
    }
    lines = (f"{key} = {_toml(value)}\n" for key, value in table.items() if value is not None)
    return f"[judges.{_key(prompt.stem)}]\n{''.join(lines)}", unsure


def _source(variable: str, cases: Sequence[Case]) -> str | None:
    """The field that a column of the variable's name was read into."""
    first = cases[:100]
    for key in (key for case in first for key in case.metadata):
        if names.key(key) == names.key(variable):
            return f"metadata.{key}"
    for field, usual in names.CASE_FIELDS.items():
        named = names.key(variable) in map(names.key, usual.split())
        if named and field in CONTENT and any(getattr(case, field) is not None for case in first):
            return field
    return "metadata" if variable == "metadata" else None


def _paths_asked_for(messages: Messages) -> dict[str, str]:
    """By its name, the path of each key in the example replies, or else in the instructions."""
    quoted = (re.findall(r'"(\w+)"\s*:', text) for text in messages.templates)
    found = {names.key(key): key for keys in quoted for key in keys}
    for text in messages.templates:
        written = (
            text.replace("{{", "{").replace("}}", "}") if messages.syntax == "format" else text
        )
        with suppress(NoVerdictError):
            for value in Said(written, ()).at("@"):
                found |= dict(_leaves(value, ""))
    return found


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    for key, item in value.items() if isinstance(value, Mapping) else ():
        own = path + (key if key.isascii() and key.isidentifier() else json.dumps(key))
        inner = dict(_leaves(item, f"{own}."))
        yield from inner.items()
        yield names.key(key), next((inner[one] for one in VERDICT_KEYS if one in inner), own)


def _criteria(labels: Path, paths: Mapping[str, str]) -> dict[str, Sheet]:
    """A column that has the name of a key of the reply is a criterion."""
    columns = {}
    for key in paths.keys() - names.TEXT_WORDS - names.VALUE_WORDS - {"analysis"}:
        with suppress(InputError):
            sheet = label_sheet(labels, {"label": key}, None)
            columns[str(sheet.header.values[0])] = sheet
    return dict(sorted(columns.items())) or {
        name or "verdict": part
        for name, part in by_criterion(label_sheet(labels, {}, None), None).items()
    }


def _verdict(name: str, labels: Sheet, paths: Mapping[str, str], criteria: int) -> tuple[Any, bool]:
    """A criterion's entry in `verdicts`, and whether the prompt bears it out."""
    likely = [path for key, path in paths.items() if key not in {*names.TEXT_WORDS, "analysis"}]
    path = paths.get(names.key(name)) or (likely[0] if criteria == len(likely) == 1 else None)
    scale = str(infer_scale(labels))
    entry = {"path": path or name, "scale": scale}
    return entry["path"] if scale == "binary" else entry, path is not None


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
