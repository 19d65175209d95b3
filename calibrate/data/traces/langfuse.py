"""Langfuse's traces with their observations inside, and its flat lists of observations."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.core.times import seconds_of
from calibrate.data.records import Record
from calibrate.data.traces.messages import decoded, first_of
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
)

NAME = "Langfuse"

_KINDS = {"GENERATION": MODEL, "TOOL": TOOL, "RETRIEVER": RETRIEVER}
_KINDS |= dict.fromkeys(("EVALUATOR", "GUARDRAIL", "EMBEDDING"), CHECK)
_TRACE = ("traceId", "trace_id")
_START = ("startTime", "start_time")
_PARENT = ("parentObservationId", "parent_observation_id")
_WHOLE = "the trace"


def recognises(first: Mapping[str, Any]) -> bool:
    observation = "type" in first and all(first_of(first, keys) for keys in (_TRACE, _START))
    # Of a CSV export only the header is known.
    header = "type" in first and all(first.keys() & keys for keys in (_TRACE, _START, _PARENT))
    return is_trace(first) or ((observation or header) and "run_type" not in first)


def is_trace(first: Mapping[str, Any]) -> bool:
    own, first = ("observations", "htmlPath", "html_path", "bookmarked"), in_one(first)
    return {"id", "timestamp"} <= first.keys() and any(key in first for key in own)


def in_one(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """A trace that was downloaded from its page has its observations and scores beside it."""
    trace = record.get("trace")
    return {**trace, **record} if isinstance(trace, dict) else record


def traces(records: Iterable[Record]) -> Iterator[Trace]:
    for row, trace, parts in gathered(_parts(records)):
        yield row, trace, list(map(Step._make, parts))


def _parts(records: Iterable[Record]) -> Iterator[tuple[int, str, Step]]:
    for row, given in records:
        record = in_one(given)
        if trace := first_of(record, _TRACE):
            yield row, trace, _step(record, None)
            continue
        # A list of traces names their observations without holding them.
        inner = [one for one in decoded(record.get("observations")) or () if isinstance(one, dict)]
        steps = [_step(one, _WHOLE) for one in inner]
        roots = (step for step in steps if step.parent == _WHOLE and step.kind == OTHER)
        error = next((step.error for step in roots if step.error), None)
        whole = _step({**record, "id": _WHOLE, "startTime": record["timestamp"]}, None)
        for step in (whole._replace(error=error), *steps):
            yield row, record["id"], step


def _step(seen: Mapping[str, Any], parent: str | None) -> Step:
    about = scalars(seen.get("metadata"), ("resourceAttributes", "scope", "attributes"))
    about |= {key: seen[key] for key in ("environment", "release", "version") if seen.get(key)}
    about["group"] = first_of(seen, ("sessionId", "session_id")) or None
    about["model"] = first_of(
        seen, ("model", "providedModelName", "provided_model_name")
    ) or about.get("model")
    failure = first_of(seen, ("statusMessage", "status_message")) or "failed"
    return Step(
        seen["id"],
        first_of(seen, _PARENT) or parent,
        _KINDS.get(str(seen.get("type")).upper(), OTHER),
        seen.get("name") or "",
        seconds_of(first_of(seen, _START)) or 0.0,
        seen.get("input"),
        seen.get("output"),
        failure if seen.get("level") == "ERROR" else None,
        about,
    )
