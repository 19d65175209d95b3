"""Changing a judge's settings in calibrate.toml, keeping its comments and layout."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from calibrate.core.scale import canonical
from calibrate.data.files import read_text, write_text
from calibrate.project.config import Project


@dataclass(frozen=True)
class FileEdit:
    """A file's text as it is, and as it would be."""

    path: Path
    old: str
    new: str

    def save(self) -> None:
        write_text(self.path, self.new)

    def __str__(self) -> str:
        return diff(self.path.as_posix(), self.old, self.new)


def edits(
    project: Project, judge: str, settings: Mapping[str, Any], criterion: str | None = None
) -> list[FileEdit]:
    """What it takes to give a judge these settings. One kept in a `KEY_file` is changed there."""
    old, found = read_text(project.path), []
    windows = "\r\n" in old
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    table: Any = document["judges"]
    for key, value in settings.items():
        if key in ("threshold", "cuts") and (own := _verdict(table[judge], criterion)) is not None:
            own[key] = list(value) if isinstance(value, tuple) else value
        elif f"{key}_file" in table[judge]:
            path = project.file(table[judge][f"{key}_file"])
            found.append(FileEdit(path, read_text(path), f"{value}\n"))
        elif isinstance(value, str):
            table[judge][key] = tomlkit.string(value, multiline="\n" in value)
        else:
            table[judge][key] = list(value) if isinstance(value, tuple) else value
    new = tomlkit.dumps(document)
    Project.parse(new, project.path)
    found.append(FileEdit(project.path, old, new.replace("\n", "\r\n") if windows else new))
    return [edit for edit in found if edit.old != edit.new]


def _verdict(judge: Any, criterion: str | None) -> Any:
    """The criterion's own table under `verdicts`, if the judge lists it."""
    verdicts = judge.get("verdicts", {})
    for name in (name for name in verdicts if canonical(name) == canonical(criterion)):
        if isinstance(path := verdicts[name], str):
            verdicts[name] = tomlkit.inline_table()
            verdicts[name]["path"] = path
        return verdicts[name]
    return None


def diff(name: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, lineterm="")
    return "\n".join(lines)
