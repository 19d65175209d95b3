"""promptfoo's JSON results. Each assertion is a judge, and a rating in its viewer is a label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.records import Item, Rating, Record

NAME = "promptfoo"
_OWN_CHECK = ("rubric", "g-eval", "closedqa", "javascript", "python")
"""In these kinds of assertion, `value` is the check itself and not what one test expects."""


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
    checks = _check_names(results)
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
        ratings = list(_ratings(result, checks))
        labels = [rating for rating in ratings if rating.rater == "human"]
        verdicts = [rating for rating in ratings if rating.rater != "human"]
        yield Item(row, f"{result.get('testIdx', row - 1)}{suffix}", case, labels, verdicts)


def _ratings(result: Mapping[str, Any], checks: Mapping[str, str]) -> Iterator[Rating]:
    """Never the row's own `success`, which a person's rating overwrites."""
    seen: Counter[str] = Counter()
    for assertion, part in _parts(result):
        kind = assertion["type"]
        name = assertion.get("metric") or checks.get(_check(assertion), kind)
        name = kind if kind == "human" else name
        seen[name] += kind != "human"
        graded = [part, *(part.get("componentResults") or ())]
        failed = any((one.get("metadata") or {}).get("graderError") for one in graded)
        yield Rating(
            name if seen[name] < 2 else f"{name} {seen[name]}",
            "pass" if part["pass"] else "fail",
            score=part.get("score"),
            reason=part.get("comment") or part.get("reason"),
            error="grader_error" if failed else None,
        )


def _parts(result: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], Mapping[str, Any]]]:
    """Each assertion with its outcome. A set of assertions counts too, if it has a name."""
    grading, test = result.get("gradingResult") or {}, result.get("testCase") or {}
    sets = (one for one in test.get("assert") or () if one.get("type") == "assert-set")
    for part in grading.get("componentResults") or [grading]:
        if assertion := part.get("assertion"):
            yield assertion, part
        elif part.get("componentResults"):
            whole = {**next(sets, {}), **((part.get("metadata") or {}).get("assertionSet") or {})}
            if whole.get("metric"):
                yield whole, part


def _check(assertion: Mapping[str, Any]) -> str:
    return cell_text([assertion.get(key) for key in ("type", "value", "provider")])


def _check_names(results: list[Mapping[str, Any]]) -> dict[str, str]:
    """Unnamed rubrics of one kind are a judge each, unless every test has a rubric of its own."""
    kinds: dict[str, dict[str, set[Any]]] = defaultdict(lambda: defaultdict(set))
    texts = {}
    for at, result in enumerate(results):
        for assertion, _ in _parts(result):
            if not assertion.get("metric") and assertion["type"].endswith(_OWN_CHECK):
                kinds[assertion["type"]][_check(assertion)].add(result.get("testIdx", at))
                texts[_check(assertion)] = " ".join(cell_text(assertion.get("value")).split())
    return {
        check: f"{kind} {number}: {texts[check][:30]}".strip()
        for kind, tests in kinds.items()
        if len(tests) > 1 and max(map(len, tests.values())) > 1
        for number, check in enumerate(tests, 1)
    }
