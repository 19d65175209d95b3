"""Langfuse's export of scores, as JSON, JSON Lines or CSV. It holds no case text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data.records import Item, Rating, Record

NAME = "Langfuse"


def recognises(first: Mapping[str, Any]) -> bool:
    return {"traceId", "name", "source"} <= first.keys()


def items(records: Iterable[Record]) -> Iterator[Item]:
    for row, score in records:
        # A category's `value` is only its position in the list of categories.
        named = score.get("dataType") != "NUMERIC" and score.get("stringValue")
        value = named or score.get("value")
        case = {"id": score.get("observationId") or score.get("traceId") or score["sessionId"]}
        if score["source"] == "ANNOTATION":
            # `userId` is the application's user, who labelled nothing.
            by = score.get("authorUserName") or score.get("authorUserId") or "human"
            yield Item(row, row, case, labels=[Rating(by, value, score["name"])])
        else:
            verdict = Rating(score["name"], value, reason=score.get("comment"))
            yield Item(row, row, case, verdicts=[verdict])
