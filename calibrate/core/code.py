"""Calling and identifying the user's own Python code."""

import asyncio
import inspect
import re
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from calibrate.core.identity import digest
from calibrate.core.watching import is_installed


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def code_name(code: object) -> str:
    return str(getattr(code, "__name__", type(code).__name__))


@dataclass
class Noted:
    """The user's code that a definition turned out to hold."""

    code: list[Any] = field(default_factory=list)
    """Functions, classes and objects. None stands for another program."""
    depends_on: list[str] = field(default_factory=list)
    versioned: bool = True


_noted: ContextVar[Noted | None] = ContextVar("noted", default=None)


@contextmanager
def noting() -> Iterator[Noted]:
    """In this block, code with no version has a definition too, and all code is listed."""
    token = _noted.set(noted := Noted())
    try:
        yield noted
    finally:
        _noted.reset(token)


def note_code(code: Any, version: object) -> bool:
    """Say that a definition holds some code. False if the definition must then be None."""
    if (noted := _noted.get()) is None:
        return version is not None
    noted.code.append(code)
    noted.versioned &= version is not None
    return True


def note_dependencies(entries: Iterable[str]) -> None:
    if (noted := _noted.get()) is not None:
        noted.depends_on += entries


def code_definition(code: Any, version: object) -> dict[str, Any] | None:
    """A function or class by its name, version and source. None without a version."""
    if not note_code(code, version):
        return None
    if version is None:
        return {"code": code_name(code)}
    target = code if inspect.isclass(code) or inspect.isroutine(code) else type(code)
    try:
        source = digest(inspect.getsource(target))
    except (OSError, TypeError):  # typed at a prompt, or built in
        source = None
    return {"code": code_name(code), "version": str(version), "source": source}


def import_path(code: Any) -> str | None:
    """`module:name` of a function or a class, or of an object's class."""
    if code is None:
        return None
    if inspect.isclass(code) or inspect.isroutine(code):
        return f"{code.__module__}:{code.__qualname__}"
    return import_path(code.func if isinstance(code, partial) else type(code))


def modules_of(code: Any) -> Iterator[str]:
    """The modules that define some code, and the functions that it wraps."""
    for part in parts_of(code):
        for one in inspect.getmro(part) if inspect.isclass(part) else (part,):
            if isinstance(module := getattr(one, "__module__", None), str):
                yield module


def parts_of(code: Any) -> list[Any]:
    """Some code, and all that it wraps, binds, closes over or calls in its own module."""
    found = [] if code is None else [code]
    for part in found:
        if isinstance(part, partial):
            inner = [part.func]
        elif inspect.ismethod(part):
            inner = [part.__func__, type(part.__self__)]
        elif inspect.isfunction(part):
            used = map(part.__globals__.get, part.__code__.co_names)
            near = (f for f in filter(inspect.isfunction, used) if f.__module__ == part.__module__)
            inner = [*filter(inspect.isfunction, closure_of(part).values()), *near]
        elif inspect.isclass(part):
            inner = list(filter(inspect.isfunction, vars(part).values()))
        else:
            inner = [type(part), *filter(None, [getattr(part, "__wrapped__", None)])]
        found += [one for one in inner if is_users(one) and not any(one is o for o in found)]
    return found


def is_users(code: Any) -> bool:
    module = sys.modules.get(getattr(code, "__module__", None) or "")
    return not is_installed(getattr(module, "__file__", None) or "")


def closure_of(function: Any) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            found[name] = cell.cell_contents
    return found


async def call(function: Callable[..., Any], *args: object) -> Any:
    """Call a function, sync or async. A sync one gets a thread, so that it holds no other up."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args)
        result = await asyncio.to_thread(function, *args)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as leaving:  # or else its code 0 would be the command's
        raise RuntimeError(f"it called sys.exit({leaving.code!r})") from None


def blocking(function: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    """An async function of the running loop, for sync code in another thread to call."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    def wait(*args: object, **kwargs: object) -> Any:
        if task is not None and task.done():  # a thread outlives a run that is cancelled
            raise asyncio.CancelledError
        return asyncio.run_coroutine_threadsafe(function(*args, **kwargs), loop).result()

    return wait
