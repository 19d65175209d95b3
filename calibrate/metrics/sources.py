"""What a judge's own code depends on: the project's files that it imports or reads, by hash."""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from calibrate.core import watching
from calibrate.core.code import import_path, modules_of
from calibrate.core.errors import InputError
from calibrate.core.held import inner_values
from calibrate.core.identity import digest
from calibrate.core.imports import imported_by
from calibrate.core.redaction import holds_secret
from calibrate.metrics.naming import WATCHABLE, named_by_module

ABSENT = "absent"

_NOT_SOURCES = {
    *(".git", ".calibrate", "calibrate.lock", "__pycache__", "node_modules", ".DS_Store"),
    *(".cache", ".aws", ".ssh", ".netrc"),
}
_LARGEST_TEXT = 2**24
_HOME_SETTINGS = {".config", ".local"}
_KEY_FILE = re.compile(r"secret|credential|token|api.?key|service.?account", re.IGNORECASE)
_PROCESSES = re.compile(rb"subprocess|multiprocessing|ProcessPool|joblib|os\.system|os\.popen")
_hashes: dict[tuple[str, watching.State], str] = {}


@dataclass
class Sources:
    """The files behind one judge. Those that it reads are known only once it has run.

    Until then, a lock or the store says which they were, and they are hashed as they are now.
    """

    root: Path
    specs: tuple[str, ...] = ()
    """The `module:name` of each object that calibrate.toml names."""
    listed: bool = False
    """Whether the judge has a table of its own in calibrate.toml."""
    lacking: set[str] = field(default_factory=set)
    """The keys that its code was imported without, so that it must not be called."""
    modules: set[str] = field(default_factory=set)
    seen: dict[str, str] = field(default_factory=dict)
    """What the code was seen to read, with its hash at that time."""
    expected: Collection[str] = ()
    outdated: bool = False
    """Whether `expected` is an earlier judge's list, which gives way once this one has run."""
    ran: bool = False
    _written: set[str] = field(default_factory=set)
    _guessed: dict[str, watching.State] = field(default_factory=dict)
    _listed: set[str] = field(default_factory=set)
    _paths: dict[str, str | None] = field(default_factory=dict)

    def fixed(self, code: Collection[Any], depends_on: Collection[str]) -> dict[str, Any]:
        """What is known before the judge runs."""
        files, found = {}, dict[str, Any]()
        if code:
            names = [spec.partition(":")[0] for spec in self.specs]
            imported = imported_by([*names, *(name for one in code for name in modules_of(one))])
            self.modules = set(imported)
            for file, module in imported.items():
                then = watching.loaded.get(file) or watching.state(file)
                files[self._name(file) or f"{module}.py"] = file_hash(file, then)
            found["imports"] = sorted(self.specs or set(filter(None, map(import_path, code))))
            if values := [v for one in code for v in inner_values(one) if not self.specs]:
                found["values"] = digest(values)
        for entry in depends_on:
            if entry.startswith("env:"):
                value = os.environ.get(name := entry.removeprefix("env:"))
                secret = value and holds_secret(name, value)
                found[entry] = digest(value, 8) if value and not secret else None
            else:
                files |= self._matching(entry)
        return found | {"files": files}

    def watched(self) -> dict[str, str]:
        """Every file that the judge is known to read."""
        listed = () if self.outdated and self.ran else self.expected
        return {name: self.hash(name) for name in listed if name not in self._written} | self.seen

    def hash(self, name: str) -> str:
        path = os.path.normpath(self.root / name)
        if (pattern := Path(path)).stem == "*":
            return digest(sorted(one.name for one in pattern.parent.glob(pattern.name)))
        return file_hash(path, watching.state(path)) if self._name(path) else ABSENT

    def unchanged(self, files: Mapping[str, str]) -> bool:
        return all(self.hash(name) == then for name, then in files.items())

    def refresh(self) -> None:
        """Take in any edits since the judge last ran in this process."""
        self.seen = {name: self.hash(name) for name in self.seen}
        self._guessed = {path: watching.state(path) for path in self._guessed}
        if self.ran:
            self.take_kept()

    def take_kept(self, unseen: bool = False) -> None:
        """Add what the judge's modules read earlier and may still hold, as they then read it."""
        for module in self.modules:
            for path, then in list(watching.kept.get(module, {}).items()):
                if (name := self._name(path)) and name not in self._written:
                    self.seen[name] = file_hash(path, then)
            early = module not in watching.loaded and not self.expected and _is_imported(module)
            starts = _starts_processes(module, watching.state(module))
            # It runs on a cluster or in another process, or was imported before calibrate was.
            for file in named_by_module(module, self.root) if unseen or early or starts else ():
                if starts and self._name(str(file)) not in self.seen:
                    self._guessed[str(file)] = watching.state(str(file))
                self.read(str(file))
        self.ran = True

    def drop_outputs(self) -> None:
        """A file that the code only names, and that changes, is another process's output."""
        for path in [path for path, then in self._guessed.items() if watching.state(path) != then]:
            del self._guessed[path]
            self.wrote(path)

    def read(self, path: str) -> None:
        if (name := self._name(path)) and name not in self.seen and name not in self._written:
            self.seen[name] = file_hash(path, watching.state(path))
            self._note_choice(Path(path))
        elif Path(path) in (self.root, self._top) and path not in self._listed:
            self._listed.add(path)
            for known in list(self.seen):
                self._note_choice(Path(os.path.normpath(self.root / known)))

    def _note_choice(self, file: Path) -> None:
        """All sorts come and go in a project's own folder. Files like one it picked there count."""
        if str(file.parent) in self._listed and file.suffix not in ("", *WATCHABLE):
            name = Path(os.path.relpath(file.with_stem("*"), self.root)).as_posix()
            self.seen.setdefault(name, self.hash(name))

    def wrote(self, path: str) -> None:
        """A log or a cache is the judge's output, and no part of it."""
        if name := self._name(path):
            self._written.add(name)
            self.seen.pop(name, None)

    def _matching(self, pattern: str) -> dict[str, str]:
        try:
            matches = list(self.root.glob(pattern.replace("\\", "/")))
        except (ValueError, NotImplementedError, IndexError):
            raise InputError(f"depends_on: write {pattern!r} relative to the project.") from None
        paths = (path for one in matches for path in (one.rglob("*") if one.is_dir() else [one]))
        files = {Path(os.path.relpath(path, self.root)): path for path in paths if path.is_file()}
        hashes = {
            name.as_posix(): file_hash(str(path), watching.state(str(path)))
            for name, path in files.items()
            if name.as_posix() == pattern or _NOT_SOURCES.isdisjoint(name.parts)
        }
        if not hashes:
            raise InputError(f"depends_on: no file matches {pattern!r} in {self.root}.")
        return hashes

    def _name(self, path: str) -> str | None:
        """A file's name in the lock, or None if it is not one of the project's sources."""
        if path not in self._paths:
            # A workspace's own packages are links in node_modules.
            plain = Path(path).is_relative_to(self._top) and "node_modules" not in path
            real = Path(path) if plain else Path(path).resolve()
            inside = real.is_relative_to(self._top) and real not in (self._top, self.root)
            apart = _NOT_SOURCES | _HOME_SETTINGS if self._top == Path.home() else _NOT_SOURCES
            ours = inside and apart.isdisjoint(real.relative_to(self._top).parts)
            counts = ours and not watching.is_installed(path) and not _holds_keys(real)
            self._paths[path] = (
                Path(os.path.relpath(real, self.root)).as_posix() if counts else None
            )
        return self._paths[path]

    @cached_property
    def _top(self) -> Path:
        """The repository that holds the project, or else the project."""
        folders = (self.root, *self.root.parents)
        return next((folder for folder in folders if (folder / ".git").exists()), self.root)


