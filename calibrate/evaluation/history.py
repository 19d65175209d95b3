"""Reading, comparing and pruning stored runs."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from math import comb
from pathlib import Path

import numpy as np

from calibrate.calibration.history import stored_calibration
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.inputs import FilePath
from calibrate.evaluation.application import asked_in, updated
from calibrate.evaluation.case_result import from_rows
from calibrate.evaluation.recorder import stored
from calibrate.evaluation.result import Evaluation
from calibrate.evaluation.versions import Versions, corrected_difference
from calibrate.project.config import root_or_default
from calibrate.render.display import Displayable
from calibrate.sampling.result import Rates
from calibrate.sampling.sample import Queue
from calibrate.sampling.series import RateHistory, rate_history
from calibrate.store.database import Database
from calibrate.store.runs import (
    CaseTotals,
    Run,
    case_totals,
    delete_runs,
    find_run,
    list_runs,
    newest_evaluation,
    previous_like,
    traced_result,
)

ALPHA = 0.05
_DRAWS = 20_000

KINDS = ("evaluate", "pytest", "calibration", "gate")
_DAY = 86_400


@dataclass(frozen=True)
class Shift:
    """A pass rate in both runs, on the cases that they share. `name` is empty for whole cases."""

    name: str
    cases: int
    before: float
    after: float
    mean_before: float | None
    mean_after: float | None
    p_value: float
    """The chance of a change this large if the two runs differed only by noise.

    It allows for how many rates were compared, so noise moves any of them 5% of the time.
    """

    @property
    def exceeds_noise(self) -> bool:
        return self.p_value < ALPHA


@dataclass(frozen=True, repr=False)
class RunDiff(Displayable):
    """One run against an earlier one."""

    before: Run
    after: Run
    overall: Shift | None
    """None if they share no case."""
    metrics: list[Shift]
    newly_failing: list[str]
    """The cases that passed in every repeat before, and no longer do."""
    newly_passing: list[str]
    warnings: list[str]
    """Why the runs' own figures are not comparable."""
    corrected: Rates | None = None
    """The difference that people would find, once a sample of both runs has labels."""

    @property
    def comparable(self) -> bool:
        return not self.warnings


def diff_runs(database: Database, before: Run, after: Run) -> RunDiff:
    old, new = case_totals(database, before.id), case_totals(database, after.id)
    pairs = {name: _shared(old[name], new[name]) for name in new if name in old}
    anew = all(run.summary.get("answered_anew") for run in (before, after))
    shifts = _shifts({name: list(both.values()) for name, both in pairs.items() if both}, anew)
    steady = {name: [run.passes == run.repeats for run in both] for name, both in pairs[""].items()}
    return RunDiff(
        before,
        after,
        shifts.pop("", None),
        list(shifts.values()),
        [name for name, (was, now) in steady.items() if was and not now],
        [name for name, (was, now) in steady.items() if now and not was],
        [
            *_dataset_warnings(old[""], new[""], len(steady)),
            *_judge_warnings(before, after),
            *(f"Run {run.id} did not reach its end." for run in (before, after) if not run.seconds),
        ],
    )


def p_value(cases: Iterable[tuple[int, int, int, int]], wholes: Iterable[float] = ()) -> float:
    """A two-sided test on (passes, repeats) before and after, by shuffling within each case.

    Each change in `wholes` has only its sign drawn. With one repeat it is McNemar's exact test.
    Cases of one pattern are drawn together, so the time does not grow with their number, and the
    seed is fixed.
    """
    rng, observed, totals = np.random.default_rng(0), 0.0, np.zeros(_DRAWS)
    changed = [round(change, 12) for change in wholes]
    for size, count in sorted(Counter(filter(None, map(abs, changed))).items()):
        totals += size * (2 * rng.binomial(count, 0.5, _DRAWS) - count)
    observed += sum(changed)
    for (was, n, now, m), count in sorted(Counter(cases).items()):
        passes, splits = was + now, comb(n + m, m)
        after = range(max(0, passes - n), min(m, passes) + 1)
        chances = [comb(passes, k) * comb(n + m - passes, m - k) / splits for k in after]
        changes = [k / m - (passes - k) / n for k in after]
        totals += rng.multinomial(count, chances, _DRAWS) @ changes
        observed += count * (now / m - was / n)
    return float((np.abs(totals) >= abs(observed) - 1e-9).sum() + 1) / (_DRAWS + 1)


def _shared(
    old: Mapping[str, CaseTotals], new: Mapping[str, CaseTotals]
) -> dict[str, tuple[CaseTotals, CaseTotals]]:
    both = ((name, (old[name], now)) for name, now in new.items() if name in old)
    return {name: (was, now) for name, (was, now) in both if was.item_id == now.item_id}


