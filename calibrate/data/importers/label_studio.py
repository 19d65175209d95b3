"""Label Studio's JSON export, and its flat JSON-MIN and CSV exports."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.columns import Columns
from calibrate.data.records import Item, Rating, Record
from calibrate.data.table import Table

NAME = "Label Studio"
_ANSWERS = ("choices", "rating", "number")


def recognises(first: Mapping[str, Any]) -> bool:
    return isinstance(first.get("data"), dict) and isinstance(first.get("annotations"), list)


def items(records: Iterable[Record]) -> Iterator[Item]:
    tasks = list(records)
    every = (annotation for _, task in tasks for annotation in task["annotations"])
    questions = dict.fromkeys(question for one in every for question in _answers(one))
    for row, task in tasks:
        # A question that was passed over, or a task that was cancelled, is a missing label.
        labels = [
            Rating(_person(one), _answers(one).get(question), question, reason=_note(one))
            for one in task["annotations"]
            for question in questions
        ]
        verdicts = [
            Rating(prediction.get("model_version") or "prediction", answer, question)
            for prediction in task.get("predictions") or ()
            if isinstance(prediction, dict)  # some exports give only a prediction's id
            for question, answer in _answers(prediction).items()
        ]
        yield Item(row, task.get("id", row), task["data"], labels, verdicts)


def is_flat(first: Mapping[str, Any]) -> bool:
    """A flat export is an ordinary table, but for its ids and the way it writes a rating."""
    return "annotation_id" in first and "annotator" in first


def unwrapped(table: Table) -> Table:
    """A flat export with `[{"rating": 4}]` as 4."""
    columns = {
        header.removesuffix("[1].rating").removesuffix("[1].number"): column.map(_unwrapped)
        for header, column in table.columns.items()
    }
    return replace(table, columns=columns)


def flat_columns(table: Table) -> dict[str, str]:
    """A flat export's own id, and its question where only one column can be that."""
    found = {}
    if own := names.find(names.ROLES["id"], [header for header in table.columns if header != "id"]):
        found["id"] = own
    if len(questions := Columns(table, {}, sides=()).free) == 1:
        found["label"] = questions[0]
    return found


def _unwrapped(cell: str) -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if cell.startswith(("[{", "{")):
            value = json.loads(cell)
            return _answer(value[0] if isinstance(value, list) else value) or cell
    return cell


def _answers(annotation: Mapping[str, Any]) -> dict[str, str]:
    results = () if annotation.get("was_cancelled") else annotation.get("result") or ()
    found = {result.get("from_name"): _answer(result.get("value") or {}) for result in results}
    return {question: answer for question, answer in found.items() if answer}


def _answer(value: Mapping[str, Any]) -> str:
    answer = next((value[kind] for kind in _ANSWERS if kind in value), None)
    several = isinstance(answer, list)
    return " + ".join(sorted(map(cell_text, answer or ()))) if several else cell_text(answer)


def _note(annotation: Mapping[str, Any]) -> str:
    """What the annotator typed into any text box."""
    boxes = (one for one in annotation.get("result") or () if one.get("type") == "textarea")
    return " ".join(text for box in boxes for text in box["value"].get("text") or ())


def _person(annotation: Mapping[str, Any]) -> Any:
    by = annotation.get("completed_by")
    return (by.get("email") or by.get("id") if isinstance(by, dict) else by) or "human"
