"""The settings of an evaluation."""

from dataclasses import dataclass
from typing import Literal

from calibrate.core.errors import InputError
from calibrate.metrics.base import one_of


@dataclass(frozen=True, kw_only=True)
class AsyncConfig:
    """How much happens at once.

    Args:
        concurrency: Calls at once. By default 32 of the application, and as many as a hosted judge
            takes.
        throttle: The least time between two requests to a judge, in seconds.
        sequential: One case at a time, and one metric at a time, in order.

    Example:
        >>> config = AsyncConfig(concurrency=8)
    """

    concurrency: int | None = None
    throttle: float = 0.0
    sequential: bool = False

    def __post_init__(self) -> None:
        if self.sequential and self.concurrency not in (None, 1):
            raise InputError("give `sequential` or `concurrency`, not both.")


@dataclass(frozen=True, kw_only=True)
class DisplayConfig:
    """What is printed: results to stdout, progress to stderr.

    Args:
        print_results: Whether to print the report.
        show_progress: Whether to show progress.
        show: How many failing cases to print.

    Example:
        >>> config = DisplayConfig(print_results=False)
    """

    print_results: bool = True
    show_progress: bool = True
    show: int = 5


@dataclass(frozen=True, kw_only=True)
class CacheConfig:
    """What is read from the store, and written to it.

    Args:
        reuse: Whether stored replies stand in for calls. Off, so that a second run is a second
            sample.
        store: Whether the run and its replies are kept.

    Example:
        >>> config = CacheConfig(reuse=True)
    """

    reuse: bool = False
    store: bool = True

    def __post_init__(self) -> None:
        if self.reuse and not self.store:
            raise InputError("`reuse` reads the store, so it needs `store`.")


@dataclass(frozen=True, kw_only=True)
class ErrorConfig:
    """What becomes of a measurement that gives no score. None of these makes it a pass.

    Args:
        errors: Whether the run goes on after an error of the application or of a judge.
        missing: Whether a case that lacks a field is refused, or only left out of that metric.
        not_applicable: Whether a metric that does not apply keeps its case from passing on the
            others.

    Example:
        >>> config = ErrorConfig(missing="skip")
    """

    errors: Literal["record", "raise"] = "record"
    missing: Literal["fail", "skip"] = "fail"
    not_applicable: Literal["fail", "skip"] = "fail"

    def __post_init__(self) -> None:
        one_of("errors", self.errors, ("record", "raise"))
        one_of("missing", self.missing, ("fail", "skip"))
        one_of("not_applicable", self.not_applicable, ("fail", "skip"))
