"""OTLP JSON, with the attributes of OpenTelemetry's GenAI conventions or of OpenInference."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data.records import Record
from calibrate.data.traces.logs import SESSIONS
from calibrate.data.traces.messages import Fields, decoded, first_of
from calibrate.data.traces.steps import (
    CHECK,
    MODEL,
    OTHER,
    RETRIEVER,
    TOOL,
    Step,
    Trace,
    gathered,
    scalars,
    without_traceback,
)

NAME = "OpenTelemetry"

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), MODEL),
    **dict.fromkeys(("execute_tool", "tool"), TOOL),
    **dict.fromkeys(("retrieval", "retriever", "vector_db_retrieve"), RETRIEVER),
    **dict.fromkeys(("evaluator", "guardrail", "embedding", "embeddings", "metric"), CHECK),
}
_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "llm.request.type"),
    *("traceloop.span.kind", "calibrate.type"),
)
_INPUTS = (
    *("gen_ai.tool.call.arguments", "input.value", "traceloop.entity.input", "tool_arguments"),
    "calibrate.input",
)
_OUTPUTS = (
    *("gen_ai.tool.call.result", "gen_ai.retrieval.documents", "output.value", "final_result"),
    *("traceloop.entity.output", "tool_response", "calibrate.output"),
)
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_ASSOCIATED = "traceloop.association.properties."
_RESOURCE = ("service.name", "service.version", "deployment.environment.name")
_CONVENTIONS = (
    *("gen_ai.", "llm.", "openinference.", "input.", "output.", "logfire.", "pydantic_ai."),
    *("traceloop.", "calibrate.", "session.", "error.", "code.", "final_result", "metadata"),
)
_UNREAD = {
    *("gen_ai.tool.definitions", "gen_ai.response.finish_reasons"),
    *("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
}
"""Attributes that most model spans have, and that would take time to convert for nothing."""
_EVENT = "event"
"""The kind of a log record, which belongs to the span whose id it has."""


def recognises(first: Mapping[str, Any]) -> bool:
    return any(key in first for key in ("resourceSpans", "resourceLogs", "resourceMetrics"))


def traces(records: Iterable[Record]) -> Iterator[Trace]:
    for row, trace, parts in gathered(_parts(records)):
        steps = [Step._make(part) for part in parts]
        yield row, trace, _with_events(steps) if any(s.kind == _EVENT for s in steps) else steps


def _parts(records: Iterable[Record]) -> Iterator[tuple[int, str, Step]]:
    for row, record in records:
        for resource in (*record.get("resourceSpans", ()), *record.get("resourceLogs", ())):
            known = _attributes(resource.get("resource") or {})
            about = {key: known[key] for key in _RESOURCE if key in known}
            for scope in resource.get("scopeSpans", ()):
                for span in scope.get("spans", ()):
                    yield row, span["traceId"], _step(span, about)
                    for event in span.get("events", ()):
                        if found := _event(event, span["spanId"]):
                            yield row, span["traceId"], found
            for scope in resource.get("scopeLogs", ()):
                for log in scope.get("logRecords", ()):
                    if log.get("traceId") and (found := _event(log, log.get("spanId"))):
                        yield row, log["traceId"], found


def _step(span: Mapping[str, Any], resource: Fields) -> Step:
    known = _attributes(span)
    kind = _KINDS.get(str(first_of(known, _KIND_KEYS)).lower(), OTHER)
    asked, said = _messages(known) if kind in (MODEL, OTHER) else (None, None)
    if kind == OTHER and "input.value" in known and "gen_ai.input.messages" not in known:
        asked = None  # of a chain's messages, OpenInference lists only the first
    if kind == RETRIEVER:
        said = _nested(known, "retrieval.documents.")
    if "traceloop.entity.input" in known and kind != MODEL:
        asked = asked or _inner(known["traceloop.entity.input"], "inputs")
        said = said or _inner(known.get("traceloop.entity.output"), "outputs")
    about = {}
    if kind == OTHER or not span.get("parentSpanId"):
        about = resource | scalars(known, _CONVENTIONS) | _own_metadata(known)
    about["group"] = first_of(known, ("gen_ai.conversation.id", "session.id")) or about.get("group")
    about["model"] = first_of(known, _MODELS)
    return Step(
        span["spanId"],
        span.get("parentSpanId"),
        kind,
        first_of(known, ("gen_ai.tool.name", "tool.name")) or span.get("name", ""),
        int(span.get("startTimeUnixNano", 0)) / 1e9,
        asked or first_of(known, _INPUTS),
        said or first_of(known, _OUTPUTS),
        span_error(span, known),
        about,
        first_of(known, ("gen_ai.tool.call.id", "tool.id", "tool_call.id")),
    )


def _own_metadata(known: Fields) -> Fields:
    """What the application passed along. A session named there stands where no other is."""
    passed = {key[len(_ASSOCIATED) :]: known[key] for key in known if key.startswith(_ASSOCIATED)}
    if not (passed or "metadata" in known):
        return {}
    own = scalars(known.get("metadata")) | scalars(passed)
    session = first_of(own, SESSIONS)
    return {"group": session} | {key: own[key] for key in own if key not in SESSIONS}


def _inner(value: Any, key: str) -> Any:
    """OpenLLMetry records a LangChain step's input or output beside its tags and settings."""
    value = decoded(value)
    return value.get(key) if isinstance(value, dict) else None


