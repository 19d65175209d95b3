"""The trace and the test that are being recorded. Every pytest run imports this: keep it light."""

from __future__ import annotations

import time
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calibrate.tracing.tree import Span

UNIT = "__calibrate_unit__"
"""The attribute that `llm_unit` sets on a test."""
REPEAT = "_calibrate_repeat"
"""The parameter that holds the number of a test's repeat."""


class Trace:
    """The spans of one test or one case. It has none until something observed is called."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.started_at = time.time()
        self.spans: list[Span] = []
        """In the order in which they began. The first is the root."""
        self.calls: list[Span] = []
        """The outermost observed calls that no assertion has covered yet."""
        self.closed = False


class RunningTest(Trace):
    """A pytest test: what it has asserted, and what the command line asks of its assertions."""

    def __init__(self, name: str, repeat: int, options: Any) -> None:
        super().__init__(name)
        self.repeat, self.options = repeat, options
        self.covered: dict[str | None, list[Span]] = {}
        """By a case's input, the calls that the last assertion on it covered."""
        self.assertions: list[Any] = []
        self.judges: list[Any] = []
        self.parameter: Any = None
        """The case that it is parametrized with."""
        self.case: Any = None
        """That, or else the first case that it asserts on."""
        self.unit: dict[str, Any] | None = None
        """The arguments that `llm_unit` records."""
        self.trouble: str | None = None
        """Why its replies could not be stored."""
        self.unjudged = False
        """Whether a judge that it uses was switched off."""
        self.raised = False
        """Whether it ended in an exception other than a failed assertion."""
        self.reports: list[Any] = []


place: ContextVar[tuple[Trace, Span | None] | None] = ContextVar("calibrate.place", default=None)
"""The trace and the span that the running code is inside."""

ambient: Trace | None = None
"""The trace for code with no `place`: a new thread inherits no context, nor does a shared loop."""

test: RunningTest | None = None

strays = 0
"""Calls of components that have metrics, made where nothing was recording."""


def recording() -> tuple[Trace, Span | None] | None:
    """Where a new span would go, if anywhere."""
    if (here := place.get()) is not None and not here[0].closed:
        return here
    return None if ambient is None or ambient.closed else (ambient, None)
