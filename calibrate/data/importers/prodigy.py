"""Prodigy's JSON Lines, of binary and of choice tasks."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data.records import Item, Rating, Record

NAME = "Prodigy"
_ANSWERS = ("accept", "reject", "ignore")


def recognises(first: Mapping[str, Any]) -> bool:
    return "_task_hash" in first and first.get("answer") in _ANSWERS


def items(records: Iterable[Record]) -> Iterator[Item]:
    for row, task in records:
        label = None if task["answer"] == "ignore" else task["answer"]
        if "options" in task or "accept" in task:
            chosen = task.get("accept") or () if label == "accept" else ()
            label = " + ".join(sorted(map(str, chosen)))
        by = task.get("_annotator_id") or task.get("_session_id") or "human"
        own = ("answer", "accept", "options", "label", "meta")
        case = {key: value for key, value in task.items() if key[:1] != "_" and key not in own}
        case["metadata"] = task.get("meta")
        yield Item(row, task["_task_hash"], case, [Rating(by, label, task.get("label"))])
