"""Finds the project's files that a command judge uses, though it is another process."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from calibrate.core import watching
from calibrate.metrics.sources import named_files

_WATCHERS = Path(__file__).parent / "watchers"
_SCRIPTS = ("", ".sh", ".bash", ".rb", ".pl", ".pm", ".php", ".lua", ".r", ".jl", ".go", ".java")
_WORD = re.compile(r"[\w./-]+")
_LONGEST_SCRIPT = 2**18


class CommandFiles:
    """Node and Python list their own files. A script in another language is searched for names."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._scratch = TemporaryDirectory(prefix="calibrate-")
        listing = Path(self._scratch.name, "files.jsonl")
        self._listing = listing.open("a+b", buffering=0)
        node = f"--require {json.dumps(str(_WATCHERS / 'node.cjs'), ensure_ascii=False)}"
        paths = filter(None, [str(_WATCHERS), os.environ.get("PYTHONPATH")])
        self.env = {
            **os.environ,
            "CALIBRATE_FILE_LIST": str(listing),
            "NODE_OPTIONS": f"{os.environ.get('NODE_OPTIONS', '')} {node}".strip(),
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self._named = {str(path): watching.state(str(path)) for path in named_by(command, folder)}
        self._unread = b""

    def report(self) -> None:
        """Tell the judge's watcher what the process has used since the last report."""
        if (watcher := watching.current()) is None:
            return
        for path, before in self._named.items():
            (watcher.read if watching.state(path) == before else watcher.wrote)(path)
        *lines, self._unread = (self._unread + self._listing.readall()).split(b"\n")
        for kind, path in map(json.loads, lines):
            (watcher.read if kind == "read" else watcher.wrote)(os.path.normpath(path))

    def close(self) -> None:
        self._listing.close()
        self._scratch.cleanup()


def named_by(command: Sequence[str], folder: Path, more_scripts: Sequence[str] = ()) -> set[Path]:
    """The files that the command names, and in turn those that its scripts do."""
    words = [*command, *(word for part in command for word in _WORD.findall(part))]
    waiting, found = named_files(words, [folder]), set[Path]()
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        script = path.suffix.lower() in (*_SCRIPTS, *more_scripts)
        if script and path.stat().st_size < _LONGEST_SCRIPT and path.is_relative_to(folder):
            words = _WORD.findall(path.read_text("utf-8", errors="replace"))
            names = {word.lstrip("/") + end for word in words for end in ("", path.suffix)}
            waiting += named_files(names, [path.parent, folder])
    return found
