"""The stored form of an evaluation's results: explicit columns, and strict JSON."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from calibrate.core.case import Case
from calibrate.tracing.values import plain

CASE_COLUMNS = "name, content, outcome, blocking, message, item_id, position, repeat, part, seconds"
METRIC_COLUMNS = "name, outcome, score, threshold, label, reason, error, span_id, steps"
SPAN_COLUMNS = (
    "trace_id, id, parent_id, name, type, started_at, seconds, error, input, output, attributes"
)


class Rows(NamedTuple):
    """One case's result in plain values, in the order of the columns above."""

    case: Sequence[Any]
    metrics: Sequence[Sequence[Any]]
    spans: Sequence[Sequence[Any]]


def item_id(case: Case) -> str:
    """A hash of what a case asks and expects, leaving out what the application answers."""
    tools: object = case.expected_tools and [
        {name: value for name, value in tool if name not in tool.unset_additions()}
        for tool in case.expected_tools
    ]
    whole = as_json((case.input, case.expected_output, case.context, tools, case.user_messages()))
    return blake2b(whole.encode(), digest_size=8).hexdigest()


def as_json(value: Any) -> str:
    """Strict JSON of anything. A case is written without the fields that it leaves empty."""
    try:
        if isinstance(value, Case):
            return Case.__pydantic_serializer__.to_json(value, exclude_defaults=True).decode()
        return to_json(value, inf_nan_mode="null").decode()
    except PydanticSerializationError:
        return to_json(plain(value)).decode()
