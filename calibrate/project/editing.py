"""Writes a project's files: the starter, and edits to calibrate.toml that keep its layout."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from calibrate.data.cases import FOLDER
from calibrate.data.files import read_text, write_bytes, write_text
from calibrate.project.config import Project

_STARTER = Path(__file__).parent / "starter"


def init(folder: Path) -> dict[Path, bool]:
    """Copy the starter files into `folder`. For each, whether it was made: none is overwritten."""
    made, own_dataset = {}, any((folder / FOLDER).rglob("*.jsonl"))
    for source in sorted(path for path in _STARTER.rglob("*") if path.is_file()):
        name = source.relative_to(_STARTER)
        # Example cases must not slip into a dataset that is already someone's own.
        if "__pycache__" in name.parts or (
            own_dataset and name.parts[0] == FOLDER and source.suffix == ".jsonl"
        ):
            continue
        made[folder / name] = not os.path.lexists(folder / name)
        if made[folder / name]:
            write_bytes(folder / name, source.read_bytes())
    return made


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


def edits(project: Project, judge: str, settings: Mapping[str, Any]) -> list[FileEdit]:
    """What it takes to give a judge these settings. One kept in a `KEY_file` is changed there."""
    old, found = read_text(project.path), []
    windows = "\r\n" in old
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    table: Any = document["judges"]
    for key, value in settings.items():
        if f"{key}_file" in table[judge]:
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


def diff(name: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, lineterm="")
    return "\n".join(lines)