def _shifts(
    by_metric: Mapping[str, Sequence[tuple[CaseTotals, CaseTotals]]], anew: bool
) -> dict[str, Shift]:
    """With Holm's correction. Rates that passed and failed alike count as one test."""
    shifts = {name: _shift(name, pairs, anew) for name, pairs in by_metric.items()}
    tests: dict[object, list[str]] = {}
    for name in sorted(shifts, key=lambda name: shifts[name].p_value):
        alike = sorted((a.item_id, a.passes, b.passes) for a, b in by_metric[name])
        tests.setdefault(tuple(alike), []).append(name)
    least = 0.0
    for at, names in enumerate(tests.values()):
        least = max(least, min(1.0, shifts[names[0]].p_value * (len(tests) - at)))
        shifts |= {name: replace(shifts[name], p_value=least) for name in names}
    return shifts


def _chance(pairs: Sequence[tuple[CaseTotals, CaseTotals]], anew: bool) -> float:
    """One answer judged again is no new evidence on the application, nor is a case of its group."""
    sizes, cases = Counter(now.group for _, now in pairs), []
    wholes: dict[object, float] = {}
    for at, (was, now) in enumerate(pairs):
        grouped = now.group is not None and sizes[now.group] > 1
        if (anew or was.varied or now.varied) and not grouped:
            cases.append((was.passes, was.repeats, now.passes, now.repeats))
        else:
            key = (now.group,) if grouped else at
            wholes[key] = wholes.get(key, 0) + now.passes / now.repeats - was.passes / was.repeats
    return p_value(cases, wholes.values())


def _shift(name: str, pairs: Sequence[tuple[CaseTotals, CaseTotals]], anew: bool) -> Shift:
    rates = [sum(run.passes / run.repeats for run in side) for side in zip(*pairs, strict=True)]
    scores = [(a.score, b.score) for a, b in pairs if a.score is not None and b.score is not None]
    means = np.mean(scores, axis=0).tolist() if scores else (None, None)
    n = len(pairs)
    return Shift(name, n, rates[0] / n, rates[1] / n, means[0], means[1], _chance(pairs, anew))


def _dataset_warnings(
    old: Mapping[str, CaseTotals], new: Mapping[str, CaseTotals], same: int
) -> list[str]:
    both = len(old.keys() & new.keys())
    parts = {"added": len(new) - both, "removed or skipped": len(old) - both, "edited": both - same}
    said = ", ".join(f"{cases:,} {what}" for what, cases in parts.items() if cases)
    return [f"The dataset differs ({said}); only unchanged cases are compared."] if said else []


def _judge_warnings(before: Run, after: Run) -> list[str]:
    def by_name(run: Run, key: str) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for judge in run.judges:
            if key != "models" or any(judge.get(key, {}).values()):
                found.setdefault(judge["name"], set()).add(str(judge[key]))
        return found

    found = []
    for key, what in (
        ("fingerprint", "The judge"),
        ("threshold", "The threshold"),
        ("cuts", "The set of cuts"),
        ("models", "The model that answered"),
    ):
        old, new = by_name(before, key), by_name(after, key)
        if changed := [name for name in new if name in old and old[name] != new[name]]:
            found.append(f"{what} differs for {listing(changed)}.")
    if lone := sorted(by_name(before, "name").keys() ^ by_name(after, "name").keys()):
        found.append(f"Only one of the runs used {listing(lone)}.")
    return found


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

    def diff(
        self,
        before: int | str | None = None,
        after: int | str | None = None,
        labels: FilePath | None = None,
    ) -> RunDiff:
        """Compare two runs, and correct their difference if a `sample` of them has labels.

        Args:
            before: The earlier run. By default, the last one like `after`.
            after: The later run. By default, the newest.
            labels: The labelled queue, if it is no longer where `sample` wrote it.
        """
        new = self.load(after).run
        with self._open() as database:
            old = previous_like(database, new) if before is None else self.load(before).run
            if old is None:
                raise InputError(f"no earlier run is like run {new.id}. Name the two to compare.")
            found = diff_runs(database, old, new)
        runs = stored(old, self.root), stored(new, self.root)
        file = None if labels is None else Path(labels)
        return replace(found, corrected=corrected_difference(*runs, self.root, file))

    def sample(
        self,
        before: int | str,
        after: int | str,
        out: FilePath = "queue.csv",
        *,
        size: int = 100,
        metric: str | None = None,
        seed: int = 0,
    ) -> Queue:
        """Choose pairs of two runs' answers to label, so that `diff` can correct the judge.

        Args:
            before: One run.
            after: The other.
            out: The new queue. Its cases are written beside it, as `queue.cases.jsonl`.
            size: How many answers to label, which is twice the number of pairs.
            metric: Whose verdicts people will check. By default, those of all metrics together.
            seed: Another seed gives another sample.
        """
        versions = Versions(self.load(before), self.load(after), metric, self.root)
        return versions.sample(size, seed, Path(out))

    def rates(self, judge: str | None = None) -> RateHistory:
        """The stored estimates of pass rates, each series in order, with its flags.

        Args:
            judge: Only this judge's.
        """
        return rate_history(self.root, judge)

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

    def _open(self) -> AbstractContextManager[Database]:
        return closing(Database(self.root))
