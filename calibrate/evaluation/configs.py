"""The settings of an evaluation."""

from dataclasses import dataclass
from typing import Literal

from calibrate.core.errors import InputError
from calibrate.metrics.settings import one_of


@dataclass(frozen=True, kw_only=True)
class AsyncConfig:
    """How much happens at once."""

    concurrency: int | None = None
    """Calls at once. By default 32 of the application, and as many as a hosted judge takes."""
    throttle: float = 0.0
    """The least time between two requests to a judge, in seconds."""
    sequential: bool = False
    """One case at a time, and one metric at a time, in order."""

    def __post_init__(self) -> None:
        if self.sequential and self.concurrency not in (None, 1):
            raise InputError("give `sequential` or `concurrency`, not both.")


@dataclass(frozen=True, kw_only=True)
class DisplayConfig:
    """What is printed: results to stdout, progress to stderr."""

    print_results: bool = True
    show_progress: bool = True
    show: int = 5
    """How many failing cases to print."""


@dataclass(frozen=True, kw_only=True)
class CacheConfig:
    """What is read from the store, and written to it."""

    reuse: bool = False
    """Whether stored replies stand in for calls. Off, so that a second run is a second sample."""
    store: bool = True
    """Whether the run and its replies are kept."""

    def __post_init__(self) -> None:
        if self.reuse and not self.store:
            raise InputError("`reuse` reads the store, so it needs `store`.")


@dataclass(frozen=True, kw_only=True)
class ErrorConfig:
    """What becomes of a measurement that gives no score. None of these makes it a pass."""

    errors: Literal["record", "raise"] = "record"
    """Whether the run goes on after an error of the application or of a judge."""
    missing: Literal["fail", "skip"] = "fail"
    """Whether a case that lacks a field is refused, or only left out of that metric."""
    not_applicable: Literal["fail", "skip"] = "fail"
    """Whether a metric that does not apply keeps its case from passing on the others."""

    def __post_init__(self) -> None:
        one_of("errors", self.errors, ("record", "raise"))
        one_of("missing", self.missing, ("fail", "skip"))
        one_of("not_applicable", self.not_applicable, ("fail", "skip"))
