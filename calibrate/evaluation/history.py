"""Reading, comparing and pruning stored runs."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from calibrate.calibration.history import stored_calibration
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import FilePath
from calibrate.evaluation.case_result import from_rows
from calibrate.evaluation.diff import RunDiff, diff_runs
from calibrate.evaluation.recorder import stored
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.traced import asked_in, updated
from calibrate.project.config import root_or_default
from calibrate.store.database import Database
from calibrate.store.runs import (
    Run,
    delete_runs,
    find_run,
    list_runs,
    newest_evaluation,
    previous_like,
    traced_result,
)

KINDS = ("evaluate", "pytest", "calibration", "gate")
_DAY = 86_400


class History:
    """The stored evaluations, pytest runs, calibrations and gates.

    A run is named by its number, its identifier, or the start of its commit.

    Args:
        root: The folder that holds `.calibrate/`. By default that of calibrate.toml, or here.

    Example:
        >>> History().runs(kind="gate", limit=5)
        []
    """

    def __init__(self, root: FilePath | None = None) -> None:
        self.root = root_or_default(root)

    def runs(self, kind: str | None = None, limit: int | None = None) -> list[Run]:
        """Runs, newest first."""
        if kind is not None and kind not in KINDS:
            raise unknown("kind", kind, KINDS)
        with self._open() as database:
            return list_runs(database, kind, limit)

    def find(self, run: int | str | None = None) -> Run:
        """The run so named, or else the newest evaluation or pytest run."""
        with self._open() as database:
            if run is not None:
                return find_run(database, run)
            if not (found := newest_evaluation(database)):
                raise InputError(f"{database.path} holds no run of calibrate eval or test yet.")
            return found

    def load(self, run: int | str | None = None) -> Evaluation:
        """An evaluation or a pytest run, with its cases and their spans. By default the newest."""
        return stored(self.find(run), self.root)

    def diff(self, before: int | str | None = None, after: int | str | None = None) -> RunDiff:
        """Compare two runs: by default the newest, and the last one like it."""
        new = self.load(after).run
        with self._open() as database:
            old = previous_like(database, new) if before is None else self.load(before).run
            if old is None:
                raise InputError(f"no earlier run is like run {new.id}. Name the two to compare.")
            return diff_runs(database, old, new)

    def calibration(self, run: int | str) -> Calibration:
        """A calibration or a gate, with every verdict, on the cases and labels of that time."""
        if (found := self.find(run)).is_evaluation or found.id is None:
            raise InputError(f"run {found.id} is an evaluation. Read it with `load`.")
        return stored_calibration(self.root, found.id)

    def prune(self, keep: int | None = None, days: float | None = None) -> list[Run]:
        """Remove all runs but the newest `keep` of each kind and those of the last `days`."""
        if keep is None and days is None:
            raise InputError("say what to keep: the newest few (--keep), or recent days (--days).")
        if min(keep or 0, days or 0) < 0:
            raise InputError("keep and days cannot be negative.")
        since = time.time() - (days or 0) * _DAY
        older = (run for kind in KINDS for run in self.runs(kind)[keep or 0 :])
        if removed := [run for run in older if run.started_at < since]:
            with self._open() as database:
                delete_runs(database, [run.id for run in removed if run.id is not None])
        return removed

    def trace_case(self, trace_id: str) -> Case:
        """What a stored trace was asked and what it answered. The start of its id is enough."""
        with self._open() as database:
            result = from_rows(traced_result(database, trace_id))
        return updated(asked_in(result.case, result.spans[0].children), {"id": ""})

    @contextmanager
    def _open(self) -> Iterator[Database]:
        with closing(Database(self.root)) as database:
            yield database
