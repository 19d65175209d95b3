"""Calibrations and gates in the store: their figures, every verdict, and the labelled cases."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from calibrate.core.case import Case
from calibrate.core.column import Column, Floats
from calibrate.core.errors import InputError
from calibrate.core.identity import digest_rows
from calibrate.core.ratings import Ratings
from calibrate.core.redaction import redact
from calibrate.core.scale import Scale
from calibrate.store.database import Database
from calibrate.store.runs import Run, as_json
from calibrate.tracing.values import encodable

DETAILS_VERSION = 1
_RATING = "case_id, rater, repeat, shown_order, problem, reason, label, value, score, uncut"


class KappaPoint(NamedTuple):
    """One calibration or gate of one judge. `verdict` is None outside a gate."""

    run: int
    kind: str
    started_at: float
    git_commit: str | None
    dataset_version: str | None
    judge: str
    criterion: str | None
    fingerprint: str | None
    kappa: float | None
    low: float | None
    high: float | None
    cases: int
    verdict: str | None
    cut: str
    """The threshold and the cuts that were applied, as JSON."""


@dataclass(frozen=True, kw_only=True)
class CalibrationRecord:
    """All that it takes to work a calibration out again."""

    judge: str
    criterion: str | None
    verdicts: Ratings
    labels: Ratings
    cases: Mapping[str, Case]
    groups: Mapping[str, str]
    sampled: Mapping[str, tuple[str, float]]
    details: dict[str, Any]
    """What is not known by case, as JSON."""


def add_calibration(
    database: Database, run: Run, record: CalibrationRecord, gate: Mapping[str, Any] | None
) -> None:
    """Store a run whose `summary` has its figures. Runs on the same labelled cases share them."""
    verdicts, summary = record.verdicts, run.summary
    design = record.groups.items(), record.sampled.items()
    gold_set = digest_rows(chain([(run.dataset_version,)], _rows(record.labels), *design))
    details = record.details | {
        "version": DETAILS_VERSION,
        "scale": _scale_record(verdicts.scale),
        "label_scale": _scale_record(record.labels.scale),
        "threshold": verdicts.threshold,
        "cuts": verdicts.cuts,
    }
    with database.transaction():
        run_id = run.save(database)
        judge = record.judge, record.criterion, run.judges[0]["fingerprint"]
        figures = *summary["kappa"], summary["cases"], summary["verdict"], gate and as_json(gate)
        complete = not (gate and gate.get("stopped_early"))
        row = run_id, *judge, *figures, json.dumps(details, default=str), gold_set, complete
        database.insert("calibrations", [row], len(row))
        database.insert("verdicts", ((run_id, *row) for row in _rows(verdicts)), 11)
        if not database.execute("SELECT 1 FROM gold_labels WHERE gold_set = ? LIMIT 1", [gold_set]):
            database.insert("gold_labels", ((gold_set, *row) for row in _rows(record.labels)), 11)
            database.insert("gold_cases", ((gold_set, *row) for row in _case_rows(record)), 6)


def read_calibration(database: Database, run_id: int) -> CalibrationRecord:
    sql = "SELECT judge, criterion, details, gold_set FROM calibrations WHERE test_run_id = ?"
    ((judge, criterion, text, gold_set),) = database.execute(sql, [run_id])
    if text is None:
        raise InputError(f"the store has the figures of run {run_id}, and not its verdicts.")
    details = json.loads(text)

    def select(columns: str, table: str, key: object) -> list[Any]:
        where = "test_run_id" if table == "verdicts" else "gold_set"
        sql = f"SELECT {columns} FROM {table} WHERE {where} = ? ORDER BY rowid"
        return database.execute(sql, [key])

    cases = select("case_id, content, case_group, stratum, weight", "gold_cases", gold_set)
    cut = details["threshold"], details["cuts"]
    return CalibrationRecord(
        judge=judge,
        criterion=criterion,
        verdicts=_ratings(select(_RATING, "verdicts", run_id), details["scale"], *cut),
        labels=_ratings(select(_RATING, "gold_labels", gold_set), details["label_scale"]),
        cases={row[0]: Case(**json.loads(row[1])) for row in cases if row[1] is not None},
        groups={row[0]: row[2] for row in cases if row[2] is not None},
        sampled={row[0]: (row[3], row[4]) for row in cases if row[4] is not None},
        details=details,
    )


def newest_complete(database: Database, judge: str | None) -> list[int]:
    """For each judge and criterion, the newest run that did not stop early."""
    sql = (
        "SELECT max(test_run_id) FROM calibrations WHERE complete AND judge = coalesce(?, judge) "
        "GROUP BY judge, criterion ORDER BY judge, criterion"
    )
    return [run for (run,) in database.execute(sql, [judge])] if database.path.exists() else []


def last_other_run(database: Database, judge: str, criterion: str | None, cut: str) -> int | None:
    """The newest complete run of a judge that was not as it is now, or may not have been.

    `cut` is its fingerprint, threshold and cuts, as a JSON list.
    """
    sql = (
        "SELECT max(id) FROM calibrations JOIN test_runs ON id = test_run_id "
        "WHERE complete AND judge = ? AND criterion IS ? AND (fingerprint IS NULL OR "
        "json_extract(judges, '$[0].fingerprint', '$[0].threshold', '$[0].cuts') != json(?))"
    )
    rows = database.execute(sql, [judge, criterion, cut]) if database.path.exists() else [[None]]
    run: int | None = rows[0][0]
    return run


def last_gate_page(
    database: Database, judge: str, criterion: str | None
) -> tuple[int, float, str] | None:
    """The number, time and page of a judge's newest run, if that was a gate that left one."""
    sql = (
        "SELECT id, started_at, json_extract(gate, '$.page') FROM calibrations JOIN test_runs ON "
        "id = test_run_id WHERE judge = ? AND criterion IS ? ORDER BY id DESC LIMIT 1"
    )
    rows = database.execute(sql, [judge, criterion]) if database.path.exists() else []
    return next(((run, at, page) for run, at, page in rows if page is not None), None)


