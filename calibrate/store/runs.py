"""Stored runs and their results: explicit columns and strict JSON, read a page at a time."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.store.database import Database
from calibrate.tracing.values import plain

_EVALUATIONS = "kind IN ('evaluate', 'pytest')"
_COLUMNS = (
    "kind, identifier, started_at, git_commit, dataset, dataset_version, seconds, cost_usd, "
    "judges, summary"
)
CASE_COLUMNS = "name, content, outcome, blocking, message, item_id, position, repeat, part, seconds"
METRIC_COLUMNS = "name, outcome, score, threshold, label, reason, error, span_id, steps"
SPAN_COLUMNS = (
    "trace_id, id, parent_id, name, type, started_at, seconds, error, input, output, attributes"
)
_PAGE = 1000
_DRAWN = """
count(*) > 1 AND (count(DISTINCT content) > 1
    OR max(coalesce(actual_output, json_extract(content, '$.turns'),
        json_extract(content, '$.tools_called'))) IS NULL),
max(json_extract(content, '$.metadata.group'))"""
_TOTALS = f"""
SELECT '', name, max(item_id), sum(outcome = 'passed'), count(*), NULL, {_DRAWN} FROM test_cases
WHERE test_run_id = ?1 AND part = 0 AND outcome != 'skipped' GROUP BY name
UNION ALL
SELECT m.name, c.name, max(item_id), sum(success), count(*), avg(score), {_DRAWN}
FROM test_cases c JOIN metric_data m ON test_case_id = c.id
WHERE c.test_run_id = ?1 AND m.outcome != 'skipped' GROUP BY m.name, c.name
"""


@dataclass
class Run:
    """A row of `test_runs`. `kind` is evaluate, pytest, calibration or gate."""

    kind: str
    identifier: str | None = None
    started_at: float = field(default_factory=time.time)
    git_commit: str | None = None
    dataset: str | None = None
    dataset_version: str | None = None
    seconds: float | None = None
    """None for a run that did not reach its end."""
    cost_usd: float | None = 0.0
    judges: list[dict[str, Any]] = field(default_factory=list)
    """For each metric its `name` and `fingerprint`; for one that asks a model, its `standing`."""
    summary: dict[str, Any] = field(default_factory=dict)
    id: int | None = None

    @property
    def is_evaluation(self) -> bool:
        return self.kind in ("evaluate", "pytest")

    def header(self) -> dict[str, Any]:
        """All but its summary, as JSON."""
        names = [*_COLUMNS.split(", ")[:-1], "id"]
        started = datetime.fromtimestamp(self.started_at, UTC).isoformat(timespec="seconds")
        return {name: getattr(self, name) for name in names} | {"started_at": started}

    def save(self, database: Database) -> int:
        """Insert the run, or update it."""
        *simple, _, _ = (getattr(self, name) for name in _COLUMNS.split(", "))
        values = (self.id, *simple, as_json(self.judges), as_json(self.summary))
        sql = f"REPLACE INTO test_runs (id, {_COLUMNS}) VALUES ({', '.join('?' * len(values))})"
        database.execute(sql, values)
        self.id = self.id or int(database.execute("SELECT last_insert_rowid()")[0][0])
        return self.id


def _select(
    database: Database, where: str = "1", values: tuple[object, ...] = (), limit: int = -1
) -> list[Run]:
    """Runs that meet a condition in SQL, newest first. Reading never makes a store."""
    if not database.path.exists():
        return []
    sql = f"SELECT {_COLUMNS}, id FROM test_runs WHERE {where} ORDER BY id DESC LIMIT ?"
    return [
        Run(*row[:8], *map(json.loads, row[8:10]), row[10])  # type: ignore[call-arg]
        for row in database.execute(sql, (*values, limit))
    ]


def list_runs(database: Database, kind: str | None, limit: int | None) -> list[Run]:
    return _select(database, "kind = coalesce(?, kind)", (kind,), limit or -1)


def newest_evaluation(database: Database) -> Run | None:
    return next(iter(_select(database, _EVALUATIONS, limit=1)), None)


def previous_like(database: Database, run: Run) -> Run | None:
    """The last finished run before this one, of its kind and on its dataset."""
    alike = "id < ? AND kind = ? AND dataset IS ? AND seconds NOT NULL"
    return next(iter(_select(database, alike, (run.id, run.kind, run.dataset), 1)), None)


def find_run(database: Database, name: int | str) -> Run:
    """The run of this number, or else the newest whose identifier or commit begins so.

    A commit often has a gate too, which is then the second choice.
    """
    begins = "length(?1) >= 7 AND (instr(identifier, ?1) = 1 OR instr(git_commit, ?1) = 1)"
    for where in (
        "CAST(id AS TEXT) = ?1",
        "identifier = ?1",
        f"{begins} AND {_EVALUATIONS}",
        begins,
    ):
        if found := _select(database, where, (str(name),), 1):
            return found[0]
    raise InputError(f"{database.path} holds no run {name!r}. List them with: calibrate history")


def delete_runs(database: Database, ids: list[int]) -> None:
    """Remove runs and all that belongs to them. Replies stay, since they were paid for."""
    cases = "SELECT id FROM test_cases WHERE test_run_id = ?"
    traces = f"SELECT id FROM traces WHERE test_case_id IN ({cases})"
    with database.transaction():
        for rows in (
            f"spans WHERE trace_id IN ({traces})",
            f"traces WHERE test_case_id IN ({cases})",
            f"metric_data WHERE test_case_id IN ({cases})",
            "test_cases WHERE test_run_id = ?",
            "verdicts WHERE test_run_id = ?",
            "calibrations WHERE test_run_id = ?",
            "test_runs WHERE id = ?",
        ):
            database.execute_many(f"DELETE FROM {rows}", [(run,) for run in ids])
        database.execute(
            "DELETE FROM dataset_items WHERE id NOT IN (SELECT item_id FROM test_cases)"
        )
        used = "SELECT gold_set FROM calibrations WHERE gold_set NOT NULL"
        for table in ("gold_labels", "gold_cases"):
            database.execute(f"DELETE FROM {table} WHERE gold_set NOT IN ({used})")
    database.execute("VACUUM")


class Rows(NamedTuple):
    """One case's result in plain values, in the order of the columns above."""

    case: Sequence[Any]
    metrics: Sequence[Sequence[Any]]
    spans: Sequence[Sequence[Any]]


