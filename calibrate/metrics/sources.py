"""What a judge's own code depends on: the project's files that it imports or reads, by hash."""

import hashlib
import os
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrate.core import watching
from calibrate.core.code import import_path, inner_values, modules_of
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.core.imports import imported_by, texts_in_source
from calibrate.core.redaction import holds_secret

ABSENT = "absent"

_NOT_SOURCES = {
    *(".git", ".calibrate", "calibrate.lock", "__pycache__", "node_modules", ".DS_Store"),
    *(".cache", ".config", ".local", ".aws", ".ssh", ".netrc"),
}
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts")
_hashes: dict[tuple[str, watching.State], str] = {}


@dataclass
class Sources:
    """The files behind one judge. Those that it reads are known only once it has run.

    Until then, a lock or the store says which they were, and they are hashed as they are now.
    """

    root: Path
    specs: tuple[str, ...] = ()
    """The `module:name` of each object that calibrate.toml names."""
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
        return file_hash(path, watching.state(path)) if self._name(path) else ABSENT

    def unchanged(self, files: Mapping[str, str]) -> bool:
        return all(self.hash(name) == then for name, then in files.items())

    def refresh(self) -> None:
        """Take in any edits since the judge last ran in this process."""
        self.seen = {name: self.hash(name) for name in self.seen}
        if self.ran:
            self.take_kept()

    def take_kept(self, unseen: bool = False) -> None:
        """Add what the judge's modules read earlier and may still hold, as they then read it."""
        for module in self.modules:
            for path, then in list(watching.kept.get(module, {}).items()):
                if (name := self._name(path)) and name not in self._written:
                    self.seen[name] = file_hash(path, then)
            early = module not in watching.loaded and not self.expected and _is_imported(module)
            if unseen or early:  # it runs on a cluster, or was imported before calibrate was
                for file in named_files(texts_in_source(module), [Path(module).parent, self.root]):
                    self.read(str(file))
        self.ran = True

    def read(self, path: str) -> None:
        if (name := self._name(path)) and name not in self.seen and name not in self._written:
            self.seen[name] = file_hash(path, watching.state(path))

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
            real = Path(path) if Path(path).is_relative_to(self._top) else Path(path).resolve()
            inside = real.is_relative_to(self._top) and real not in (self._top, self.root)
            ours = inside and _NOT_SOURCES.isdisjoint(real.relative_to(self._top).parts)
            keys = real.name.startswith(".env") or real.suffix in (".pem", ".key")
            counts = ours and not keys and not watching.is_installed(path)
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
                if file.suffix in _CODE:  # whose line ends a checkout may change, to no effect
                    whole = hashlib.sha256(stream.read().replace(b"\r\n", b"\n"))
                else:
                    whole = hashlib.file_digest(stream, "sha256")
        except OSError:
            return ABSENT
        _hashes[path, then] = whole.hexdigest()[:16]
    return _hashes[path, then]


def named_files(words: Iterable[str], folders: list[Path]) -> list[Path]:
    """The files that some words name, in these folders or in a folder that another word names."""
    names = [w for w in words if w.isprintable() and w.strip("./") and len(w.encode()) < 200]
    inner = [folder / name for folder in folders for name in names if (folder / name).is_dir()]
    paths = (folder / name for folder in (*folders, *inner[:20]) for name in names)
    return [Path(os.path.normpath(path)) for path in paths if path.is_file()]


def _is_imported(file: str) -> bool:
    modules = list(sys.modules.values())
    return any(getattr(module, "__dict__", {}).get("__file__") == file for module in modules)
