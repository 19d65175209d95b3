"""What changed between two runs, and whether chance could explain it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import comb

import numpy as np

from calibrate.core.errors import listing
from calibrate.render.display import Displayable
from calibrate.store.database import Database
from calibrate.store.runs import CaseTotals, Run, case_totals

ALPHA = 0.05
_DRAWS = 20_000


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
    """The chance of a change this large if the two runs differed only by noise."""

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

    @property
    def comparable(self) -> bool:
        return not self.warnings


def diff_runs(database: Database, before: Run, after: Run) -> RunDiff:
    old, new = case_totals(database, before.id), case_totals(database, after.id)
    pairs = {name: _shared(old[name], new[name]) for name in new if name in old}
    shifts = {name: _shift(name, list(both.values())) for name, both in pairs.items() if both}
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


def p_value(cases: Iterable[tuple[int, int, int, int]]) -> float:
    """A two-sided test on (passes, repeats) before and after, by shuffling within each case.

    With one repeat it is McNemar's exact test. Cases of one pattern are drawn together, so the
    time does not grow with their number, and the seed is fixed.
    """
    rng, observed, totals = np.random.default_rng(0), 0.0, np.zeros(_DRAWS)
    for (was, n, now, m), count in sorted(Counter(cases).items()):
        passes, splits = was + now, comb(n + m, m)
        after = range(max(0, passes - n), min(m, passes) + 1)
        chances = [comb(passes, k) * comb(n + m - passes, m - k) / splits for k in after]
        totals += rng.multinomial(count, chances, _DRAWS) @ [
            k / m - (passes - k) / n for k in after
        ]
        observed += count * (now / m - was / n)
    return float((np.abs(totals) >= abs(observed) - 1e-9).sum() + 1) / (_DRAWS + 1)


def _shared(
    old: Mapping[str, CaseTotals], new: Mapping[str, CaseTotals]
) -> dict[str, tuple[CaseTotals, CaseTotals]]:
    both = ((name, (old[name], now)) for name, now in new.items() if name in old)
    return {name: (was, now) for name, (was, now) in both if was.item_id == now.item_id}


def _shift(name: str, pairs: list[tuple[CaseTotals, CaseTotals]]) -> Shift:
    rates = [sum(run.passes / run.repeats for run in side) for side in zip(*pairs, strict=True)]
    scores = [(a.score, b.score) for a, b in pairs if a.score is not None and b.score is not None]
    means = np.mean(scores, axis=0).tolist() if scores else (None, None)
    chance = p_value((a.passes, a.repeats, b.passes, b.repeats) for a, b in pairs)
    n = len(pairs)
    return Shift(name, n, rates[0] / n, rates[1] / n, means[0], means[1], chance)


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
