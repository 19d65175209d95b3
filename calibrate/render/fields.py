"""A case's content as titled passages, for a page or a sheet."""

import json

from calibrate.core.case import CONTENT, Case, ToolCall, Turn
from calibrate.core.images import WEB, mark
from calibrate.core.redaction import redact

TITLES = {
    "input": "Input",
    "images": "Images",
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
        field: [redact(value)]
        if isinstance(value, str)
        else list(map(redact, map(_image if field == "images" else _text, value)))
        for field, value in values
        if value is not None
    }


def _image(image: str) -> str:
    return f"[image at {image}]" if image.startswith(WEB) else mark(image)


def _text(item: str | Turn | ToolCall) -> str:
    if isinstance(item, Turn):
        lines = [
            item.content,
            *map(_image, item.images or ()),
            *map(_text, item.tools_called or ()),
        ]
        return f"{item.role}: " + "\n".join(filter(None, lines))
    if isinstance(item, ToolCall):
        said = ["failed:"] if item.failed else []
        said += [] if item.output is None else [_json(item.output)]
        returned = f"\n→ {' '.join(said)}" if said else ""
        return f"{item.name}({_json(item.arguments) if item.arguments else ''}){returned}"
    return item


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
