"""The case viewer that the report and the labelling page share: its data and its files."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from calibrate.core.case import CONTENT, Case, ToolCall, Turn
from calibrate.core.images import WEB, mark

SCRIPTS = ("markdown.js", "viewer.js")
STYLES = ("theme.css", "viewer.css")
_NO_ROOM = "An image that this page has no room for."

Keep = Callable[[str], object]
"""What stands for a text in the data: the text itself, or its place in a shared list."""


def assets(*names: str) -> str:
    """These files of the package, one after the other."""
    return "".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def content(
    case: Case, keep: Keep = str, fits: Callable[[str], bool] = bool
) -> dict[str, list[Any]]:
    """For each field that the case has, what `passages` in viewer.js draws. No id or metadata."""

    def image(source: str) -> dict[str, object]:
        if source.startswith(WEB):
            return {"missing": f"An image that this page does not fetch: {source}"}
        if not source.startswith("data:"):
            return {"missing": mark(source)}
        return {"image": keep(source)} if fits(source) else {"missing": _NO_ROOM}

    def item(one: str | Turn | ToolCall) -> object:
        if isinstance(one, Turn):
            return {
                "role": one.role,
                "text": keep(one.content),
                "images": list(map(image, one.images or ())),
                "calls": list(map(item, one.tools_called or ())),
            }
        if isinstance(one, ToolCall):
            return {
                "name": one.name,
                "given": keep(as_shown(one.arguments) if one.arguments else ""),
                "returned": None if one.output is None else keep(as_shown(one.output)),
                "failed": one.failed,
            }
        return keep(one)

    shown: dict[str, list[Any]] = {}
    for field in CONTENT:
        if isinstance(value := getattr(case, field), str):
            shown[field] = [keep(value)]
        elif value is not None:
            shown[field] = [image(one) if field == "images" else item(one) for one in value]
    in_turns = [call for turn in case.turns or () for call in turn.tools_called or ()]
    if in_turns and in_turns == case.tools_called:
        del shown["tools_called"]
    if case.images and any(turn.images == case.images for turn in case.turns or ()):
        del shown["images"]
    return shown


def as_shown(value: object) -> str:
    """A text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
