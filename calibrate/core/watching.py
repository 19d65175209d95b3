"""Sees which files the user's Python code reads, through the interpreter's audit events."""

import dis
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Protocol

State = tuple[int, int, int] | None
"""What changes when a file is saved. None for one that is not there."""

_OURS = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = {*site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent)}
_INSTALLED = (_OURS, "<", *(f"{folder}{os.sep}" for folder in _LIBRARIES))
_EVENTS = frozenset({"open", "exec", "os.listdir", "os.scandir", "os.rename", "subprocess.Popen"})
_CACHES = (f"{os.sep}jinja2{os.sep}", "functools.py", "cachetools")
_KEEPING = frozenset({"STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR", "STORE_DEREF"})
_MOST_KEPT = 10_000


class Watcher(Protocol):
    modules: set[str]
    """The files of the code that it watches."""

    def read(self, path: str) -> None: ...
    def wrote(self, path: str) -> None: ...


loaded: dict[str, State] = {}
"""Each module's file as it was when it was run, which is the code that is in force."""
kept: dict[str, dict[str, State]] = {}
"""By module, the files that it read on import or into a cache, and so need not read again."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_active: list[Watcher] = []


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Report what is read in this block, and in the tasks and threads that it starts."""
    token = _watcher.set(watcher)
    _active.append(watcher)
    try:
        yield
    finally:
        _active.remove(watcher)
        _watcher.reset(token)


def current() -> Watcher | None:
    return _watcher.get()


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, to a library or to calibrate."""
    return path.startswith(_INSTALLED) or "site-packages" in path


def state(path: str) -> State:
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        with suppress(Exception):  # or else the user's own `open` would raise it
            _saw(event, arguments, sys._getframe(1))


def _saw(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    target, writes = arguments[0], False
    if event == "subprocess.Popen":
        for word in arguments[1]:
            if Path(os.fsdecode(word)).is_file():
                _report(os.fsdecode(word), False, frame)
        return
    if event == "exec":
        if is_installed(target := target.co_filename):
            return
        loaded[_absolute(target)] = state(target)
    elif "importlib._bootstrap" in frame.f_code.co_filename or isinstance(target, int):
        return
    elif event == "os.rename":
        target, writes = arguments[1], True
    elif event == "open":
        writes = bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND))
    _report(os.fsdecode(target or "."), writes, frame)


def _report(name: str, writes: bool, frame: FrameType) -> None:
    if is_installed(path := _absolute(name)):
        return
    own, modules, callers = _watcher.get(), [], list(_callers(frame))
    # What one function of the stack keeps, every caller may later get with no read.
    caching = any(map(_may_keep, _until_import(callers)))
    for caller in _until_import(callers):
        if is_installed(file := caller.f_code.co_filename):
            continue
        modules.append(file := _absolute(file))
        if caching:
            files = kept.setdefault(file, {})
            if writes:
                files.pop(path, None)
            elif len(files) < _MOST_KEPT:
                files[path] = state(path)
    # A thread that the code starts for itself has no context, but its stack gives it away.
    watchers = [own] if own else [one for one in _active if not one.modules.isdisjoint(modules)]
    handed_off = callers and callers[-1].f_back is None  # as by `to_thread(path.read_text)`
    for watcher in watchers if modules or handed_off else ():
        (watcher.wrote if writes else watcher.read)(path)


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    """The stack as far as calibrate's own code, whose reading is no judge's."""
    while frame is not None and not frame.f_code.co_filename.startswith(_OURS):
        yield frame
        frame = frame.f_back


def _until_import(callers: list[FrameType]) -> Iterator[FrameType]:
    for caller in callers:
        yield caller
        if caller.f_code.co_name == "<module>" and not is_installed(caller.f_code.co_filename):
            return


def _may_keep(frame: FrameType) -> bool:
    code, names = frame.f_code, frame.f_globals
    if is_installed(code.co_filename):
        return any(name in code.co_filename for name in _CACHES)
    return (
        code.co_name == "<module>"
        or hasattr(names.get(code.co_name), "cache_info")
        or any(isinstance(names.get(name), dict) for name in code.co_names)
        or _keeps_a_value(code)
    )


@lru_cache(maxsize=1024)
def _keeps_a_value(code: CodeType) -> bool:
    return any(step.opname in _KEEPING for step in dis.get_instructions(code))


def _absolute(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100


sys.addaudithook(_audit)
