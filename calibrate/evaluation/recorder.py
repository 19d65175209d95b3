"""Gathering a run's results into its figures and the store."""

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from calibrate.core.errors import InputError
from calibrate.core.redaction import redactor
from calibrate.evaluation.result import Evaluation, StoredResults
from calibrate.evaluation.summary import Aggregator, Summary
from calibrate.store.cases import add_results
from calibrate.store.database import Database
from calibrate.store.results import CaseResult, Rows, hide_secrets, to_rows
from calibrate.store.runs import Run, known_sum

MOST_HELD = 20_000
"""Past this many, a stored run's results are not also held in memory."""

_BATCH, _BATCH_SECONDS = 2000, 1.0
_TOTALS = ("requests", "from_store", "input_tokens", "output_tokens", "cost_usd")


class Recorder:
    """Takes results as they arrive. With no `root`, it keeps them in memory alone."""

    def __init__(self, run: Run, root: Path | None) -> None:
        self.run, self.root = run, root
        self.database = None if root is None else Database(root)
        self._tally, self._hide = Aggregator(), redactor()
        self._held: list[CaseResult] | None = []
        self._batch: list[Rows] = []
        self._due = time.monotonic() + _BATCH_SECONDS
        self._judges: dict[tuple[object, ...], dict[str, Any]] = {}

    def add(self, result: CaseResult) -> None:
        rows = to_rows(result)
        if self._hide(said := repr(rows[:2])) != said:
            hide_secrets(result, self._hide)
            rows = to_rows(result)
        self._tally.add(result)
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
            if (known := self._judges.setdefault(key, entry)) is not entry and "requests" in entry:
                for total in _TOTALS:
                    known[total] = known_sum([known[total], entry[total]])
                known["alike"] |= entry["alike"]
                known["notes"] = list(dict.fromkeys(known["notes"] + entry["notes"]))
                for asked, names in entry["models"].items():
                    known["models"][asked] = sorted({*names, *known["models"].get(asked, ())})
        self.run.judges = list(self._judges.values())
        self.run.cost_usd = known_sum([judge.get("cost_usd", 0.0) for judge in self.run.judges])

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
        summary = replace(self._tally.summary(), **additions)
        self.run.summary = asdict(summary)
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
    if run.kind not in ("evaluate", "pytest") or run.id is None:
        raise InputError(f"run {run.id} is a {run.kind}, and has no cases of an application.")
    if run.summary:
        summary = TypeAdapter(Summary).validate_python(run.summary)
    else:
        tally = Aggregator()
        for result in StoredResults(root, run.id, 0):
            tally.add(result)
        summary = tally.summary()
    return Evaluation(run, summary, StoredResults(root.resolve(), run.id, summary.results))
