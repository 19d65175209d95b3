"""Reading a team's prompt from the files that it already keeps it in."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.data.files import read_text
from calibrate.metrics.prompts import beside, read_template


def read_messages(path: Path) -> Any:
    """The messages in a JSON or YAML file. Any other file is the text of one user message."""
    suffix = path.suffix.lower()
    if suffix not in (".json", ".yaml", ".yml"):
        return [{"role": "user", "content": read_template(path)}]
    text, problems = read_text(path), (ValueError, RecursionError)
    if suffix == ".json":
        try:
            document = json.loads(text)
        except problems as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from None
    else:
        import yaml

        try:
            if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > 16:
                raise ValueError("it has more than 16 aliases")  # which could expand without end
            document = yaml.safe_load(text)
        except (yaml.YAMLError, *problems) as error:
            raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(document, dict):
        return document
    if others := [key for key in document if key != "messages"]:
        raise InputError(
            f"{path} must hold a list of messages and no more; it also has {others[0]!r}. "
            "The model and its params go in calibrate.toml."
        )
    return document.get("messages")


def with_content(messages: Any, folders: Sequence[Path]) -> Any:
    """The messages, each with the text of its `content_file`, found in one of `folders`."""

    def read(message: Any) -> Any:
        if not isinstance(message, dict) or "content_file" not in message:
            return message
        if "content" in message:
            raise InputError("give a message content or content_file, not both.")
        text = read_template(beside(str(message["content_file"]), folders))
        return {k: v for k, v in message.items() if k != "content_file"} | {"content": text}

    return list(map(read, messages)) if isinstance(messages, list) else messages
