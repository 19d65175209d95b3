"""Langfuse's export of scores, as JSON, JSON Lines or CSV. It holds no case text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data import names
from calibrate.data.cells import parsed
from calibrate.data.records import Item, Rating, Record

NAME = "Langfuse"


def recognises(first: Mapping[str, Any]) -> bool:
    keys = {names.key(str(key)) for key in first}
    typed = "datatype" in keys and not keys.isdisjoint(("traceid", "subject"))
    return {"name", "source"} <= keys and (typed or "traceId" in first)


def items(records: Iterable[Record]) -> Iterator[Item]:
    # The web page writes camelCase, and a scheduled export snake_case.
    scores = [(row, {names.key(k): v for k, v in score.items()}) for row, score in records]
    scored: dict[Any, set[Any]] = defaultdict(set)
    for _, score in scores:
        trace, part = _subject(score)
        scored[trace].add(part)
    for row, score in scores:
        trace, part = _subject(score)
        # People mark the trace, and an evaluator its one generation. That is one case.
        whole = trace and None in scored[trace] and len(scored[trace]) <= 2
        case = {"id": trace if whole else part or trace or score["sessionid"]}
        # A category's `value` is only its position in the list of categories.
        named = score.get("datatype") != "NUMERIC" and score.get("stringvalue")
        value, reason = named or score.get("value"), score.get("comment")
        if score["source"] == "ANNOTATION":
            # `userId` is the application's user, who labelled nothing.
            by = score.get("authorusername") or score.get("authoruserid") or "human"
            yield Item(row, row, case, labels=[Rating(by, value, score["name"], reason=reason)])
        else:
            yield Item(row, row, case, verdicts=[Rating(score["name"], value, reason=reason)])


def _subject(score: Mapping[str, Any]) -> tuple[Any, Any]:
    """The trace that a score is on, and the observation or other part if it is on one."""
    if not (subject := parsed(score.get("subject"))):
        return score.get("traceid") or None, score.get("observationid") or None
    if subject["kind"] == "trace":
        return subject["id"], None
    return subject.get("traceId"), subject["id"]
