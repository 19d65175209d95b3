"""Opens spans in a trace, and closes and exports the trace."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from calibrate.core.ask import Reply, Request
from calibrate.core.redaction import redact
from calibrate.tracing import current
from calibrate.tracing.conventions import exported_attributes, exported_name
from calibrate.tracing.current import RunningTest, Trace
from calibrate.tracing.tree import Span as Span
from calibrate.tracing.values import plain, with_texts

METRIC, MODEL = "metric", "model"
"""The types of the spans that judging adds to a tree."""

_rooting = threading.Lock()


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


def close(trace: Trace) -> list[Span]:
    """Stop recording, and hand over the spans. Only now are their scores known, and sent."""
    trace.closed = True
    if trace.spans:
        from calibrate.tracing import provider

        for span in trace.spans:
            seen = [span.input, span.output, span.error]
            span.input, span.output, span.error = with_texts(seen, redact)
            span.end()
            sent = exported_attributes(span) if provider.exporting() else {}
            span.handle.update_name(exported_name(span))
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
