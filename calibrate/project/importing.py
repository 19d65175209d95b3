"""Importing the project's own code: from its own folder, as it is now, and even with no key."""

import os
import re
import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.core.imports import forget, forget_edited, imported_by
from calibrate.core.redaction import is_secret_name, redact
from calibrate.core.watching import State, state

_PLACEHOLDER = "calibrate-has-no-key"
_VARIABLE = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+")

_projects: set[str] = set()
"""The folders that code has been imported from in this process."""
_imported_without: dict[tuple[str, State], set[str]] = {}
"""By file and its state, the keys for which a placeholder stood when it was imported."""


def import_object(spec: str, root: Path) -> Any:
    """The object `module:name` as it is now on disk. The module may lie beside calibrate.toml."""
    module, _, attribute = spec.partition(":")
    invalidate_caches()
    _enter(root.resolve())
    # Python would go on using the bytecode after an edit of the same size in the same second.
    writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        forget_edited(module)
        return reduce(getattr, attribute.split("."), import_module(module))
    except (Exception, SystemExit) as error:
        said = redact(f"{type(error).__name__}: {error}")
        raise InputError(f"cannot import {spec!r}: {said}") from None
    finally:
        sys.dont_write_bytecode = writing


def import_judge(spec: str, root: Path) -> tuple[Any, set[str]]:
    """The object, and the keys that it lacks. One that lacks any can be recognised, but not run.

    Judges often build a client on import, which fails in a job with no key. Such an error names
    the variable, and a placeholder then stands in it for as long as the import takes.
    """
    module, placed = spec.partition(":")[0], dict[str, str | None]()
    if any(os.environ.get(name) for name in _lacked_by(module)):
        for file in (files := imported_by([module])):
            _imported_without.pop((file, state(file)), None)
        forget(files)
    try:
        while True:
            try:
                found = import_object(spec, root)
                break
            except InputError as error:
                if (name := _unset_key(str(error))) is None:
                    raise
                placed[name], os.environ[name] = os.environ.get(name), _PLACEHOLDER
    finally:
        for name, empty in placed.items():
            if empty is None:
                del os.environ[name]
            else:
                os.environ[name] = empty
        for file in imported_by([module]) if placed else ():
            _imported_without.setdefault((file, state(file)), set()).update(placed)
    return found, _lacked_by(module)


def _lacked_by(module: str) -> set[str]:
    files = imported_by([module]) if _imported_without else {}
    return {name for file in files for name in _imported_without.get((file, state(file)), ())}


def _unset_key(error: str) -> str | None:
    """The first key's variable that an error names. A class of settings gives it in lower case."""
    words = sorted(_VARIABLE.findall(error.partition(": ")[2]), key=lambda word: not word.isupper())
    names = (word.upper() for word in words)
    return next((name for name in names if is_secret_name(name) and not os.environ.get(name)), None)


def _enter(root: Path) -> None:
    """Put a project ahead of any other in this process, whose modules may have the same names."""
    _projects.add(folder := str(root))
    places = [str(Path(entry).resolve()) for entry in sys.path]
    first = next((at for at, place in enumerate(places) if place in _projects), len(places))
    if places[first : first + 1] != [folder]:
        sys.path.insert(first, folder)
    others, loaded = _projects - {folder}, {name: name.partition(".")[0] for name in [*sys.modules]}
    tops = set(loaded.values()) - {"calibrate", "__main__"} if others else set()
    shadowing = {
        top for top in tops if _home(top) in others and PathFinder.find_spec(top, [folder])
    }
    for name, top in loaded.items():
        if top in shadowing:
            del sys.modules[name]


def _home(package: str) -> str | None:
    """The folder that a top-level module or package was found in."""
    known = getattr(sys.modules.get(package), "__dict__", {})
    place = next(iter(known.get("__path__") or ()), None) or known.get("__file__")
    return str(Path(place).parent) if isinstance(place, str) else None
