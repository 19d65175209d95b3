"""The result of evaluating an application."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.inputs import FilePath
from calibrate.core.ratings import Ratings, Sample
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.core.verdict import Note, Verdict, error_doubts
from calibrate.data.files import write_text
from calibrate.data.frames import Origin, with_inputs
from calibrate.evaluation import case_result
from calibrate.evaluation.case_result import SUFFIXES, CaseResult, from_rows
from calibrate.evaluation.summary import MetricSummary, Summary
from calibrate.render.display import Checked
from calibrate.render.markdown import markdown
from calibrate.render.target import checked_target
from calibrate.render.view import Json, view_of
from calibrate.stats.interval import Estimate
from calibrate.store.database import Database
from calibrate.store.runs import Rows, Run, failed_results, results_from

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_IN_MARKDOWN = 100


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

    def read(self, query: Callable[..., Iterable[Rows]], *values: object) -> Iterator[CaseResult]:
        with closing(Database(self.root)) as database:
            yield from map(from_rows, query(database, self.run_id, *values))

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[CaseResult]:
        return self.read(results_from)

    def __getitem__(self, at: Any) -> Any:
        picked = range(self.size)[at]
        if isinstance(picked, range):
            return [self[one] for one in picked]
        return next(self.read(results_from, picked))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Checked):
    """The results of `evaluate` or of a pytest run, new or from the history.

    It is true only for a pass, and `check()` raises `AssertionError` for anything else.

    Args:
        run: Its number, identifier, commit, dataset version and judges.
        summary: Its figures.
        cases: A result for each case and repeat, in the order given.
        origin: The frame that the cases came in, if they did.

    Example:
        >>> from calibrate import DisplayConfig, evaluate
        >>> cases = [{"actual_output": "30 days"}, {"actual_output": "No idea"}]
        >>> quiet = DisplayConfig(print_results=False)
        >>> result = evaluate(cases, lambda case: "30" in case.actual_output, display_config=quiet)
        >>> result.verdict, result.pass_rate, len(result.ratings())
        ('fail', 0.5, 2)
    """

    run: Run
    summary: Summary
    cases: Sequence[CaseResult]
    origin: Origin | None = None

    def to_frame(self) -> "DataFrame":
        """A row for each case, repeat and metric, with the input's index, ids and other columns."""
        metadata = {one.name: one.case.metadata for one in self.cases}
        return with_inputs(super().to_frame(), self.origin, metadata.__getitem__)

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
        """Each metric's pass rate, mean, threshold and counts, by its name."""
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
        found += error_doubts(errors, tried, "measurements")
        for judge in self.run.judges:
            if cap := judge.get("stopped_by"):
                found.append(
                    f"Stopped at {cap}. To go on from here, reuse the stored replies (-c)."
                )
            for criterion, times in judge.get("lacks", {}).items():
                found.append(
                    f"{judge['name']} left out {criterion!r} in {times:,} of its answers. Where a "
                    "criterion does not apply, return None for it."
                )
            for names in judge.get("models", {}).values():
                if len(names) > 1:
                    found.append(f"Different models answered: {listing(names)}.")
        if self.run.seconds is None:
            found.append("The run did not reach its end.")
        elif self.pass_rate is None:
            found.append("Nothing was scored: every case was skipped, or reached no metric.")
        return list(dict.fromkeys(found))

    @property
    def notes(self) -> list[Note]:
        """Where a metric was not measured as it was meant to be."""
        found = []
        for metric in self.summary.metrics:
            if len(metric.instruments) > 1:
                ways = " and ".join(f"{way} ({n:,})" for way, n in metric.instruments.items())
                text = f"{metric.name} was not scored one way throughout: {ways}."
                found.append(Note("mixed_scoring", text))
        for judge in self.run.judges:
            found += [Note("provider", f"{judge['name']}: {n}") for n in judge.get("notes", ())]
            if judge.get("alike") and self.summary.repeats > 1:
                text = (
                    f"The jitter of {judge['name']} was not really measured: a fixed seed or a "
                    "proxy's cache makes its repeats alike."
                )
                found.append(Note("repeats_alike", text))
        return found

    @property
    def verdict(self) -> Verdict:
        """Pass, fail or inconclusive."""
        if self.doubts:
            return Verdict.INCONCLUSIVE
        floor = self.summary.min_pass_rate
        failed = self.summary.blocking if floor is None else (self.pass_rate or 0.0) < floor - 1e-12
        return Verdict.FAIL if failed else Verdict.PASS

    @property
    def passed(self) -> bool:
        return bool(self)

    def failures(self) -> Iterator[CaseResult]:
        """The results that did not pass and were not skipped; those that block come first."""
        for blocking in (True, False):
            if isinstance(self.cases, StoredResults):
                yield from self.cases.read(failed_results, blocking)
            else:
                bad = (one for one in self.cases if one.outcome not in ("passed", "skipped"))
                yield from (one for one in bad if one.blocking == blocking)

    def ratings(self, metric: str | None = None, scale: str | Scale = "binary") -> Ratings:
        """One metric's verdicts by case id, for `agree` to compare with annotators' labels.

        Args:
            metric: The metric's name. Leave it out if the run has only one.
            scale: The scale of the labels. On the binary one, a verdict is a pass or a fail.
        """
        if metric is None and len(self.metrics) != 1:
            raise InputError(f"name one of this run's metrics: {listing(self.metrics) or 'none'}.")
        if (name := metric or next(iter(self.metrics))) not in self.metrics:
            raise unknown("metric", name, self.metrics)
        on, threshold, seen = Scale.parse(scale), self.metrics[name].threshold, Counter[str]()
        by_outcome = threshold is None and on.kind == "binary"

        def samples() -> Iterator[Sample]:
            for one in self.cases:
                for got in (m for m in one.metrics if m.name == name and m.outcome != "skipped"):
                    value = float(got.passed) if by_outcome and got.score is not None else got.score
                    score = Score(value, got.label, got.reason, got.error)
                    yield one.case.id, seen[one.case.id], score
                    seen[one.case.id] += 1

        return Ratings.from_scores(name, samples(), on, 0.5 if threshold is None else threshold)

    def figures(self) -> Json:
        """The `--json` document, without its cases."""
        return {
            "verdict": self.verdict,
            "run": self.run.header(),
            **self.summary.to_record(),
            "counts": self.counts,
            "doubts": self.doubts,
            "notes": list(map(str, self.notes)),
        }

    def to_markdown(self) -> str:
        """The report as Markdown, with up to 100 failing cases."""
        return markdown(view_of(self), _MOST_IN_MARKDOWN)

    def save(self, path: FilePath) -> None:
        """Write the results to a file.

        Args:
            path: Its name ends in .md, .json, .csv, .html or, for JUnit, .xml.
        """
        match (file := checked_target(Path(path), SUFFIXES)).suffix.lower():
            case ".md":
                write_text(file, self.to_markdown())
            case ".json":
                write_text(file, "".join(case_result.json_lines(self.figures(), self.cases)))
            case ".csv":
                case_result.write_csv(self.cases, file)
            case ".xml":
                report = case_result.junit_report(self.cases, self.summary.repeats, self.doubts)
                write_text(file, report)
            case _:
                self.to_html(file)
