"""Results go to stdout; notes and errors go to stderr."""

import sys
from collections.abc import Coroutine
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn, TextIO, TypeVar

from calibrate.core.errors import InputError
from calibrate.core.verdict import Verdict
from calibrate.render.text import printable

T = TypeVar("T")
FAILED, BAD_INPUT, INCONCLUSIVE = 1, 2, 3
EXIT_CODES = {Verdict.PASS: 0, Verdict.FAIL: FAILED, Verdict.INCONCLUSIVE: INCONCLUSIVE}


def show(text: str) -> None:
    print(printable(text))


def emit(
    result: object, as_json: bool = False, html: Path | None = None, most: int | None = None
) -> None:
    """Print a result or a view, with `most` examples of each kind, and save its page if asked."""
    from calibrate.render.terminal import terminal
    from calibrate.render.view import document, view_of

    view = view_of(result)
    show(document(view.data()) if as_json else terminal(view, most))
    save_page(view, html)


def save_page(result: object, path: Path | None) -> None:
    if path is not None:
        from calibrate.render.html import save
        from calibrate.render.view import view_of

        save(view_of(result), path)
        note(f"Report: {path}")


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def save(path: Path, text: str, *, append: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a" if append else "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def only_results() -> AbstractContextManager[TextIO]:
    """While the user's own code runs, whatever it prints goes to stderr."""
    return redirect_stdout(sys.stderr)


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run something that may call the user's code, to its end."""
    from calibrate.engine.sync import run_sync

    with only_results():
        return run_sync(work)


def fail(error: Exception) -> NoReturn:
    note(f"Error: {error}")
    sys.exit(BAD_INPUT)
