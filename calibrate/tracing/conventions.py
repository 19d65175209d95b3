"""A span's name and attributes under OpenTelemetry's conventions for generative AI."""

import json
from typing import Any

from calibrate.tracing.tree import Span
from calibrate.tracing.values import as_text

_OPERATIONS = {
    "agent": "invoke_agent",
    "llm": "chat",
    "model": "chat",
    "tool": "execute_tool",
    "retriever": "retrieval",
}


def exported_name(span: Span) -> str:
    return f"{_OPERATIONS[span.type]} {span.name}" if span.type in _OPERATIONS else span.name


def exported_attributes(span: Span) -> dict[str, str | float]:
    """Those of the conventions, and under `calibrate.` all that the span holds."""
    own = {"type": span.type, "input": span.input, "output": span.output, **span.attributes}
    named = {f"calibrate.{key}": value for key, value in own.items()}
    named |= {f"gen_ai.{key}": value for key, value in _gen_ai(span).items()}
    named["gen_ai.operation.name"] = _OPERATIONS.get(span.type)
    named["error.type"] = span.error and span.error.partition(":")[0][:100]
    return {
        key: value if isinstance(value, int | float) else as_text(value)
        for key, value in named.items()
        if value is not None
    }


def _gen_ai(span: Span) -> dict[str, Any]:
    known = span.attributes
    if span.type == "tool":
        call = {"tool.call.arguments": span.input, "tool.call.result": span.output}
        return {"tool.name": span.name, **call}
    if span.type == "retriever":
        return {"retrieval.query.text": _asked(span), "data_source.id": span.name}
    if span.type == "metric":
        return {
            "evaluation.name": span.name,
            "evaluation.score.value": known.get("score"),
            "evaluation.score.label": known.get("outcome"),
            "evaluation.explanation": known.get("reason"),
        }
    if span.type not in _OPERATIONS:
        return {}
    ended = {"finish_reason": "stop"}
    found = {
        "input.messages": _message("user", _asked(span)),
        "output.messages": _message("assistant", span.output, **ended),
        "agent.name": span.name if span.type == "agent" else None,
    }
    if span.type == "model":
        provider, colon, model = span.name.partition(":")
        found |= {"provider.name": provider if colon else None, "request.model": model or provider}
        found |= {f"usage.{key}": known.get(key) for key in ("input_tokens", "output_tokens")}
    return found


def _asked(span: Span) -> Any:
    """A function's first text argument, or else all its arguments."""
    values = span.input.values() if isinstance(span.input, dict) else ()
    return next((value for value in values if isinstance(value, str)), span.input)


def _message(role: str, content: Any, **more: str) -> str | None:
    if content is None:
        return None
    parts = [{"type": "text", "content": as_text(content)}]
    return json.dumps([{"role": role, "parts": parts, **more}], ensure_ascii=False)
