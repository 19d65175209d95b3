"""The files that some code names, for where it cannot be watched reading them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from calibrate.core.imports import texts_in_source

WATCHABLE = (".py", ".js", ".mjs", ".cjs", ".ts")
"""Scripts that list their own files, unless something keeps them from it."""
SCRIPTS = ("", ".sh", ".bash", ".rb", ".pl", ".pm", ".php", ".lua", ".r", ".jl", ".go", ".java")

_WORD = re.compile(r"[\w./*-]+")
_LONGEST_SCRIPT = 2**18
_MOST_FOLDERS = 20


def named_by_command(command: Sequence[str], folder: Path, scripts: Sequence[str]) -> set[Path]:
    """The files that a command names, and in turn those that its `scripts`, by suffix, do."""
    return _followed(_named([*command, *_words(" ".join(command))], [folder]), folder, scripts)


def named_by_module(module: str, root: Path) -> set[Path]:
    """The files that a Python module's strings name, and those that any script among them does."""
    named = _named(texts_in_source(module), [Path(module).parent, root])
    return _followed(named, root, (*SCRIPTS, *WATCHABLE))


def folders_named(words: Iterable[str], folders: Sequence[Path]) -> list[Path]:
    paths = (folder / name for folder in folders for name in _names(words))
    return [path for path in paths if path.is_dir()][:_MOST_FOLDERS]


def _followed(waiting: list[Path], folder: Path, scripts: Sequence[str]) -> set[Path]:
    found = set[Path]()
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        script = path.suffix.lower() in scripts and path.is_relative_to(folder) and path.is_file()
        if script and path.stat().st_size < _LONGEST_SCRIPT:
            words = _words(path.read_text("utf-8", errors="replace"))
            names = {word + end for word in words for end in ("", path.suffix)}
            waiting += _named(names, [path.parent, folder])
    return found


def _words(text: str) -> Iterator[str]:
    """Each word, and each end of a path in it, whose start may have been a variable."""
    for word in _WORD.findall(text):
        yield word
        yield from (word[slash.end() :] for slash in re.finditer("/", word))


def _named(words: Iterable[str], folders: Sequence[Path]) -> list[Path]:
    """The files that some words name, in these folders or in a folder that another word names."""
    names, found = _names(words), list[Path]()
    for folder in (*folders, *folders_named(names, folders)):
        for name in names:
            if re.fullmatch(r"[\w./-]+/[\w.-]*\*[\w.-]*", name) and not name.startswith("/"):
                matches = [path for path in folder.glob(name) if path.is_file()]
                found += [*matches, *(path.parent for path in matches[:1])]
            elif (folder / name).is_file():
                found.append(folder / name)
    return [Path(os.path.normpath(path)) for path in found]


def _names(words: Iterable[str]) -> list[str]:
    return sorted({w for w in words if w.isprintable() and w.strip("./") and len(w.encode()) < 200})
