"""A progress bar on stderr, with calls, errors and cost."""

import sys
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from calibrate.core.errors import CalibrateError
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.render.text import clip, count, dollars

_BAR_SECONDS = 0.1
_LOG_SECONDS = 15.0


@contextmanager
def progress(
    name: str, total: int | None, usage: Usage, shown: bool
) -> Iterator[Callable[[Score], None]]:
    """Yields a function to call with each score. Off a terminal, a line is logged now and then."""
    try:
        with _display(name, total, usage, shown) as advance:
            yield advance
    except (CancelledError, CalibrateError):
        if shown and usage.replies > usage.from_store:
            paid = f"{count(usage.requests, 'call')}, {dollars(usage.cost_usd)}"
            print(f"{clip(name, 40)}: stopped after {paid}.", file=sys.stderr)
        raise


@contextmanager
def _display(
    name: str, total: int | None, usage: Usage, shown: bool
) -> Iterator[Callable[[Score], None]]:
    done = errors = 0
    live = shown and sys.stderr.isatty()
    pause = _BAR_SECONDS if live else _LOG_SECONDS
    due = time.monotonic() + pause

    def status() -> str:
        calls = count(usage.requests, "call")
        return f"{calls}, {count(errors, 'error')}, {dollars(usage.cost_usd)}"

    def advance(score: Score) -> None:
        nonlocal done, errors, due
        done += 1
        errors += score.error is not None
        if shown and time.monotonic() >= due:
            due = time.monotonic() + pause
            if live:
                bar.update(task, completed=done, status=status())
            else:
                of = "" if total is None else f"/{total:,}"
                print(f"{clip(name, 40)}: {done:,}{of}, {status()}", file=sys.stderr)

    if not live:
        yield advance
        return
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TextColumn("{task.fields[status]}"),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(clip(name, 40), total=total, status="starting")
        yield advance
