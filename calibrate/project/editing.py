"""Changing a judge's settings in calibrate.toml, keeping its comments and layout."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from calibrate.core.scale import canonical
from calibrate.data.files import read_text, write_text
from calibrate.metrics.prompts import beside
from calibrate.project.config import Project
from calibrate.project.editing_messages import with_message
from calibrate.project.messages import read_messages, with_content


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
    old, found = read_text(project.path), list[FileEdit]()
    windows = "\r\n" in old
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    table: Any = document["judges"]
    for key, value in settings.items():
        if key in ("threshold", "cuts") and (own := _verdict(table[judge], criterion)) is not None:
            own[key] = list(value) if isinstance(value, tuple) else value
        elif key == "messages":
            found += _message_edits(project, table[judge], value)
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


def _message_edits(project: Project, table: Any, messages: Any) -> Iterator[FileEdit]:
    """Each message that differs is changed where its text is: a file, or `table` itself."""
    path = project.file(table["messages_file"]) if "messages_file" in table else None
    given = read_messages(path) if path else table["messages"].unwrap()
    folders = [path.parent, project.root] if path else [project.root]
    for at, (old, new) in enumerate(zip(with_content(given, folders), messages, strict=True)):
        if (text := new["content"]) == old["content"]:
            continue
        if "content_file" in given[at]:
            own = beside(given[at]["content_file"], folders)
            yield FileEdit(own, read_text(own), text)
        elif path:
            yield FileEdit(path, read_text(path), with_message(path, at, text))
        else:
            table["messages"][at]["content"] = tomlkit.string(text, multiline="\n" in text)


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
