"""Inspect's JSON logs. Each scorer is a judge, and each epoch a repeat."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data.records import Item, Rating, Record

NAME = "Inspect"
ON_REPEATS = "An epoch runs the application again too, so this jitter is not the judge's alone."
_GRADES = {"C": "correct", "I": "incorrect", "P": "partial", "N": "incorrect"}


def recognises(first: Mapping[str, Any]) -> bool:
    return isinstance(first.get("eval"), dict) and "status" in first


def items(records: Iterable[Record]) -> Iterator[Item]:
    samples = (sample for _, log in records for sample in log.get("samples") or ())
    for row, sample in enumerate(samples, 1):
        asked, target = sample["input"], sample.get("target")
        if isinstance(asked, list):
            asked = "\n".join(_text(turn) for turn in asked if turn["role"] == "user")
        choices = (sample.get("output") or {}).get("choices")
        case = {
            "id": sample["id"],
            "input": asked,
            "actual_output": _text(choices[0]["message"]) if choices else None,
            "expected_output": " | ".join(target) if isinstance(target, list) else target or None,
            "metadata": sample.get("metadata"),
        }
        yield Item(row, row, case, verdicts=list(_verdicts(sample.get("scores") or {})))


def _verdicts(scores: Mapping[str, Any]) -> Iterator[Rating]:
    for scorer, score in scores.items():
        whole = score["value"]
        for part, value in whole.items() if isinstance(whole, dict) else [("", whole)]:
            label = _GRADES.get(value, value) if isinstance(value, str) else value
            yield Rating(
                f"{scorer}/{part}" if part else scorer, label, reason=score.get("explanation")
            )


def _text(message: Mapping[str, Any]) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")