def stored_reasons(
    database: Database, judge: tuple[str, str | None, str | None], near: float, cases: Sequence[str]
) -> list[tuple[Case, list[tuple[str, str | None, str]]]]:
    """These cases, each with its calls' order, label and reason, in the runs nearest to a time.

    `judge` is a name, a criterion and a fingerprint. The nearest run comes first.
    """
    if not (cases and database.path.exists()):
        return []
    runs = (
        "SELECT id, gold_set FROM calibrations JOIN test_runs ON id = test_run_id WHERE complete "
        "AND judge = ? AND criterion IS ? AND fingerprint IS ? ORDER BY abs(started_at - ?) LIMIT 5"
    )
    wanted, found = json.dumps(list(map(encodable, cases))), []
    among = "AND case_id IN (SELECT value FROM json_each(?))"
    for run, gold_set in database.execute(runs, [*judge, near]):
        sql = f"SELECT {_RATING} FROM verdicts WHERE test_run_id = ? {among}"
        calls: dict[str, list[tuple[str, str | None, str]]] = {}
        rows = database.execute(sql, [run, wanted])
        for row in sorted(rows, key=lambda r: (r[3], str(r[2]).zfill(9))):
            calls.setdefault(row[0], []).append((row[3], row[6], row[5]))
        sql = f"SELECT case_id, content FROM gold_cases WHERE gold_set = ? {among}"
        texts = database.execute(sql, [gold_set, wanted])
        found += [(Case(**json.loads(text)), calls.get(case, [])) for case, text in texts if text]
    return found


def add_look(database: Database, criterion: str | None, judge: str, cases: Sequence[str]) -> None:
    """Note that a judge was measured on a set of held-out cases, which a few of them stand for."""
    row = criterion or "", judge, json.dumps(sorted(cases))
    database.execute("INSERT OR IGNORE INTO looks VALUES (?, ?, ?)", row)


def stored_looks(database: Database, criterion: str | None) -> list[tuple[str, list[str]]]:
    sql = "SELECT judge, cases FROM looks WHERE criterion = ?"
    rows = database.execute(sql, [criterion or ""]) if database.path.exists() else []
    return [(judge, json.loads(cases)) for judge, cases in rows]


def kappa_points(database: Database, judge: str | None) -> list[KappaPoint]:
    """Every stored calibration and gate, or one judge's, oldest first."""
    sql = (
        "SELECT id, kind, started_at, git_commit, dataset_version, judge, criterion, fingerprint, "
        "kappa, kappa_low, kappa_high, cases, verdict, "
        "json_extract(judges, '$[0].threshold', '$[0].cuts') FROM calibrations "
        "JOIN test_runs ON id = test_run_id WHERE judge = coalesce(?, judge) ORDER BY id"
    )
    rows = database.execute(sql, [judge]) if database.path.exists() else []
    return list(map(KappaPoint._make, rows))


def _rows(ratings: Ratings) -> Iterator[tuple[object, ...]]:
    """In the order of `_RATING`. SQLite stores NaN as null."""
    texts = ratings.case, ratings.rater, ratings.repeat, ratings.order, ratings.problem
    numbers = ratings.value, ratings.score, ratings.uncut
    values, which = np.unique(ratings.value, return_inverse=True)
    labels = [None if np.isnan(value) else ratings.scale.label(value) for value in values]
    return zip(
        *(map(encodable, column) for column in (*texts, ratings.reason)),
        map(labels.__getitem__, which),
        *(repeat(None) if column is None else map(float, column) for column in numbers),
        strict=False,
    )


def _ratings(
    rows: Sequence[Sequence[Any]],
    scale: dict[str, Any],
    threshold: float | None = None,
    cuts: list[float] | None = None,
) -> Ratings:
    def text(at: int) -> Column:
        return Column.of(str(row[at]) for row in rows)

    def numbers(at: int) -> Floats:
        return np.array([row[at] for row in rows], np.float64)

    return Ratings(
        scale=Scale(scale["kind"], tuple(scale["levels"]), scale["low"], scale["pass_label"]),
        case=text(0),
        rater=text(1),
        repeat=text(2),
        order=text(3),
        problem=text(4),
        reason=text(5),
        value=numbers(7),
        score=None if threshold is None else numbers(8),
        threshold=threshold,
        uncut=None if cuts is None else numbers(9),
        cuts=cuts,
    )


def _case_rows(record: CalibrationRecord) -> Iterator[tuple[object, ...]]:
    groups, sampled = record.groups, record.sampled
    texts = ((case.id, redact(as_json(case))) for case in record.cases.values())
    rest = ((case, None) for case in {**groups, **sampled} if case not in record.cases)
    for case, content in chain(texts, rest):
        group = groups.get(case)
        yield encodable(case), content, group and encodable(group), *sampled.get(case, (None, None))


def _scale_record(scale: Scale) -> dict[str, Any]:
    return {name: getattr(scale, name) for name in ("kind", "levels", "low", "pass_label")}
