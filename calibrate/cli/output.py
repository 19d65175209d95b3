"""Results go to stdout; notes and errors go to stderr."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from typing import NoReturn, TextIO

from calibrate.report.text import printable

FAILED, BAD_INPUT, INCONCLUSIVE = 1, 2, 3


def show(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def only_results() -> AbstractContextManager[TextIO]:
    """While the user's own code runs, whatever it prints goes to stderr."""
    return redirect_stdout(sys.stderr)


def fail(error: Exception) -> NoReturn:
    note(f"Error: {error}")
    sys.exit(BAD_INPUT)
