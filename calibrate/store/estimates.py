"""Stored pass rates, and the queues that were drawn to compare two runs."""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from calibrate.store.database import Database
from calibrate.store.runs import Run, as_json


class SeriesKey(NamedTuple):
    """What the estimates of one series share. A part that does not apply is empty."""

    judge: str
    criterion: str
    where: str
    by: str


def add_estimates(database: Database, key: SeriesKey, rates: Mapping[str, Any]) -> None:
    rows = [(*key, part, time.time(), as_json(rate)) for part, rate in rates.items()]
    columns = "judge, criterion, slice, split_by, part, estimated_at, rate"
    with database.transaction():
        database.execute_many(f"REPLACE INTO estimates ({columns}) VALUES (?,?,?,?,?,?,?)", rows)


def stored_estimates(database: Database, judge: str | None) -> dict[SeriesKey, dict[str, Any]]:
    """By series and part, in the order in which they were stored. Reading never makes a store."""
    sql = (
        "SELECT judge, criterion, slice, split_by, part, rate FROM estimates "
        "WHERE judge = coalesce(?, judge) ORDER BY rowid"
    )
    found: dict[SeriesKey, dict[str, Any]] = {}
    for *key, part, rate in database.execute(sql, [judge]) if database.path.exists() else ():
        found.setdefault(SeriesKey(*key), {})[part] = json.loads(rate)
    return found


def add_queue(database: Database, runs: tuple[Run, Run], metric: str, path: str) -> None:
    database.execute("REPLACE INTO run_queues VALUES (?, ?, ?)", (_pair(runs), metric, path))


def queues_of(database: Database, runs: tuple[Run, Run]) -> list[tuple[str, str]]:
    """The metric and the file of each queue that was drawn for two runs, oldest first."""
    sql = "SELECT metric, path FROM run_queues WHERE runs = ? ORDER BY rowid"
    return [(metric, path) for metric, path in database.execute(sql, [_pair(runs)])]


def _pair(runs: tuple[Run, Run]) -> str:
    # A pruned run's number can be given to a later run.
    return as_json(sorted((run.id, run.started_at) for run in runs))
