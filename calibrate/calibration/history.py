"""Adding calibrations and gates to the history, and reading them back."""

import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.identity import digest
from calibrate.core.usage import Usage
from calibrate.core.verdict import Note
from calibrate.data.dataset import version_of
from calibrate.project.git import git_commit
from calibrate.store.calibrations import (
    CalibrationRecord,
    KappaPoint,
    add_calibration,
    kappa_points,
    newest_complete,
    read_calibration,
)
from calibrate.store.database import Database, StoreError
from calibrate.store.runs import Run


def record_calibration(
    result: Calibration, root: Path, gate: Mapping[str, Any] | None = None
) -> int | None:
    """Add a calibration to the history; with `gate`, its part of the JSON document, a gate.

    Returns the run's number. A store that cannot be written is reported, and changes no verdict.
    """
    mark = None if result.definition is None else digest(result.definition)
    kappa = [result.kappa.value, result.kappa.low, result.kappa.high]
    cut = {"threshold": result.verdicts.threshold, "cuts": result.verdicts.cuts}
    run = Run(
        "gate" if gate else "calibration",
        git_commit=git_commit(root),
        dataset=result.criterion,
        dataset_version=_version(result),
        seconds=0.0,
        cost_usd=result.usage.cost_usd if result.usage else 0.0,
        judges=[{"name": result.name, "fingerprint": mark, **cut}],
        summary={
            "kappa": [None] * 3 if gate and gate.get("stopped_early") else kappa,
            "cases": result.cases,
            "verdict": gate and gate.get("verdict"),
        },
    )
    try:
        with closing(Database(root)) as database:
            add_calibration(database, run, _record(result), gate)
    except StoreError as error:
        print(f"Not added to the history: {error}", file=sys.stderr)
        return None
    return run.id


def stored_calibration(root: Path, run: int) -> Calibration:
    """A past run, on the cases and labels of that time."""
    with closing(Database(root)) as database:
        record = read_calibration(database, run)
    details = record.details
    weights, consensus = details["weights"], details["consensus"]
    return Calibration(
        name=record.judge,
        criterion=record.criterion,
        reference=HumanLabels(record.labels, weights, consensus, record.groups, record.sampled),
        verdicts=record.verdicts,
        texts=record.cases,
        usage=details["usage"] and Usage.from_record(details["usage"]),
        definition=details["definition"],
        notes=[Note(*note) for note in details["notes"]],
        min_kappa=details["min_kappa"],
    )


def latest_calibrations(root: Path, judge: str | None = None) -> dict[int, Calibration]:
    """By its run's number, the newest complete calibration of each judge and criterion."""
    with closing(Database(root)) as database:
        runs = newest_complete(database, judge)
    return {run: stored_calibration(root, run) for run in runs}


def kappa_history(root: Path, judge: str | None = None) -> list[KappaPoint]:
    with closing(Database(root)) as database:
        return kappa_points(database, judge)


def _record(result: Calibration) -> CalibrationRecord:
    people = result.reference
    return CalibrationRecord(
        judge=result.name,
        criterion=result.criterion,
        verdicts=result.verdicts,
        labels=people.labels,
        cases=result.texts,
        groups=people.groups,
        sampled=people.sampled,
        details={
            "weights": people.weights,
            "consensus": people.consensus,
            "usage": result.usage and result.usage.to_record(),
            "definition": result.definition,
            "notes": [(note.code, note) for note in result.notes],
            "min_kappa": result.min_kappa,
        },
    )


def _version(result: Calibration) -> str:
    """A hash of the labels, and of the cases where their text is known."""
    labels = result.reference.given
    rated = (f"{labels.case[row]} {labels.value[row]}" for row in range(len(labels)))
    of_labels = sum(int(digest(one), 16) for one in rated)
    return digest([of_labels, version_of(result.texts.values())], 12)
