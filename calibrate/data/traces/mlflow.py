"""MLflow's traces, as `Trace.to_json` writes them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jiter import from_json

from calibrate.core.times import seconds_of
from calibrate.data.records import Record
from calibrate.data.traces.logs import SESSIONS
from calibrate.data.traces.messages import first_of
from calibrate.data.traces.otlp import span_error
from calibrate.data.traces.steps import CHECK, MODEL, OTHER, RETRIEVER, TOOL, Step, Trace, scalars

NAME = "MLflow"

_KINDS = {"CHAT_MODEL": MODEL, "LLM": MODEL, "TOOL": TOOL, "RETRIEVER": RETRIEVER}
_KINDS |= dict.fromkeys(("EVALUATOR", "GUARDRAIL", "EMBEDDING"), CHECK)


def recognises(first: Mapping[str, Any]) -> bool:
    info = first.get("info")
    return "data" in first and isinstance(info, dict) and trace_id(info) is not None


def trace_id(info: Mapping[str, Any]) -> Any:
    return first_of(info, ("trace_id", "request_id"))


def traces(records: Iterable[Record]) -> Iterator[Trace]:
    for row, record in records:
        info = record["info"]
        known = first_of(info, ("trace_metadata", "request_metadata")) or {}
        about = scalars(known, ("mlflow.",)) | scalars(info.get("tags"), ("mlflow.",))
        about["group"] = known.get("mlflow.trace.session")
        steps = [_step(span, about) for span in record["data"].get("spans") or ()]
        if not steps:
            asked, said = (_json(known.get(f"mlflow.trace{k}")) for k in ("Inputs", "Outputs"))
            start = seconds_of(info.get("request_time")) or 0.0
            steps = [Step(None, None, OTHER, "", start, asked, said, None, about)]
        yield row, trace_id(info), steps


def _step(span: Mapping[str, Any], about: dict[str, Any]) -> Step:
    known = span.get("attributes") or {}
    status = span.get("status") or {
        "code": span.get("status_code"),
        "message": span.get("status_message"),
    }
    parent = first_of(span, ("parent_span_id", "parent_id"))
    return Step(
        span.get("span_id") or span["context"]["span_id"],
        parent,
        _KINDS.get(_json(known.get("mlflow.spanType")), OTHER),
        span["name"],
        int(first_of(span, ("start_time_unix_nano", "start_time")) or 0) / 1e9,
        _json(known.get("mlflow.spanInputs")),
        _json(known.get("mlflow.spanOutputs")),
        span_error({"status": status, "events": span.get("events")}, known),
        {"model": _json(known.get("mlflow.llm.model"))}
        | ({} if parent else scalars(known.get("metadata"), SESSIONS))
        | about,
    )


def _json(value: Any) -> Any:
    """Every attribute is JSON text. Objects and lists are left for whoever needs them."""
    if not isinstance(value, str) or value[:1] in ("{", "["):
        return value
    try:
        return from_json(value.encode())
    except ValueError:  # MLflow cuts a long value short
        return value
