"""The step from format 1, which kept each judge's newest calibration as tagged JSON, to rows."""

import json
import math
import sqlite3
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from calibrate.tracing.values import encodable

Json = dict[str, Any]


def snapshots_to_rows(connection: sqlite3.Connection) -> None:
    sql = "SELECT test_run_id, details FROM calibrations WHERE details NOT NULL"
    for run, snapshot in connection.execute(sql).fetchall():
        result, gold_set = json.loads(snapshot, object_hook=_untagged), f"run {run}"
        people, verdicts = result["reference"], result["verdicts"]
        for table, key, width, rows in (
            ("verdicts", run, 10, _rating_rows(verdicts)),
            ("gold_labels", gold_set, 10, _rating_rows(people["labels"])),
            ("gold_cases", gold_set, 5, _case_rows(result["texts"], people)),
        ):
            texts = ([encodable(v) if isinstance(v, str) else v for v in row] for row in rows)
            insert = f"INSERT INTO {table} VALUES (?{', ?' * width})"
            connection.executemany(insert, ((key, *row) for row in texts))
        params = (result["definition"] or {}).get("model", {}).get("params", {})
        details = {
            "version": 1,
            "scale": verdicts["scale"],
            "label_scale": people["labels"]["scale"],
            "threshold": verdicts["threshold"],
            "cuts": verdicts["cuts"],
            "weights": people["weights"],
            "consensus": people["consensus"],
            "usage": result["usage"] | {"seeded": params.get("seed") is not None},
            "definition": result["definition"],
            "notes": [["input", note] for note in result["notes"]],
            "min_kappa": 0.6,
        }
        connection.execute(
            "UPDATE calibrations SET details = ?, gold_set = ?, complete = 1 WHERE test_run_id = ?",
            (json.dumps(details), gold_set, run),
        )


def _untagged(found: Json) -> Any:
    match found.get("$calibrate"):
        case None:
            return found
        case "array":
            return found["value"][0]
        case "Column":
            return [found["value"]["values"][code] for code in found["value"]["codes"]]
    return found["value"]


def _rating_rows(ratings: Json) -> Iterator[tuple[Any, ...]]:
    levels, low = ratings["scale"]["levels"], ratings["scale"]["low"]
    numeric = ratings["scale"]["kind"] == "ordinal"
    numeric &= levels == [str(low + at) for at in range(len(levels))]

    def label(value: float) -> str | None:
        if math.isnan(value):
            return None
        return f"{value:.15g}" if numeric else str(levels[math.floor(value + 0.5) - low])

    return zip(
        *(ratings[name] for name in ("case", "rater", "repeat", "order", "problem", "reason")),
        map(label, ratings["value"]),
        *(ratings[name] or repeat(None) for name in ("value", "score", "uncut")),
        strict=False,
    )


def _case_rows(texts: Json, people: Json) -> Iterator[tuple[Any, ...]]:
    groups, sampled = people["groups"], people["sampled"]
    for case in {**texts, **groups, **sampled}:
        content = json.dumps(texts[case]) if case in texts else None
        yield case, content, groups.get(case), *sampled.get(case, (None, None))
