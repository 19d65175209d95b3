"""A case's content as titled passages, for a page or a sheet."""

import json

from calibrate.core.case import CONTENT, Case, ToolCall, Turn

TITLES = {
    "input": "Input",
    "context": "Context",
    "retrieval_context": "Retrieved context",
    "turns": "Conversation",
    "expected_tools": "Expected tools",
    "tools_called": "Tools called",
    "expected_output": "Reference answer",
    "actual_output": "Answer",
    "alternative_output": "Other answer",
}


def passages(case: Case) -> dict[str, list[str]]:
    """The text of each field that the case has. Never its id or metadata."""
    values = ((field, getattr(case, field)) for field in CONTENT)
    return {
        field: [value] if isinstance(value, str) else list(map(_text, value))
        for field, value in values
        if value is not None
    }


def _text(item: str | Turn | ToolCall) -> str:
    if isinstance(item, Turn):
        return f"{item.role}: {item.content}"
    if isinstance(item, ToolCall):
        returned = "" if item.output is None else f"\n→ {_json(item.output)}"
        return f"{item.name}({_json(item.arguments) if item.arguments else ''}){returned}"
    return item


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
