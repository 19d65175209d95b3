"""How a request is sent, beyond what it asks. None of this is part of a reply's key."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]

Breakpoint = Literal["system", "examples", "prompt"]
"""Where a cached prefix ends: after the system messages, before the last message, or after it."""


class Delivery(NamedTuple):
    samples: int = 1
    most_tokens: int | None = None
    """A bound on the reply, for a cost cap."""
    breakpoints: frozenset[Breakpoint] | None = None
    """What to have cached. With None, the request says nothing of caching."""


PLAINLY = Delivery()


class CacheTerms(NamedTuple):
    """The rules of a provider's prompt cache."""

    least_tokens: int
    seconds: float
    charges: bool = True
    """Whether a write costs extra, in which case a request can ask for one or decline it."""


CLAUDE_CACHE = CacheTerms(512, 300.0)
GPT_CACHE = CacheTerms(1024, 1800.0)
AUTOMATIC_CACHE = CacheTerms(1024, 300.0, charges=False)
CLAUDE_MARK = {"cache_control": {"type": "ephemeral"}}
GPT_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def system_count(messages: Any) -> int:
    """How many system messages open a conversation."""
    turns = (at for at, one in enumerate(messages) if one["role"] not in ("system", "developer"))
    return next(turns, len(messages))


def marked(content: Any, mark: Mapping[str, Any]) -> Any:
    """A message's content, with `mark` on its last part. The model reads the same text."""
    if not content:
        return content
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*parts[:-1], {**parts[-1], **mark}]


def with_marks(
    messages: list[Json], breakpoints: frozenset[Breakpoint], mark: Mapping[str, Any]
) -> list[Json]:
    ends = {
        "system": system_count(messages) - 1,
        "examples": len(messages) - 2,
        "prompt": len(messages) - 1,
    }
    chosen = {ends[name] for name in breakpoints}
    return [
        {**one, "content": marked(one.get("content"), mark)} if at in chosen else one
        for at, one in enumerate(messages)
    ]
