"""Spans: opening them, and closing a trace."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from calibrate.core.ask import Reply, Request
from calibrate.tracing import current
from calibrate.tracing.current import RunningTest, Trace
from calibrate.tracing.values import as_text, encodable, plain, with_texts

METRIC, MODEL = "metric", "model"
"""The types of the spans that judging adds to a tree."""

_rooting = threading.Lock()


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


def root(trace: Trace) -> Span:
    """The span that stands for the whole test or case."""
    with _rooting:
        if not trace.spans:
            kind = "test" if isinstance(trace, RunningTest) else "case"
            _add(trace, None, trace.name, kind, trace.started_at)
    return trace.spans[0]


def begin(trace: Trace, parent: Span | None, name: str, kind: str, ago: float = 0.0) -> Span:
    return _add(trace, parent or root(trace), name, kind, time.time() - ago)


@contextmanager
def inside(trace: Trace, span: Span | None) -> Iterator[None]:
    """Spans begun in this block, or in tasks made in it, are children of `span`."""
    token = current.place.set((trace, span))
    try:
        yield
    finally:
        current.place.reset(token)


def note_reply(model: str, request: Request, reply: Reply, seconds: float | None) -> None:
    """Add a judge's call to the metric's span, if there is one. A stored reply has no `seconds`."""
    if (here := current.place.get()) is None or here[1] is None or here[1].type != METRIC:
        return
    span = begin(*here, model, MODEL, seconds or 0.0)
    span.input, span.output = plain(request.text), plain(reply.text)
    counts = {key: getattr(reply, key) for key in ("input_tokens", "output_tokens", "cost_usd")}
    span.attributes = {"from_store": True} if seconds is None else counts
    span.end()


def close(trace: Trace, redactor: Callable[[], Callable[[str], str]]) -> list[Span]:
    """Stop recording, and hand over the spans. Only now are their scores known, and sent.

    `hider` gives what takes the secrets out of a text, and is asked only if there are spans.
    """
    trace.closed = True
    if trace.spans:
        from calibrate.tracing import provider

        hide = redactor()
        for span in trace.spans:
            seen = [span.input, span.output, span.error]
            span.input, span.output, span.error = with_texts(seen, hide)
            span.end()
            sent = _attributes(span) if provider.exporting() else {}
            provider.end(span.handle, span.started_at + (span.seconds or 0.0), sent, span.error)
            span.handle = None
    return trace.spans


def _add(trace: Trace, parent: Span | None, name: str, kind: str, at: float) -> Span:
    from calibrate.tracing import provider

    handle = provider.start(name, parent.handle if parent else None, at)
    ids = handle.get_span_context()
    above = parent.id if parent else None
    span = Span(f"{ids.trace_id:032x}", f"{ids.span_id:016x}", above, name, kind, at, handle=handle)
    trace.spans.append(span)
    if parent is not None:
        parent.children.append(span)
    return span


def _attributes(span: Span) -> dict[str, str | float]:
    values = {"type": span.type, "input": span.input, "output": span.output, **span.attributes}
    return {
        f"calibrate.{key}": value if isinstance(value, int | float) else as_text(value)
        for key, value in values.items()
        if value is not None
    }
