"""The store's schema, as numbered steps. A released step is never edited: add another."""

import json
import math
from collections.abc import Callable, Iterator
from itertools import repeat
from sqlite3 import Connection
from typing import Any

from calibrate.tracing.values import encodable

Json = dict[str, Any]

_RATING = """
    case_id TEXT NOT NULL,
    rater TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    shown_order TEXT NOT NULL,
    problem TEXT NOT NULL,
    reason TEXT NOT NULL,
    label TEXT,
    value REAL,
    score REAL,
    uncut REAL
"""


def snapshots_to_rows(connection: Connection) -> None:
    """Turn each judge's newest calibration, which format 1 kept as tagged JSON, into rows."""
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


MIGRATIONS: tuple[tuple[str | Callable[[Connection], None], ...], ...] = (
    (
        """CREATE TABLE generations (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            scope TEXT NOT NULL,
            opened_at REAL NOT NULL,
            finished INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX generations_by_scope ON generations (scope, id)",
        """CREATE TABLE replies (
            id INTEGER PRIMARY KEY,
            generation INTEGER NOT NULL REFERENCES generations (id),
            key TEXT NOT NULL,
            case_id TEXT NOT NULL,
            repeat INTEGER NOT NULL,
            received_at REAL NOT NULL,
            seconds REAL NOT NULL,
            text TEXT NOT NULL,
            stop TEXT NOT NULL,
            model TEXT NOT NULL,
            response_id TEXT NOT NULL,
            input_tokens INTEGER,
            output_tokens INTEGER,
            cost_usd REAL,
            details TEXT
        )""",
        "CREATE INDEX replies_by_key ON replies (generation, key)",
        """CREATE TABLE batched (
            batch TEXT NOT NULL,
            custom_id TEXT NOT NULL,
            submitted_at REAL NOT NULL,
            model TEXT NOT NULL,
            generation INTEGER NOT NULL REFERENCES generations (id),
            key TEXT NOT NULL,
            case_id TEXT NOT NULL,
            repeat INTEGER NOT NULL,
            refused TEXT NOT NULL,
            PRIMARY KEY (batch, custom_id)
        )""",
        "CREATE INDEX batched_by_key ON batched (generation, key)",
        """CREATE TABLE test_runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            kind TEXT NOT NULL,
            identifier TEXT,
            started_at REAL NOT NULL,
            git_commit TEXT,
            dataset TEXT,
            dataset_version TEXT,
            judges TEXT NOT NULL,
            seconds REAL,
            cost_usd REAL,
            summary TEXT NOT NULL
        )""",
        """CREATE TABLE test_cases (
            id INTEGER PRIMARY KEY,
            test_run_id INTEGER NOT NULL REFERENCES test_runs (id),
            name TEXT NOT NULL,
            content TEXT NOT NULL,
            outcome TEXT NOT NULL,
            blocking INTEGER NOT NULL,
            message TEXT NOT NULL,
            item_id TEXT NOT NULL,
            position INTEGER NOT NULL,
            repeat INTEGER NOT NULL,
            part INTEGER NOT NULL,
            seconds REAL,
            input TEXT AS (json_extract(content, '$.input')),
            actual_output TEXT AS (json_extract(content, '$.actual_output')),
            expected_output TEXT AS (json_extract(content, '$.expected_output'))
        )""",
        "CREATE INDEX test_cases_by_run ON test_cases (test_run_id, position)",
        """CREATE TABLE metric_data (
            test_run_id INTEGER NOT NULL REFERENCES test_runs (id),
            test_case_id INTEGER NOT NULL REFERENCES test_cases (id),
            name TEXT NOT NULL,
            outcome TEXT NOT NULL,
            score REAL,
            threshold REAL NOT NULL,
            label TEXT,
            reason TEXT NOT NULL,
            error TEXT,
            span_id TEXT,
            steps TEXT,
            success INTEGER AS (outcome = 'passed')
        )""",
        "CREATE INDEX metric_data_by_case ON metric_data (test_case_id)",
        """CREATE TABLE traces (
            id TEXT PRIMARY KEY,
            test_run_id INTEGER NOT NULL REFERENCES test_runs (id),
            test_case_id INTEGER NOT NULL UNIQUE REFERENCES test_cases (id)
        )""",
        """CREATE TABLE spans (
            trace_id TEXT NOT NULL REFERENCES traces (id),
            id TEXT NOT NULL,
            parent_id TEXT,
            name TEXT NOT NULL,
            type TEXT NOT NULL,
            started_at REAL NOT NULL,
            seconds REAL,
            error TEXT,
            input TEXT NOT NULL,
            output TEXT NOT NULL,
            attributes TEXT NOT NULL
        )""",
        "CREATE INDEX spans_by_trace ON spans (trace_id)",
        """CREATE TABLE dataset_items (
            id TEXT PRIMARY KEY,
            dataset TEXT NOT NULL,
            input TEXT,
            expected_output TEXT,
            metadata TEXT
        )""",
        """CREATE TABLE calibrations (
            test_run_id INTEGER PRIMARY KEY REFERENCES test_runs (id),
            judge TEXT NOT NULL,
            criterion TEXT,
            fingerprint TEXT,
            kappa REAL,
            kappa_low REAL,
            kappa_high REAL,
            cases INTEGER NOT NULL,
            verdict TEXT,
            gate TEXT,
            snapshot TEXT
        )""",
    ),
    (
        "ALTER TABLE calibrations RENAME COLUMN snapshot TO details",
        "ALTER TABLE calibrations ADD COLUMN gold_set TEXT",
        "ALTER TABLE calibrations ADD COLUMN complete INTEGER NOT NULL DEFAULT 0",
        f"""CREATE TABLE verdicts (
            test_run_id INTEGER NOT NULL REFERENCES test_runs (id), {_RATING}
        )""",
        "CREATE INDEX verdicts_by_run ON verdicts (test_run_id)",
        f"CREATE TABLE gold_labels (gold_set TEXT NOT NULL, {_RATING})",
        "CREATE INDEX gold_labels_by_set ON gold_labels (gold_set)",
        """CREATE TABLE gold_cases (
            gold_set TEXT NOT NULL,
            case_id TEXT NOT NULL,
            content TEXT,
            case_group TEXT,
            stratum TEXT,
            weight REAL
        )""",
        "CREATE INDEX gold_cases_by_set ON gold_cases (gold_set)",
        snapshots_to_rows,
    ),
)
