"""promptfoo's JSON results. Each assertion is a judge, and a rating in its viewer is a label."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.records import Item, Rating, Record

NAME = "promptfoo"


def recognises(first: Mapping[str, Any]) -> bool:
    results = first.get("results")
    return (isinstance(results, dict) and "results" in results) or (
        "testIdx" in first and "promptIdx" in first
    )


def items(records: Iterable[Record]) -> Iterator[Item]:
    results = [
        result
        for _, record in records
        for result in (record["results"]["results"] if "results" in record else [record])
    ]
    several = len({result.get("promptIdx") for result in results}) > 1
    for row, result in enumerate(results, 1):
        test = result.get("testCase") or {}
        case = {**(result.get("vars") or test.get("vars") or {})}
        case["metadata"] = {**(test.get("metadata") or {})}
        if not names.find(names.CASE_FIELDS["input"], list(case)):
            case["input"] = (result.get("prompt") or {}).get("raw")
        if (output := (result.get("response") or {}).get("output")) is not None:
            case["actual_output"] = output if isinstance(output, str) else cell_text(output)
        # Each prompt and provider gives its own answer to a test, and so is a case of its own.
        suffix = f"/{result.get('promptIdx')}" if several else ""
        for fields in (case, case["metadata"]):
            if suffix and (header := names.find(names.CASE_FIELDS["id"], list(fields))):
                fields[header] = f"{fields[header]}{suffix}"
        ratings = list(_ratings(result.get("gradingResult") or {}))
        labels = [rating for rating in ratings if rating.rater == "human"]
        verdicts = [rating for rating in ratings if rating.rater != "human"]
        yield Item(row, f"{result.get('testIdx', row - 1)}{suffix}", case, labels, verdicts)


def _ratings(grading: Mapping[str, Any]) -> Iterator[Rating]:
    """Never the row's own `success`, which a person's rating overwrites."""
    seen: Counter[str] = Counter()
    for part in grading.get("componentResults") or [grading]:
        if not (assertion := part.get("assertion")):
            continue
        kind = assertion["type"]
        name = kind if kind == "human" else assertion.get("metric") or kind
        seen[name] += kind != "human"
        yield Rating(
            name if seen[name] < 2 else f"{name} {seen[name]}",
            "pass" if part["pass"] else "fail",
            score=part.get("score"),
            reason=part.get("reason"),
            error="grader_error" if (part.get("metadata") or {}).get("graderError") else None,
        )
