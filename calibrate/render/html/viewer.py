"""The case viewer that the report and the labelling page share: its data and its files."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from calibrate.core.case import CONTENT, Case, ToolCall, Turn
from calibrate.core.images import WEB, mark

SCRIPTS = ("markdown.js", "viewer.js")
STYLES = ("theme.css", "viewer.css")

Keep = Callable[[str], object]
"""What stands for a text in the data: the text itself, or its place in a shared list."""


def assets(*names: str) -> str:
    """These files of the package, one after the other."""
    return "".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def content(case: Case, keep: Keep = str) -> dict[str, list[Any]]:
    """For each field that the case has, what `passages` in viewer.js draws. No id or metadata."""
    shown: dict[str, list[Any]] = {}
    for field in CONTENT:
        if isinstance(value := getattr(case, field), str):
            shown[field] = [keep(value)]
        elif value is not None:
            shown[field] = [(_image if field == "images" else _item)(one, keep) for one in value]
    in_turns = [call for turn in case.turns or () for call in turn.tools_called or ()]
    if in_turns and in_turns == case.tools_called:
        del shown["tools_called"]
    return shown


def _item(item: str | Turn | ToolCall, keep: Keep) -> object:
    if isinstance(item, Turn):
        return {
            "role": item.role,
            "text": keep(item.content),
            "images": [_image(image, keep) for image in item.images or ()],
            "calls": [_item(call, keep) for call in item.tools_called or ()],
        }
    if isinstance(item, ToolCall):
        return {
            "name": item.name,
            "given": keep(as_shown(item.arguments) if item.arguments else ""),
            "returned": None if item.output is None else keep(as_shown(item.output)),
            "failed": item.failed,
        }
    return keep(item)


def _image(image: str, keep: Keep) -> dict[str, object]:
    if image.startswith(WEB):
        return {"missing": f"An image that this page does not fetch: {image}"}
    return {"image": keep(image)} if image.startswith("data:") else {"missing": mark(image)}


def as_shown(value: object) -> str:
    """A text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
