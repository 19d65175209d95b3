"""Calling async code from sync code."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

only_ctrl_c_cancels: ContextVar["asyncio.Task[Any] | None"] = ContextVar("main", default=None)
"""The task of a call from sync code. If it is being cancelled, the user has pressed Ctrl-C."""


def synchronous(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The sync twin of `name_async`, with its signature and its docstring."""

    @wraps(function)
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_sync(function(*args, **kwargs))

    twin.__name__ = twin.__qualname__ = function.__name__.removesuffix("_async")
    return twin


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. Inside a running loop, as in a notebook, it gets its own thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(work)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        # The runner takes its task's repr, which would work out a result's whole report.
        return runner.run(_with_threads(work))()


def _run_in_thread(work: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    task = loop.create_task(_with_threads(work), context=copy_context())

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        try:
            return running.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            try:
                wait([running])
            except KeyboardInterrupt:  # the second one gives up the replies in flight
                loop.call_soon_threadsafe(task.cancel)
            raise


async def _with_threads(work: Coroutine[Any, Any, T]) -> Callable[[], T]:
    # The default pool has a few threads a core, which would cap a blocking judge's concurrency.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1024))
    only_ctrl_c_cancels.set(asyncio.current_task())
    result = await work
    return lambda: result
