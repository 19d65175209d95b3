"""Finds the project's files that a command judge uses, though it is another process."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from calibrate.core import watching
from calibrate.metrics.naming import SCRIPTS, WATCHABLE, named_by_command

_WATCHERS = Path(__file__).parent / "watchers"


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
        named = named_by_command(command, folder, (*SCRIPTS, *WATCHABLE))
        self._named = {path: watching.state(str(path)) for path in named}
        # Node lists neither a link that it follows, nor the package.json that redirects an import.
        self._unlisted = named_by_command(command, folder, SCRIPTS)
        self._unlisted |= {path for path in named if path.is_symlink()}
        if (package := folder / "package.json").is_file() and b'"imports"' in package.read_bytes():
            self._named[package] = watching.state(str(package))
            self._unlisted.add(package)
        self._unread, self._lists = b"", False

    def report(self) -> None:
        """Tell the judge's watcher what the process has used since the last report."""
        if (watcher := watching.current()) is None:
            return
        *lines, self._unread = (self._unread + self._listing.readall()).split(b"\n")
        self._lists |= bool(lines)
        for path in self._unlisted if self._lists else self._named:
            same = watching.state(str(path)) == self._named[path]
            (watcher.read if same else watcher.wrote)(str(path))
        for kind, path in map(json.loads, lines):
            (watcher.read if kind == "read" else watcher.wrote)(os.path.normpath(path))

    def close(self) -> None:
        self._listing.close()
        self._scratch.cleanup()
