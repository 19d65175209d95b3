"""The package's exceptions, and helpers for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class CalibrateError(Exception):
    """The base of the errors that stop a run. Its message is complete and meant for the user.

    Example:
        >>> from calibrate import Scale
        >>> try:
        ...     Scale.parse("yes,yes")
        ... except CalibrateError as error:
        ...     print(error)
        a scale's labels must differ: got 'yes', 'yes'.
    """


class InputError(CalibrateError, ValueError):
    """A file, an argument or a setting is wrong. It is also a `ValueError`.

    Example:
        >>> from calibrate.metrics import ExactMatch
        >>> ExactMatch(threshold=80)
        Traceback (most recent call last):
        calibrate.core.errors.InputError: threshold is a score from 0 to 1; got 80.
    """


class ProviderError(CalibrateError):
    """A model cannot be used, so the run stops.

    The usual causes are a bad key, no credit, an unknown model name and a rejected parameter.

    Example:
        >>> from calibrate import JudgeModel
        >>> class InHouse(JudgeModel):
        ...     async def complete(self, request):
        ...         raise ProviderError("The in-house model has been retired.")
    """


class MissingKeyError(ProviderError):
    """A call is needed, and the variable that holds the model's key is not set."""


class NoVerdictError(Exception):
    """One measurement failed. It is recorded as an error, never as a verdict, and the run goes on.

    Args:
        kind: A short name under which such errors are counted, such as `unreadable` or `refused`.
        message: What went wrong.

    Example:
        >>> NoVerdictError("unreadable", "the reply holds no verdict").kind
        'unreadable'
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class TransientError(NoVerdictError):
    """A request failed and may succeed if it is sent again. Raise it from a model to get a retry.

    Args:
        kind: `rate_limit`, `server`, `connection` or `timeout`. A rate limit gets more retries.
        message: What went wrong.
        retry_after: How many seconds the provider asked to wait, if it did.

    Example:
        >>> TransientError("rate_limit", "too many requests", retry_after=2.0).retry_after
        2.0
    """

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
