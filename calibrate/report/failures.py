"""One metric's result in a line, and a trace as a tree."""

from collections.abc import Sequence

from calibrate.render.text import clip
from calibrate.store.results import MetricResult
from calibrate.tracing.spans import METRIC, Span
from calibrate.tracing.values import as_text


def metric_line(result: MetricResult, most: int = 240) -> str:
    if result.score is None:
        state = f"error ({result.error})" if result.error else result.outcome.replace("_", " ")
    else:
        # A score just short of its threshold must not be rounded up to it.
        close = not result.passed and f"{result.score:.2f}" == f"{result.threshold:.2f}"
        label = f" ({result.label})" if result.label else ""
        score = result.score if close else f"{result.score:.2f}"
        state = f"score {score}{label}, threshold {result.threshold:g}"
    return clip(f"{result.name}: {state}. {result.reason}", most)


def span_tree(spans: Sequence[Span]) -> list[str]:
    """What was called, under the trace's root, with what came of each call."""
    lines = [f"trace {spans[0].trace_id}"] if spans else []
    for depth, span in spans[0].walk() if spans else ():
        if span.error is not None:
            said = f"raised {span.error}"
        elif span.type == METRIC:
            said = " ".join(str(value) for value in span.attributes.values() if value is not None)
        else:
            said = f"-> {as_text(span.output)}"
        took = f"{(span.seconds or 0.0) * 1000:,.0f} ms"
        lines += ["  " * depth + clip(f"{span.name} [{span.type}] {took}  {said}", 110)] * bool(
            depth
        )
    return lines
