"""The store's schema, as numbered steps. A released step is never edited: add another."""

from collections.abc import Callable
from sqlite3 import Connection

from calibrate.store.snapshots import snapshots_to_rows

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
        """CREATE TABLE looks (
            criterion TEXT NOT NULL,
            judge TEXT NOT NULL,
            cases TEXT NOT NULL,
            PRIMARY KEY (criterion, judge, cases)
        )""",
        """CREATE TABLE estimates (
            judge TEXT NOT NULL,
            criterion TEXT NOT NULL,
            slice TEXT NOT NULL,
            split_by TEXT NOT NULL,
            part TEXT NOT NULL,
            estimated_at REAL NOT NULL,
            rate TEXT NOT NULL,
            value REAL AS (json_extract(rate, '$.value')),
            low REAL AS (json_extract(rate, '$.low')),
            high REAL AS (json_extract(rate, '$.high')),
            UNIQUE (judge, criterion, slice, split_by, part)
        )""",
        "CREATE TABLE run_queues (runs TEXT NOT NULL, metric TEXT NOT NULL, path TEXT PRIMARY KEY)",
        snapshots_to_rows,
        """CREATE TABLE judge_files (
            generation INTEGER NOT NULL REFERENCES generations (id),
            path TEXT NOT NULL,
            hash TEXT NOT NULL,
            PRIMARY KEY (generation, path)
        )""",
    ),
)
