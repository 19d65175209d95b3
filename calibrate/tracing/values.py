"""An application's arguments and results, copied as JSON-like values."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from itertools import count, islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

HIDDEN = "[hidden]"
MOST_VALUES = 10_000
_DEEPEST = 20
_CREDENTIAL = re.compile(
    r"(api|private|secret|access)[_-]?key$|secret$|password$|authorization$|cookie$|credentials?$"
    r"|^token$|(access|api|auth|bearer|refresh|session)[_-]?token$",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")


def plain(value: Any) -> Any:
    """A copy that later changes cannot reach, the same in every process, without credentials."""
    seen = count()

    def copy(item: Any, depth: int) -> Any:
        if next(seen) > MOST_VALUES or depth > _DEEPEST:
            return "..."
        if isinstance(item, Enum):
            return copy(item.value, depth)
        if item is None or isinstance(item, int):
            return item
        if isinstance(item, float):
            return float(item) if math.isfinite(item) else None
        if isinstance(item, str | date | time | Decimal | UUID | PurePath):
            return encodable(str(item))
        if isinstance(item, list | tuple | set | frozenset):
            items = [copy(one, depth + 1) for one in islice(item, max(0, MOST_VALUES - next(seen)))]
            return sorted(items, key=repr) if isinstance(item, set | frozenset) else items
        if (parts := _parts(item)) is not None:
            return {
                (name := encodable(str(key))): (
                    HIDDEN if _CREDENTIAL.search(name) else copy(part, depth + 1)
                )
                for key, part in islice(parts.items(), max(0, MOST_VALUES - next(seen)))
            }
        if type(item).__module__ == "numpy" and getattr(item, "size", math.inf) <= MOST_VALUES:
            return copy(item.tolist(), depth + 1)
        return encodable(_ADDRESS.sub("", repr(item)[:1000]))

    try:
        return copy(value, 0)
    except Exception:  # a broken __repr__ is no reason to break the application
        return f"<{type(value).__name__}>"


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
