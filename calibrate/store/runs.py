"""Stored runs: their headers, and removing them."""

import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from calibrate.core.errors import InputError
from calibrate.store.database import Database
from calibrate.store.records import as_json

_EVALUATIONS = "kind IN ('evaluate', 'pytest')"
_COLUMNS = (
    "kind, identifier, started_at, git_commit, dataset, dataset_version, seconds, cost_usd, "
    "judges, summary"
)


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
