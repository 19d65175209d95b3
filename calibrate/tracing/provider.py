"""Our own OpenTelemetry provider. The host's provider, context and sampling are left alone."""

import os
import secrets
from functools import cache

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Span, StatusCode, Tracer, set_span_in_context

from calibrate.core.errors import InputError

ENDPOINT = "CALIBRATE_OTLP_ENDPOINT"


class _Ids(IdGenerator):
    """The usual ids come from `random`: they would disturb a seeded test, and then collide."""

    def generate_span_id(self) -> int:
        return secrets.randbits(64) or 1

    def generate_trace_id(self) -> int:
        return secrets.randbits(128) or 1


def start(name: str, parent: Span | None, at: float) -> Span:
    context = Context() if parent is None else set_span_in_context(parent, Context())
    tracer = _tracer(os.environ.get(ENDPOINT, ""))
    return tracer.start_span(name, context, start_time=int(at * 1e9))


def end(span: Span, at: float, attributes: dict[str, str | float], error: str | None) -> None:
    span.set_attributes(attributes)
    if error is not None:
        span.set_status(StatusCode.ERROR, error)
    span.end(int(at * 1e9))


def exporting() -> bool:
    return bool(os.environ.get(ENDPOINT))


@cache
def _tracer(endpoint: str) -> Tracer:
    provider = TracerProvider(
        ALWAYS_ON,
        Resource({"service.name": "calibrate"}),
        id_generator=_Ids(),
        span_limits=SpanLimits(max_span_attribute_length=100_000),
    )
    # OTEL_SDK_DISABLED is about the host's telemetry, and must not leave components unjudged.
    provider._disabled = False
    if endpoint:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        except ImportError:
            raise InputError(f"{ENDPOINT} is set, which needs calibrate's `otlp` extra.") from None
        url = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url), 100_000))
    return provider.get_tracer("calibrate")
