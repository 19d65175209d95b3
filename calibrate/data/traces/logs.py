"""One logged conversation a record: OpenAI's chat and Responses APIs, and Anthropic's messages."""

from collections.abc import Mapping
from typing import Any

from calibrate.core.times import iso_time, seconds_of
from calibrate.data import names
from calibrate.data.traces.messages import (
    Conversation,
    Fields,
    decoded,
    first_of,
    is_message,
    messages_in,
)

SESSIONS = ("session_id", "sessionId", "conversation_id", "conversationId", "thread_id")

_KEYS = frozenset(("messages", "request", "body", "model", "instructions", "object"))
_TIMES = ("time", "timestamp", "created_at", "created")
_EXCHANGE = {"messages", "input", "output", "system", "instructions", "request", "response", "body"}
_EXCHANGE |= {"choices", "tools", "text", "prompt", "output_text", "content", "role"}


def may_be_log(record: Mapping[str, Any]) -> bool:
    """A test that is quick enough for every row of a large file of plain cases."""
    return not _KEYS.isdisjoint(record) or list in map(type, map(record.get, ("input", "output")))


def conversation_in(record: Mapping[str, Any]) -> Fields | None:
    """The record with its messages as a case's fields, or None if it is no logged conversation."""
    request = _body(first_of(record, ("request", "body"))) or record
    if (asked := _asked(request, record)) is None:
        return None
    response = _body(record.get("response")) or record
    said = {key: decoded(response.get(key)) for key in ("choices", "output")}
    replies = [response] if response.get("role") == "assistant" else messages_in(said)
    answer_at = names.find(names.CASE_FIELDS["actual_output"], list(record))
    if not replies and answer_at and isinstance(answer := record[answer_at], str):
        replies = [] if asked[-1].get("content") == answer else [_said("assistant", answer)]
    talk = Conversation([*asked, *replies])
    rest = {key: value for key, value in record.items() if key not in _EXCHANGE | {answer_at}}
    own = decoded(first_of({**request, **record}, ("metadata",)))
    known = {**response, **request, **record, **(own if isinstance(own, dict) else {})}
    time = seconds_of(first_of(known, _TIMES))
    about = {
        "time": None if time is None else iso_time(time),
        "group": first_of(known, ("group", *SESSIONS)),
        "model": known.get("model"),
    }
    if "custom_id" in rest:
        rest["id"] = rest.pop("custom_id")
    return rest | {
        "input": talk.question,
        "actual_output": talk.answer,
        "turns": talk.turns or None,
        "images": talk.images or record.get("images"),
        "tools_called": talk.calls() if talk.turns else None,
        "metadata": (own if isinstance(own, dict) else {})
        | {key: value for key, value in about.items() if value is not None},
    }


def _asked(request: Mapping[str, Any], record: Mapping[str, Any]) -> list[Any] | None:
    system = first_of(request, ("system", "instructions"))
    opening = [_said("system", system)] if system else []
    if messages := messages_in(decoded(request.get("messages"))):
        # Beside a question of its own, `messages` is just one more column.
        own = names.find(f"{names.CASE_FIELDS['input']} turns", list(record))
        return None if own and record[own] is not None else [*opening, *messages]
    given, output = request.get("input"), decoded(record.get("output"))
    answered = isinstance(output, list) and any(is_message(o) and "type" in o for o in output)
    sure = answered or request is not record or record.get("object") == "response"
    if not sure and names.find(names.CASE_FIELDS["actual_output"], list(record)):
        return None
    if items := messages_in(decoded(given)):
        calls = any("role" not in item for item in items)
        return [*opening, *items] if sure or calls or not _KEYS.isdisjoint(record) else None
    return [*opening, _said("user", given)] if sure and (given or answered) else None


def _body(part: Any) -> Mapping[str, Any] | None:
    part = decoded(part)
    return _body(part.get("body")) or part if isinstance(part, dict) else None


def _said(role: str, content: Any) -> Fields:
    return {"role": role, "content": content}
