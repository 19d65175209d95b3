"""LangSmith's runs, one a record or nested in `child_runs`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.core.times import seconds_of
from calibrate.data.records import Record
from calibrate.data.traces.logs import SESSIONS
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
    without_traceback,
)

NAME = "LangSmith"

_KINDS = {"llm": MODEL, "tool": TOOL, "retriever": RETRIEVER, "embedding": CHECK}
_KINDS["chat_model"] = MODEL


def recognises(first: Mapping[str, Any]) -> bool:
    return {"id", "run_type", "start_time"} <= first.keys()


def traces(records: Iterable[Record]) -> Iterator[Trace]:
    parts = (part for row, run in records for part in _parts(row, run, run["id"]))
    for row, trace, steps in gathered(parts):
        yield row, trace, list(map(Step._make, steps))


def _parts(row: int, run: Mapping[str, Any], trace: str) -> Iterator[tuple[int, str, Step]]:
    trace = run.get("trace_id") or trace
    known = (decoded(run.get("extra")) or {}).get("metadata") or {}
    # The run's own `session_id` is its project.
    about = {"group": first_of(known, SESSIONS), "model": known.get("ls_model_name")}
    output = decoded(run.get("outputs"))
    if isinstance(output, dict) and list(output) == ["output"]:
        output = output["output"]
    step = Step(
        run["id"],
        run.get("parent_run_id"),
        _KINDS.get(run["run_type"], OTHER),
        run.get("name") or "",
        seconds_of(run["start_time"]) or 0.0,
        run.get("inputs"),
        output,
        without_traceback(run.get("error")),
        about | scalars(known, SESSIONS),
    )
    yield row, trace, step
    for child in run.get("child_runs") or ():
        yield from _parts(row, {"parent_run_id": run["id"], **child}, trace)
