"""An application's arguments and results, copied as JSON-like values."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from itertools import count, islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

MOST_VALUES = 10_000
TEXT_KEYS = ("page_content", "text", "content")
_DEEPEST = 20
_CREDENTIAL = re.compile(
    r"(api|private|secret|access)[_-]?key$|secret$|password$|authorization$|cookie$|credentials?$"
    r"|^token$|(access|api|auth|bearer|refresh|session)[_-]?token$",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")


class Hidden(str):
    """Stands for a credential in whatever is stored or shown."""

    secret: Any = None


class Partial(str):
    """Stands for something that could not be copied, and so must not be scored."""


def plain(value: Any, most: int = MOST_VALUES) -> Any:
    """A copy that later changes cannot reach, the same in every process, without credentials."""
    seen = count()

    def hidden(item: Any, depth: int) -> Hidden:
        mask = Hidden("[hidden]")
        mask.secret = copy(item, depth)
        return mask

    def copy(item: Any, depth: int) -> Any:
        if (room := most - next(seen)) < 0 or depth > _DEEPEST:
            return Partial("...")
        if isinstance(item, Enum):
            return copy(item.value, depth)
        if item is None or isinstance(item, int):
            return item
        if isinstance(item, float):
            return float(item) if math.isfinite(item) else None
        if isinstance(item, str | date | time | Decimal | UUID | PurePath):
            return encodable(str(item))
        if isinstance(item, list | tuple | set | frozenset):
            items = [copy(one, depth + 1) for one in islice(item, room + 1)]
            return sorted(items, key=repr) if isinstance(item, set | frozenset) else items
        if (parts := _parts(item)) is not None:
            return {
                (name := encodable(str(key))): (hidden if _CREDENTIAL.search(name) else copy)(
                    part, depth + 1
                )
                for key, part in islice(parts.items(), room + 1)
            }
        if type(item).__module__ == "numpy" and getattr(item, "size", math.inf) <= most:
            return copy(item.tolist(), depth + 1)
        for text in map(getattr(item, "__dict__", {}).get, TEXT_KEYS):
            if isinstance(text, str):
                return encodable(text)
        return Partial(encodable(_ADDRESS.sub("", repr(item)[:1000])))

    try:
        return copy(value, 0)
    except Exception:  # a broken __repr__ is no reason to break the application
        return Partial(f"<{type(value).__name__}>")


def with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A plain value with `change` applied to every text in it."""
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def revealed(value: Any) -> Any:
    """A plain value with its credentials, for a metric to check."""
    return with_texts(value, lambda text: revealed(text.secret) if type(text) is Hidden else text)


def scored_text(value: Any) -> str | None:
    """A plain value as the text that it really had. None if some of that was not copied."""
    lost: list[bool] = []
    with_texts(whole := revealed(value), lambda text: lost.append(isinstance(text, Partial)))
    return None if whole is None or any(lost) else as_text(whole)


def joined(chunks: list[Any]) -> str | None:
    """A stream's text. The SDKs end theirs with a chunk of None."""
    texts = [scored_text(chunk) for chunk in chunks if chunk is not None]
    return None if None in texts else "".join(filter(None, texts))


def as_text(value: Any) -> str:
    """A plain value as text: itself, or JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def encodable(text: str) -> str:
    """Text without halves of surrogate pairs, which no encoding can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _parts(item: Any) -> Mapping[Any, Any] | None:
    if isinstance(item, Mapping):
        return item
    if is_dataclass(item) and not isinstance(item, type):
        return {field.name: getattr(item, field.name) for field in fields(item) if field.repr}
    return dict(item) if hasattr(type(item), "model_fields") else None
