"""Putting a revised message back in the file where a team keeps it."""

import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.data.files import read_text


def with_message(path: Path, at: int, text: str) -> str:
    """A file of messages, with another content in one of them. YAML keeps its comments."""
    old, suffix = read_text(path), path.suffix.lower()
    if suffix == ".json":
        _listed(document := json.loads(old))[at]["content"] = text
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    if suffix not in (".yaml", ".yml"):
        return text
    import yaml

    root: Any = yaml.compose(old, yaml.SafeLoader)
    expected = yaml.safe_load(old)
    _listed(expected)[at]["content"] = text
    message = (root.value[0][1] if isinstance(root, yaml.MappingNode) else root).value[at]
    for key, node in message.value:
        start, end = node.start_mark.index, len(old[: node.end_mark.index].rstrip())
        block = "|-\n" + textwrap.indent(text, " " * (key.start_mark.column + 2))
        for form in (block, json.dumps(text, ensure_ascii=False)) if key.value == "content" else ():
            new = old[:start] + form + old[end:]
            try:
                if yaml.safe_load(new) == expected:
                    return new
            except yaml.YAMLError:  # a block cannot stand everywhere
                continue
    raise InputError(f"{path}: message {at + 1} cannot be changed alone, as it uses an alias.")


def _listed(document: Any) -> Sequence[dict[str, Any]]:
    messages: list[dict[str, Any]] = (
        document["messages"] if isinstance(document, dict) else document
    )
    return messages
