"""Adding calibrations and gates to the history, and reading them back."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.calibration.analysis import on_same_labels
from calibrate.calibration.holdout import Side, Split
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.progress import Progress
from calibrate.calibration.result import Calibration
from calibrate.core.identity import digest
from calibrate.core.usage import Usage
from calibrate.core.verdict import Note
from calibrate.data.dataset import version_of
from calibrate.project.git import git_commit
from calibrate.stats.kappa import kappa_difference, kappa_value
from calibrate.stats.shares import Paired
from calibrate.store.calibrations import (
    CalibrationRecord,
    KappaPoint,
    add_calibration,
    kappa_points,
    last_other_run,
    newest_complete,
    read_calibration,
)
from calibrate.store.database import Database, StoreError
from calibrate.store.runs import Run

MOST_COMPARED = 50_000
"""Reading back a run of more cases would cost more memory than the run itself."""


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
    people = HumanLabels(record.labels, weights, consensus, record.groups, record.sampled)
    if split := details.get("split"):
        test, quoted = frozenset(split["test"]), frozenset(split["quoted"])
        people = replace(
            people, split=Split(Side(split["side"]), test, split["size"], quoted=quoted)
        )
    return Calibration(
        name=record.judge,
        criterion=record.criterion,
        reference=people,
        verdicts=record.verdicts,
        texts=record.cases,
        usage=details["usage"] and Usage.from_record(details["usage"]),
        definition=details["definition"],
        notes=[Note(*note) for note in details["notes"]],
        min_kappa=details["min_kappa"],
        looks=details.get("looks", ()),
    )


def with_progress(result: Calibration, root: Path) -> Calibration:
    """The result, with how it moved since the last run before the judge changed."""
    mark = None if result.definition is None else digest(result.definition)
    cut = json.dumps([mark, result.verdicts.threshold, result.verdicts.cuts])
    if result.cases > MOST_COMPARED:
        return result
    try:
        with closing(Database(root)) as database:
            run = last_other_run(database, result.name, result.criterion, cut)
    except StoreError:  # recording this run will report it
        return result
    if run is None or (stored := stored_calibration(root, run)).scale.kind != result.scale.kind:
        return result
    before, after = on_same_labels(stored, result)
    cases, people = np.flatnonzero(before.calls.counts * after.calls.counts), after.reference
    humans, design = people.shares.take(cases), people.design.take(cases)
    old, new = before.calls.take(cases), after.calls.take(cases)
    change = kappa_difference(humans, new, old, after.distance, design)
    was, now = (
        kappa_value(Paired.of(humans, s, design.weight), after.distance) for s in (old, new)
    )
    wrong, still = set(before.disagreement_ids), set(after.disagreement_ids)
    asked, answered = ({people.ids[at] for at in one.answered.tolist()} for one in (before, after))
    fixed = [case for case in before.disagreement_ids if case in answered and case not in still]
    lost = sorted(asked - answered)
    broken = [c for c in (*after.disagreement_ids, *lost) if c in asked and c not in wrong]
    if change.value is None or (mark is None and not (fixed or broken or change.value)):
        return result
    return replace(result, progress=Progress(run, len(cases), was, now, change, fixed, broken))


def latest_calibrations(root: Path, judge: str | None = None) -> dict[int, Calibration]:
    """By its run's number, the newest complete calibration of each judge and criterion."""
    with closing(Database(root)) as database:
        runs = newest_complete(database, judge)
    return {run: stored_calibration(root, run) for run in runs}


def kappa_history(root: Path, judge: str | None = None) -> list[KappaPoint]:
    with closing(Database(root)) as database:
        return kappa_points(database, judge)


def _record(result: Calibration) -> CalibrationRecord:
    people, split = result.reference, result.reference.split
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
            "looks": list(result.looks),
            "split": {
                "side": split.side,
                "test": sorted(split.test),
                "size": split.size,
                "quoted": sorted(split.quoted),
            },
        },
    )


def _version(result: Calibration) -> str:
    """A hash of the labels, and of the cases where their text is known."""
    labels = result.reference.given
    rated = (f"{labels.case[row]} {labels.value[row]}" for row in range(len(labels)))
    of_labels = sum(int(digest(one), 16) for one in rated)
    return digest([of_labels, version_of(result.texts.values())], 12)