def file_hash(path: str, then: watching.State) -> str:
    """The hash of a file, or of a folder's listing, as it was in the state `then`."""
    if then is None:
        return ABSENT
    if (path, then) not in _hashes:
        file = Path(path)
        try:
            if file.is_dir():
                return digest(sorted({one.name for one in file.iterdir()} - _NOT_SOURCES))
            if watching.state(path) != then:  # what was read is gone, and must match nothing
                return digest([path, then])
            if not file.is_file():
                return ABSENT
            with file.open("rb") as stream:
                if then[2] > _LARGEST_TEXT:
                    whole = hashlib.file_digest(stream, "sha256")
                else:  # git may change a text's line ends on checkout, and knows one by this test
                    content = stream.read()
                    text = b"\0" not in content
                    whole = hashlib.sha256(content.replace(b"\r\n", b"\n") if text else content)
        except OSError:
            return ABSENT
        _hashes[path, then] = whole.hexdigest()[:16]
    return _hashes[path, then]


def _holds_keys(path: Path) -> bool:
    """A file named for secrets may be a prompt about leaks, but then git does not ignore it."""
    if path.name.startswith(".env") or path.suffix in (".pem", ".key"):
        return True
    if not _KEY_FILE.search(path.name):
        return False
    try:
        asked = ["git", "check-ignore", "--quiet", "--", path.name]
        return subprocess.run(asked, cwd=path.parent, capture_output=True).returncode == 0
    except OSError:
        return False


@lru_cache(maxsize=1024)
def _starts_processes(module: str, _state: watching.State) -> bool:
    try:
        return _PROCESSES.search(Path(module).read_bytes()) is not None
    except OSError:
        return False


def _is_imported(file: str) -> bool:
    modules = list(sys.modules.values())
    return any(getattr(module, "__dict__", {}).get("__file__") == file for module in modules)