def span_error(span: Mapping[str, Any], known: Mapping[str, Any]) -> str | None:
    """Why a span failed, or None if it did not."""
    status = span.get("status") or {}
    if status.get("code") not in (2, "2", "STATUS_CODE_ERROR", "ERROR"):
        return None
    raised = (_attributes(event).get("exception.message") for event in span.get("events") or ())
    cause = status.get("message") or next(filter(None, raised), known.get("error.type"))
    return without_traceback(cause) or "failed"


def _messages(known: Fields) -> tuple[Any, Any]:
    """A span's or an event's input and output messages, where it has any."""
    asked, said = known.get("gen_ai.input.messages"), known.get("gen_ai.output.messages")
    if asked and (system := known.get("gen_ai.system_instructions")):
        asked = {"system": decoded(system), "messages": decoded(asked)}
    if asked or said:
        return asked, said
    if "llm.input_messages.0.message.role" in known:
        return _nested(known, "llm.input_messages."), _nested(known, "llm.output_messages.")
    if "gen_ai.prompt.0.content" in known:
        return _nested(known, "gen_ai.prompt."), _nested(known, "gen_ai.completion.")
    return None, None


def _event(event: Mapping[str, Any], span: str | None) -> Step | None:
    """An event's messages: all of an exchange, or in the older convention just one."""
    known = _attributes(event)
    name = str(first_of(event, ("eventName", "name")) or known.get("event.name"))
    asked, said = map(decoded, _messages(known))
    if not (asked or said) and name.startswith("gen_ai."):
        body = decoded(_value(event.get("body")) or known.get("gen_ai.event.content")) or {}
        if name == "gen_ai.choice" and not int(body.get("index") or 0):
            said = [{"role": "assistant", **body.get("message", {})}]
        elif name.endswith(".message"):
            asked = [{"role": name.split(".")[1], **body}]
    time = int(first_of(event, ("timeUnixNano", "observedTimeUnixNano")) or 0) / 1e9
    return Step(span, None, _EVENT, name, time, asked, said) if asked or said else None


def _with_events(steps: list[Step]) -> list[Step]:
    spans = {step.id: step for step in steps if step.kind != _EVENT}
    events: dict[str | None, list[Step]] = {}
    for step in sorted((step for step in steps if step.kind == _EVENT), key=lambda s: s.start):
        if step not in (own := events.setdefault(step.id, []))[-1:]:
            own.append(step)
    for span, own in events.items():
        inputs = [event.input for event in own if event.input]
        whole = next((one for one in inputs if isinstance(one, dict)), None)
        step = spans.get(span) or own[0]._replace(kind=MODEL)
        spans[span] = step._replace(
            input=whole or [message for one in inputs for message in one] or step.input,
            output=next((event.output for event in own if event.output), step.output),
        )
    return list(spans.values())


def _attributes(owner: Mapping[str, Any], key: str = "attributes") -> Fields:
    pairs = owner.get(key) or ()
    if isinstance(pairs, dict):
        return pairs
    found = {}
    for pair in pairs:
        name, value = pair["key"], pair.get("value")
        if value and "stringValue" in value:  # most are, and millions of calls take their time
            found[name] = value["stringValue"]
        elif name not in _UNREAD:
            found[name] = _value(value)
    return found


def _value(value: Any) -> Any:
    if not value:
        return None
    if "kvlistValue" in value:
        return _attributes(value["kvlistValue"], "values")
    if "stringValue" in value:
        return value["stringValue"]
    if "arrayValue" in value:
        return list(map(_value, value["arrayValue"].get("values", ())))
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()))


def _nested(known: Fields, prefix: str) -> list[Any]:
    """The list that was flattened into keys such as `PREFIX.0.message.role`."""
    tree: Fields = {}
    for key, value in known.items():
        if key.startswith(prefix):
            *path, last = key[len(prefix) :].split(".")
            branch = tree
            for name in path:
                branch = branch.setdefault(name, {})
            branch[last] = value
    return _lists(tree) if tree else []


def _lists(tree: Fields) -> Any:
    if next(iter(tree)).isdigit():
        items = (tree[at] for at in sorted(tree, key=int))
        # Each item is wrapped in a word for what it is, such as `message` or `tool_call`.
        return [_lists(_unwrapped(item)) if type(item) is dict else item for item in items]
    return {
        key: _lists(part) if type(part) is dict and part else part for key, part in tree.items()
    }


def _unwrapped(item: Fields) -> Fields:
    if "message_content" in item and "tool_call" in item:
        return {**item["tool_call"], "type": "tool_call"}
    inner = next(iter(item.values()))
    return inner if len(item) == 1 and type(inner) is dict else item