def item_id(case: Case) -> str:
    """A hash of what a case asks and expects, leaving out what the application answers."""
    tools: object = case.expected_tools and [
        {name: value for name, value in tool if name not in tool.unset_additions()}
        for tool in case.expected_tools
    ]
    asked = (case.input, case.expected_output, case.context, tools, case.user_messages())
    whole = as_json((*asked, case.images) if case.images else asked)
    return blake2b(whole.encode(), digest_size=8).hexdigest()


def as_json(value: Any) -> str:
    """Strict JSON of anything. A case is written without the fields that it leaves empty."""
    try:
        if isinstance(value, Case):
            return Case.__pydantic_serializer__.to_json(value, exclude_defaults=True).decode()
        return to_json(value, inf_nan_mode="null").decode()
    except PydanticSerializationError:
        return to_json(plain(value)).decode()


class CaseTotals(NamedTuple):
    """One case in one run, over its repeats."""

    item_id: str
    passes: int
    repeats: int
    score: float | None
    varied: bool = False
    """Whether its repeats are several answers, rather than one answer judged again."""
    group: object = None


def add_results(database: Database, run_id: int, batch: Sequence[Rows]) -> None:
    with database.transaction():
        ((first,),) = database.execute("SELECT coalesce(max(id), 0) + 1 FROM test_cases")
        numbered = list(enumerate(batch, first))
        traced = [(case, rows.spans) for case, rows in numbered if rows.spans]
        for table, columns, values in (
            (
                "test_cases",
                f"id, test_run_id, {CASE_COLUMNS}",
                [(case, run_id, *rows.case) for case, rows in numbered],
            ),
            (
                "metric_data",
                f"test_case_id, test_run_id, {METRIC_COLUMNS}",
                [(case, run_id, *row) for case, rows in numbered for row in rows.metrics],
            ),
            (
                "traces",
                "test_case_id, test_run_id, id",
                [(case, run_id, spans[0][0]) for case, spans in traced],
            ),
            ("spans", SPAN_COLUMNS, [row for _, spans in traced for row in spans]),
        ):
            database.insert(f"{table} ({columns})", values, len(columns.split(",")))


