"""Results go to stdout; notes and errors go to stderr."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import NoReturn, TextIO

from calibrate.core.errors import InputError
from calibrate.render.text import printable

FAILED, BAD_INPUT, INCONCLUSIVE = 1, 2, 3
EXIT_CODES = {"pass": 0, "fail": FAILED, "inconclusive": INCONCLUSIVE}


def show(text: str) -> None:
    print(printable(text))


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


def fail(error: Exception) -> NoReturn:
    note(f"Error: {error}")
    sys.exit(BAD_INPUT)
