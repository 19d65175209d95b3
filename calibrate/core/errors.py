"""What can go wrong, sorted by what the caller should do about it."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class CalibrateError(Exception):
    """A problem that stops the work. Its message is complete, and meant for the user."""


class InputError(CalibrateError, ValueError):
    """A file, option or setting is wrong."""


class ProviderError(CalibrateError):
    """A model cannot be used: a bad key, no credit, an unknown name, a rejected parameter."""


class MissingKeyError(ProviderError):
    """A call is needed, and the variable that holds the model's key is not set."""


class NoVerdictError(Exception):
    """One measurement failed. It is recorded as an error of this `kind`, and the run goes on."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class TransientError(NoVerdictError):
    """A request failed in a way that sending it again may mend."""

    def __init__(self, kind: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(kind, message)
        self.retry_after = retry_after


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(str(item)[:60]) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def unknown(what: str, given: str, known: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    near = get_close_matches(given, names, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {listing(names, 24) or 'none'}."
    return InputError(f"{where}{': ' if where else ''}unknown {what} {given!r}. {hint}")
