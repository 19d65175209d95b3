"""Argilla's records. Responses are labels, and suggestions are a judge's verdicts."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data import names
from calibrate.data.records import Item, Rating, Record
from calibrate.data.traces.logs import SESSIONS
from calibrate.data.traces.messages import Conversation, first_of, messages_in, recorded_image

NAME = "Argilla"


def recognises(first: Mapping[str, Any]) -> bool:
    return isinstance(first.get("fields"), dict) and {"responses", "suggestions"} <= first.keys()


def items(records: Iterable[Record]) -> Iterator[Item]:
    for row, record in records:
        labels = [
            Rating(response.get("user_id") or "human", response["value"], question)
            for question, responses in (record["responses"] or {}).items()
            for response in responses
            if response.get("status") not in ("draft", "discarded")
        ]
        # A suggestion's `score` is how sure the judge was, and no grade.
        verdicts = [
            Rating(suggestion.get("agent") or "judge", suggestion["value"], question)
            for question, suggestion in (record["suggestions"] or {}).items()
        ]
        yield Item(row, row, _case(record), labels, verdicts)


def _case(record: Mapping[str, Any]) -> dict[str, Any]:
    """The dataset's owner names the fields, so a chat and an image are known by their values."""
    case: dict[str, Any] = {"id": record["id"]}
    talk = Conversation()
    for name, value in record["fields"].items():
        if not talk.turns and (messages := messages_in(value)):
            talk = Conversation(messages)
        elif isinstance(value, str) and value.startswith("data:image/"):
            case.setdefault("images", []).append(recorded_image(value))
        else:
            case[name] = value
    if talk.turns:
        answer = names.find(names.CASE_FIELDS["actual_output"], list(case))
        if answer and case[answer] and talk.answer is None:
            talk.add({"role": "assistant", "content": case[answer]})
        if not names.find(names.CASE_FIELDS["input"], list(case)):
            case["input"] = talk.question
        case |= {"turns": talk.turns} | ({} if answer else {"actual_output": talk.answer})
    metadata = record.get("metadata") or {}
    session = first_of(metadata, SESSIONS)
    return case | {"metadata": metadata if session is None else {"group": session, **metadata}}
