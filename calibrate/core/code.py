"""Calling and identifying the user's own Python code."""

import asyncio
import inspect
import re
from collections.abc import Callable, Coroutine
from typing import Any

from calibrate.core.identity import digest


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def code_name(code: object) -> str:
    return str(getattr(code, "__name__", type(code).__name__))


def code_definition(code: Any, version: object) -> dict[str, Any] | None:
    """What identifies a function or class. None without a version: it is then never reused.

    Source alone is not enough, since code depends on closures, files and other modules.
    """
    if version is None:
        return None
    target = code if inspect.isclass(code) or inspect.isroutine(code) else type(code)
    try:
        source = digest(inspect.getsource(target))
    except (OSError, TypeError):  # typed at a prompt, or built in
        source = None
    return {"code": code_name(code), "version": str(version), "source": source}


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
