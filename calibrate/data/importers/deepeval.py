"""Reads DeepEval's test runs, and recognises its files of goldens."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data.records import Item, Rating, Record

NAME = "DeepEval"
_FIELDS = (
    *("input", "actualOutput", "expectedOutput", "context", "retrievalContext"),
    *("toolsCalled", "expectedTools", "turns"),
)


def recognises(first: Mapping[str, Any]) -> bool:
    return "testRunData" in first or isinstance(first.get("testCases"), list)


def items(records: Iterable[Record]) -> Iterator[Item]:
    for _, document in records:
        run = document.get("testRunData", document)
        tests = [*run["testCases"], *(run.get("conversationalTestCases") or ())]
        names = Counter(test.get("name") for test in tests)
        for row, test in enumerate(tests, 1):
            case = {field: test[field] for field in _FIELDS if field in test}
            case["metadata"] = test.get("additionalMetadata") or test.get("metadata")
            name = test.get("name")
            key = name if name and names[name] == 1 else f"{name or 'test'} #{row}"
            yield Item(row, key, case, verdicts=list(map(_verdict, test.get("metricsData") or ())))


def are_goldens(first: Mapping[str, Any]) -> bool:
    """Goldens join a context's passages with `|`, which in any other file is just text."""
    return {"input", "source_file"} <= first.keys() or {"scenario", "turns"} <= first.keys()


def _verdict(metric: Mapping[str, Any]) -> Rating:
    # `success` decides, since a high score has been the bad one for some metrics and releases.
    label = {True: "pass", False: "fail"}.get(metric.get("success", ""))
    name = metric["name"].removesuffix(" [GEval]").removesuffix(" (GEval)")
    return Rating(name, label, None, metric.get("score"), metric.get("reason"), metric.get("error"))