def add_items(database: Database, dataset: str, items: Sequence[Sequence[str | None]]) -> None:
    """Add (id, input, expected output, metadata) rows. An id is a hash, so none is added twice."""
    rows = [(item, dataset, *values) for item, *values in items]
    database.execute_many("INSERT OR IGNORE INTO dataset_items VALUES (?, ?, ?, ?, ?)", rows)


def _read(
    database: Database, run_id: int, where: str = "1", values: Sequence[object] = ()
) -> Iterator[Rows]:
    """A run's results in order, or those that meet a condition in SQL on `test_cases`."""
    after = (-1, 0)
    while page := database.execute(
        f"SELECT position, id, {CASE_COLUMNS} FROM test_cases WHERE test_run_id = ? "
        f"AND (position, id) > (?, ?) AND ({where}) ORDER BY position, id LIMIT {_PAGE}",
        (run_id, *after, *values),
    ):
        after = page[-1][:2]
        ids = ", ".join(str(row[1]) for row in page)
        metrics = _by_case(
            database,
            f"SELECT test_case_id, {METRIC_COLUMNS} FROM metric_data "
            f"WHERE test_case_id IN ({ids}) ORDER BY rowid",
        )
        spans = _by_case(
            database,
            "SELECT test_case_id, spans.* FROM traces JOIN spans ON trace_id = traces.id "
            f"WHERE test_case_id IN ({ids}) ORDER BY spans.rowid",
        )
        for _, case, *row in page:
            yield Rows(row, metrics[case], spans[case])


def results_from(database: Database, run_id: int, position: int = 0) -> Iterator[Rows]:
    return _read(database, run_id, "position >= ?", [position])


def failed_results(database: Database, run_id: int, blocking: bool) -> Iterator[Rows]:
    where = "blocking = ? AND outcome NOT IN ('passed', 'skipped')"
    return _read(database, run_id, where, [blocking])


def case_totals(database: Database, run: int | None) -> dict[str, dict[str, CaseTotals]]:
    """By metric and case. The figures of whole cases are under the empty name."""
    found: dict[str, dict[str, CaseTotals]] = {"": {}}
    for metric, name, *figures in database.execute(_TOTALS, [run]):
        found.setdefault(metric, {})[name] = CaseTotals(*figures)
    return found


def traced_result(database: Database, trace_id: str) -> Rows:
    """The result that has the trace of this id, or of the only id that begins so."""
    sql = "SELECT test_run_id, test_case_id FROM traces WHERE instr(id, ?) = 1 LIMIT 2"
    found = database.execute(sql, (trace_id.lower(),)) if database.path.exists() else []
    if len(found) != 1:
        raise InputError(
            f"{database.path} holds {'several traces' if found else 'no trace'} whose id begins "
            f"{trace_id!r}. See a run's traces with: calibrate history show RUN"
        )
    return next(_read(database, found[0][0], "id = ?", found[0][1:]))


def _by_case(database: Database, sql: str) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for row in database.execute(sql):
        grouped[row[0]].append(row[1:])
    return grouped
