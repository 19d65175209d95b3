"""`Span`: one recorded call, with the calls that it made as its children."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from calibrate.tracing.values import encodable


@dataclass(eq=False, slots=True)
class Span:
    """One call. `input` and `output` are JSON-like, and `seconds` is None while it runs."""

    trace_id: str
    id: str
    parent_id: str | None
    name: str
    type: str
    started_at: float
    seconds: float | None = None
    error: str | None = None
    input: Any = None
    output: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)
    children: list["Span"] = field(default_factory=list, repr=False)

    metrics: Sequence[Any] = field(default=(), repr=False)
    case: dict[str, Any] = field(default_factory=dict, repr=False)
    """Fields of the case that `metrics` score, where the component has set them."""
    handle: Any = field(default=None, repr=False)

    def walk(self) -> Iterator[tuple[int, "Span"]]:
        """This span and all under it, each with its depth, a parent before its children."""
        stack = [(0, self)]
        while stack:
            depth, span = stack.pop()
            yield depth, span
            stack += [(depth + 1, child) for child in reversed(span.children)]

    def end(self, error: BaseException | None = None) -> None:
        if self.seconds is None:
            self.seconds = time.time() - self.started_at
            if error is not None:
                self.error = encodable(f"{type(error).__name__}: {error}")
