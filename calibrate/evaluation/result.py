"""The result of evaluating an application."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from calibrate.core.errors import listing
from calibrate.evaluation.summary import MetricSummary, Summary
from calibrate.render.display import Displayable
from calibrate.stats.interval import Estimate
from calibrate.store.cases import read_results
from calibrate.store.database import Database
from calibrate.store.results import CaseResult
from calibrate.store.runs import Run

MAX_ERROR_SHARE = 0.05


class Rate(float):
    """A share that is a plain number, and also has the bounds of its 95% interval."""

    value: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, estimate: Estimate) -> "Rate | None":
        if estimate.value is None:
            return None
        rate = cls(estimate.value)
        vars(rate).update(vars(estimate))
        return rate


@dataclass(frozen=True)
class StoredResults(Sequence[CaseResult]):
    """A run's results, read from the store as they are needed."""

    root: Path
    run_id: int
    size: int

    def where(self, condition: str = "1", *values: object) -> Iterator[CaseResult]:
        with closing(Database(self.root)) as database:
            yield from read_results(database, self.run_id, condition, values)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[CaseResult]:
        return self.where()

    def __getitem__(self, at: Any) -> Any:
        picked = range(self.size)[at]
        if isinstance(picked, range):
            return [self[one] for one in picked]
        return next(islice(self.where("position >= ?", picked), 1))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayable):
    """A run of `evaluate` or of pytest, new or from the history."""

    run: Run
    summary: Summary
    cases: Sequence[CaseResult]
    """A result for each case and repeat, in the order given."""

    @property
    def noun(self) -> str:
        """What the run counts."""
        return "test" if self.run.kind == "pytest" else "case"

    @property
    def pass_rate(self) -> Rate | None:
        """The share of cases that pass every metric. None if all were skipped."""
        return Rate.of(self.summary.pass_rate)

    @property
    def metrics(self) -> dict[str, MetricSummary]:
        return {metric.name: metric for metric in self.summary.metrics}

    @property
    def counts(self) -> dict[str, int]:
        """Cases by outcome."""
        outcomes = ("passed", "failed", "flaky", "error", "not_applicable", "skipped")
        return {outcome: self.summary.counts.get(outcome, 0) for outcome in outcomes}

    @property
    def flaky(self) -> list[str]:
        """The cases that passed in some repeats and failed in others."""
        return self.summary.flaky

    @property
    def cost_usd(self) -> float | None:
        """What this run's judge calls cost, or None where a price is unknown."""
        return self.run.cost_usd

    @cached_property
    def doubts(self) -> list[str]:
        """Why the run shows neither a pass nor a fail. Usually empty."""
        found = list(self.summary.doubts)
        counts = [metric.counts for metric in self.summary.metrics]
        errors = sum(one.get("error", 0) for one in counts)
        tried = sum(sum(one.values()) - one.get("skipped", 0) for one in counts)
        if errors > MAX_ERROR_SHARE * tried:
            found.append(
                f"{errors:,} of {tried:,} measurements ended in errors, "
                f"which is over {MAX_ERROR_SHARE:.0%}."
            )
        for judge in self.run.judges:
            if cap := judge.get("stopped_by"):
                found.append(
                    f"Stopped at {cap}. To go on from here, reuse the stored replies (-c)."
                )
            for names in judge.get("models", {}).values():
                found += [f"Different models answered: {listing(names)}."] * (len(names) > 1)
        if self.run.seconds is None:
            found.append("The run did not reach its end.")
        elif self.pass_rate is None:
            found.append("Nothing was scored: every case was skipped, or reached no metric.")
        return list(dict.fromkeys(found))

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        if self.doubts:
            return "inconclusive"
        if (floor := self.summary.min_pass_rate) is not None:
            return "pass" if (self.pass_rate or 0.0) >= floor - 1e-12 else "fail"
        return "fail" if self.summary.blocking else "pass"

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def check(self) -> None:
        """Raise `AssertionError`, with the report, unless the run passes."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))

    def failures(self) -> Iterator[CaseResult]:
        """The results that did not pass and were not skipped; those that block come first."""
        for blocking in (True, False):
            if isinstance(self.cases, StoredResults):
                sql = "blocking = ? AND outcome NOT IN ('passed', 'skipped')"
                yield from self.cases.where(sql, blocking)
            else:
                bad = (one for one in self.cases if one.outcome not in ("passed", "skipped"))
                yield from (one for one in bad if one.blocking == blocking)

    def to_dict(self) -> dict[str, Any]:
        """The `--json` document."""
        from calibrate.evaluation.exports import case_entry, run_entry

        return {**run_entry(self), "cases": list(map(case_entry, self.cases))}

    def to_markdown(self) -> str:
        from calibrate.evaluation.exports import as_markdown

        return as_markdown(self)

    def save(self, path: str | Path) -> None:
        """Write the results as .md, .json, .csv, .html or (JUnit) .xml."""
        from calibrate.evaluation.exports import WRITERS
        from calibrate.render.target import checked_target

        file = checked_target(Path(path), WRITERS)
        WRITERS[file.suffix.lower()](self, file)

    def __repr__(self) -> str:
        from calibrate.evaluation.view import describe

        return describe(self)
