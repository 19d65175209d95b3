"""Gathering a run's results into its figures and the store."""

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.core.redaction import redact
from calibrate.core.usage import Usage, total
from calibrate.evaluation.case_result import CaseResult, hide_secrets, to_rows
from calibrate.evaluation.result import Evaluation, StoredResults
from calibrate.evaluation.summary import Aggregator, Summary
from calibrate.store.database import Database
from calibrate.store.runs import Rows, Run, add_results

MOST_HELD = 20_000
"""Past this many, a stored run's results are not also held in memory."""

_BATCH, _BATCH_SECONDS = 2000, 1.0
_TOTALS = ("requests", "from_store", "input_tokens", "output_tokens", "cost_usd", "stopped_by")


class Recorder:
    """Takes results as they arrive. With no `root`, it keeps them in memory alone."""

    def __init__(self, run: Run, root: Path | None) -> None:
        self.run, self.root = run, root
        self.database = None if root is None else Database(root)
        self._aggregator = Aggregator()
        self._held: list[CaseResult] | None = []
        self._batch: list[Rows] = []
        self._due = time.monotonic() + _BATCH_SECONDS
        self._judges: dict[tuple[object, ...], dict[str, Any]] = {}
        self._usages: dict[tuple[object, ...], Usage] = {}

    def add(self, result: CaseResult) -> None:
        rows = to_rows(result)
        if redact(said := repr(rows[:2])) != said:
            hide_secrets(result)
            rows = to_rows(result)
        self._aggregator.add(result)
        if self._held is not None:
            self._held.append(result)
        if self.database is not None:
            self._batch.append(rows)
            if len(self._batch) >= _BATCH or time.monotonic() > self._due:
                self.flush()

    def add_judges(self, entries: Iterable[dict[str, Any]]) -> None:
        """Note the metrics that were used. What one judge spent in several tests is added up."""
        for entry in entries:
            key = (entry["name"], entry["fingerprint"], entry["threshold"])
            known = self._judges.setdefault(key, {k: v for k, v in entry.items() if k != "usage"})
            if "usage" in entry:
                usage = self._usages.setdefault(key, Usage())
                usage.add(Usage.from_record(entry["usage"]))
                known |= {name: getattr(usage, name) for name in _TOTALS}
                if usage.cache_saved_usd:
                    known["cache_saved_usd"] = usage.cache_saved_usd
                known.update(models=usage.answered_as, notes=usage.notes, alike=usage.repeats_alike)
        self.run.judges = list(self._judges.values())
        self.run.cost_usd = total(self._usages.values()).cost_usd

    def flush(self) -> None:
        if self.database is not None:
            batch, self._batch = self._batch, []
            add_results(self.database, self.run.id or self.run.save(self.database), batch)
            self._due = time.monotonic() + _BATCH_SECONDS
            if self._held is not None and len(self._held) > MOST_HELD:
                self._held = None

    def stop_storing(self) -> None:
        """Go on without a store that has failed."""
        if self.database is not None:
            self.database.close()
        self.database = self.root = self.run.id = None

    def finish(self, *, whole: bool = True, **additions: Any) -> Evaluation:
        """End the run. `additions` are fields of its `Summary` that the results do not show."""
        summary = replace(self._aggregator.summary(), **additions)
        self.run.summary = summary.to_record()
        self.run.seconds = time.time() - self.run.started_at if whole else None
        if self.database is not None:
            with closing(self.database):
                self.flush()
                self.run.save(self.database)
        if self._held is None and self.root is not None and self.run.id is not None:
            return stored(self.run, self.root)
        return Evaluation(self.run, summary, sorted(self._held or (), key=lambda r: r.position))


def stored(run: Run, root: Path) -> Evaluation:
    """A run from the history. One that was killed has no figures yet, so they are worked out."""
    if not run.is_evaluation or run.id is None:
        raise InputError(f"run {run.id} is a {run.kind}, and has no cases of an application.")
    if run.summary:
        summary = Summary.from_record(run.summary)
    else:
        aggregator = Aggregator()
        for result in StoredResults(root, run.id, 0):
            aggregator.add(result)
        summary = aggregator.summary()
    return Evaluation(run, summary, StoredResults(root.resolve(), run.id, summary.results))
