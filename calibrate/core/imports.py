"""The files that a module of the user's imports, found from its source without running it."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from calibrate.core import watching


def imported_by(modules: Iterable[str]) -> dict[str, str]:
    """The files of these modules and of all that they import, less libraries, with their names."""
    found: dict[str, str] = {}
    waiting = list(modules)
    tried = set(waiting)
    while waiting:
        for name, file in _files(waiting.pop()):
            if file not in found:
                found[file] = name
                new = set(_imports(name, file, watching.state(file))) - tried
                tried |= new
                waiting += new
    return found


def forget_edited(module: str) -> None:
    """Drop a module's files from `sys.modules` if one has been edited since it was imported."""
    files = imported_by([module]) if module in sys.modules else {}
    then = {file: watching.loaded[file] for file in files if file in watching.loaded}
    then |= {path: was for file in files for path, was in watching.kept.get(file, {}).items()}
    if any(watching.state(path) != was for path, was in then.items() if not Path(path).is_dir()):
        forget(files)


def forget(files: dict[str, str]) -> None:
    """Have these modules, as `imported_by` gives them, run anew when they are next imported."""
    for file, name in files.items():
        if name != "__main__":
            sys.modules.pop(name, None)
            watching.kept.pop(file, None)
            watching.loaded.pop(file, None)


def texts_in_source(file: str) -> set[str]:
    """The short strings in a module, any of which may be a file's name."""
    constants = (node.value for node in _nodes(file) if isinstance(node, ast.Constant))
    return {text for text in constants if isinstance(text, str) and 0 < len(text) < 200}


def _files(name: str) -> Iterator[tuple[str, str]]:
    """A module's file, after those of the packages that hold it."""
    parts, folders = name.split("."), None
    if parts[0] in sys.stdlib_module_names or parts[0] == "calibrate":
        return
    for depth in range(1, len(parts) + 1):
        part = ".".join(parts[:depth])
        if (module := sys.modules.get(part)) is not None:
            own = getattr(module, "__dict__", {})
            file, folders = own.get("__file__"), own.get("__path__")
        elif (depth == 1 or folders) and (spec := PathFinder.find_spec(parts[depth - 1], folders)):
            file, folders = spec.origin, spec.submodule_search_locations
        else:
            return
        if isinstance(file, str):
            if watching.is_installed(file := str(Path(file).absolute())):
                return
            yield part, file
        folders = folders and list(folders)


@lru_cache(maxsize=4096)
def _imports(module: str, file: str, _state: watching.State) -> list[str]:
    package = module if Path(file).stem == "__init__" else module.rpartition(".")[0]
    names = []
    for node in _nodes(file):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{source}.{alias.name}" for alias in node.names]
    return names


def _nodes(file: str) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(Path(file).read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return ()
