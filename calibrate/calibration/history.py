"""Calibrations and gates in the history."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

from calibrate.calibration import snapshot
from calibrate.calibration.result import Calibration
from calibrate.core.identity import digest
from calibrate.data.dataset import version_of
from calibrate.project.git import git_commit
from calibrate.store.database import Database, StoreError
from calibrate.store.results import as_json
from calibrate.store.runs import Run

MOST_KEPT = 50_000
"""Past this many verdicts, only a calibration's figures are kept."""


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


class StoredCalibration(NamedTuple):
    run: int
    result: Calibration
    gate: dict[str, Any] | None


def record_calibration(
    result: Calibration, root: Path, gate: Mapping[str, Any] | None = None
) -> int | None:
    """Add a calibration to the history; with `gate`, its entry in the JSON document, a gate.

    Returns the run's number. A store that cannot be written is reported, and changes no verdict.
    """
    mark = None if result.definition is None else digest(result.definition)
    whole = not (gate and gate.get("stopped_early"))  # or else its kappa is only a prediction
    kappa = astuple(result.kappa) if whole else (None, None, None)
    verdict = gate and gate.get("verdict")
    cut = {"threshold": result.verdicts.threshold, "cuts": result.verdicts.cuts}
    run = Run(
        "gate" if gate else "calibration",
        git_commit=git_commit(root),
        dataset=result.criterion,
        dataset_version=_version(result),
        seconds=0.0,
        cost_usd=result.usage.cost_usd if result.usage else 0.0,
        judges=[{"name": result.name, "fingerprint": mark, **cut}],
        summary={"kappa": kappa, "cases": result.cases, "verdict": verdict},
    )
    judge = (result.name, result.criterion)
    kept = snapshot.dump(result) if whole and len(result.verdicts) <= MOST_KEPT else None
    try:
        with closing(Database(root)) as database, database.transaction():
            if kept:
                database.execute(
                    "UPDATE calibrations SET snapshot = NULL "
                    "WHERE judge = ? AND criterion IS ? AND snapshot NOT NULL",
                    judge,
                )
            figures = (*judge, mark, *kappa, result.cases, verdict, gate and as_json(dict(gate)))
            database.execute(
                "INSERT INTO calibrations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (run.save(database), *figures, kept),
            )
    except StoreError as error:
        print(f"Not added to the history: {error}", file=sys.stderr)
        return None
    return run.id


def kappa_history(root: Path, judge: str | None = None) -> list[KappaPoint]:
    """Every stored calibration and gate, or one judge's, oldest first."""
    rows = _select(
        root,
        "SELECT id, kind, started_at, git_commit, dataset_version, judge, criterion, fingerprint, "
        "kappa, kappa_low, kappa_high, cases, verdict, "
        "json_extract(judges, '$[0].threshold', '$[0].cuts') FROM calibrations "
        "JOIN test_runs ON id = test_run_id WHERE judge = coalesce(?, judge) ORDER BY id",
        judge,
    )
    return list(map(KappaPoint._make, rows))


def latest_calibrations(root: Path, judge: str | None = None) -> list[StoredCalibration]:
    """The newest whole calibration of each judge and criterion, with its gate if it had one."""
    rows = _select(
        root,
        "SELECT test_run_id, snapshot, gate FROM calibrations "
        "WHERE snapshot NOT NULL AND judge = coalesce(?, judge) ORDER BY judge, criterion",
        judge,
    )
    return [
        StoredCalibration(run, snapshot.load(kept), gate and json.loads(gate))
        for run, kept, gate in rows
    ]


def _select(root: Path, sql: str, judge: str | None) -> list[Any]:
    with closing(Database(root)) as database:
        return database.execute(sql, (judge,)) if database.path.exists() else []


def _version(result: Calibration) -> str:
    """A hash of the labels, and of the cases where their text is known."""
    labels = result.human_labels.given
    rated = (f"{labels.case[row]} {labels.value[row]}" for row in range(len(labels)))
    return digest(
        [sum(int(digest(one), 16) for one in rated), version_of(result.texts.values())], 12
    )
