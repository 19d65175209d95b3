"""Hashes, and the pinned lists of fields that they are made from.

Stored replies, locks and waivers depend on these hashes, so a list here is never edited. A field
that a class gains later is in no list, and counts only where it differs from its default.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import MISSING, Field, fields
from functools import cache
from operator import attrgetter
from typing import Any

REQUEST_FIELDS = ("prompt", "system", "schema", "choices", "hypothesis", "logprobs")
TURN_FIELDS = ("role", "content")
TOOL_FIELDS = ("name", "arguments", "output")
QUESTION_FIELDS = ("input", "expected_output", "context", "expected_tools")
"""What a case asks and expects, as against what the application answers."""
METRIC_FIELDS = {
    "AgentLoopDetection": ("limit", "similarity"),
    "Contains": ("text", "mode", "ignore_case"),
    "CriteriaMetric": ("criteria", "fields", "template"),
    "Entailment": ("evidence",),
    "ExactMatch": ("ignore_case",),
    "GEval": ("steps", "bands", "scale", "pass_label", "weighted"),
    "JsonCorrectness": ("schema",),
    "Pairwise": ("ties",),
    "PatternMatch": ("pattern", "mode", "ignore_case"),
    "PromptAlignment": ("instructions",),
    "Proposer": ("examples",),
    "RoleAdherence": ("role",),
    "Rubric": ("scale", "pass_label"),
    "SteppedMetric": ("templates",),
    "Summarization": ("points",),
    "ToolCorrectness": ("arguments", "outputs", "ordered", "allow_extra"),
}
"""By the built-in class that declares them, the settings that a fingerprint always holds."""

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_request_values = attrgetter(*REQUEST_FIELDS)


def digest(content: object, length: int = 16) -> str:
    """Hash JSON-like content to `length` hex digits."""
    return hashlib.sha256(_encode(content).encode()).hexdigest()[:length]


def digest_rows(rows: Iterable[tuple[object, ...]]) -> str:
    """Hash rows of plain values, without holding them all in memory."""
    whole = hashlib.sha256()
    for row in rows:
        whole.update(ascii(row).encode())
    return whole.hexdigest()[:16]


def request_key(model: str, slot: str, request: Any) -> str:
    """What a reply is stored under: the model's identity, the case's slot and the whole request."""
    key: list[object] = [model, slot, _request_values(request)]
    if added := added_fields(request, REQUEST_FIELDS):
        key.append(added)
    return digest(key, 32)


def pinned(record: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """A dataclass as it is stored: the fields in `names`, then any later field that is set."""
    return {name: getattr(record, name) for name in names} | added_fields(record, names)


def added_fields(record: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """The fields of a dataclass that are not in `names` and differ from their defaults."""
    defaults = _later_defaults(type(record), names)  # type: ignore[arg-type]
    return {name: value for name, unset in defaults if (value := getattr(record, name)) != unset}


def default_of(field: "Field[Any]") -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


@cache
def _later_defaults(kind: type, names: tuple[str, ...]) -> list[tuple[str, Any]]:
    return [(field.name, default_of(field)) for field in fields(kind) if field.name not in names]
