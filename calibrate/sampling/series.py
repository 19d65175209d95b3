"""Pass rates over time: storing them, reading them back, and flagging those that have moved."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from calibrate.core.errors import listing
from calibrate.core.times import PERIODS
from calibrate.render.display import Displayable
from calibrate.sampling.result import OWN, Flag, PassRate, Rate, Rates
from calibrate.stats.rates import Z, gap_in_errors, independent_difference
from calibrate.store.database import Database, StoreError
from calibrate.store.estimates import SeriesKey, add_estimates, stored_estimates

MOVED = 3.4
"""In standard errors. Chance gives it in about one steady year in 30."""
BASELINE = 8
"""How many of the periods before it a rate is compared with."""

Found = TypeVar("Found", bound=PassRate | Rates)


@dataclass(frozen=True)
class Series:
    """One judge's stored rates for one kind of part, oldest first."""

    judge: str
    criterion: str | None
    where: str | None
    by: str | None
    rates: Mapping[str, Rate]


@dataclass(frozen=True, repr=False)
class RateHistory(Displayable):
    """Every stored series of estimates."""

    series: Sequence[Series]


def with_moves(rates: Mapping[str, Rate]) -> dict[str, Rate]:
    """Rates in order of time, each flagged if it differs from those since the last change."""
    found, earlier = {}, list[Rate]()
    for period, rate in rates.items():
        flags = [flag for flag in rate.flags if flag.code != "rate_moved"]
        if rate.judge_rate is not None:
            if change := earlier and (_other_model(rate, earlier[-1]) or _move(rate, earlier)):
                flags += [] if change.code in (flag.code for flag in flags) else [change]
                earlier = []
            earlier = [*earlier, rate][-BASELINE:]
        found[period] = replace(rate, flags=flags)
    return found


def _other_model(rate: Rate, last: Rate) -> Flag | None:
    if not (rate.models and last.models) or list(rate.models) == list(last.models):
        return None
    text = f"Another model judged it: {listing(rate.models)}, after {listing(last.models)}."
    return Flag("another_model", text)


def _move(rate: Rate, earlier: Sequence[Rate]) -> Flag | None:
    # Periods share the labels' noise, so the judge's own rate shows a move far more sharply.
    size = sum(one.independent_cases for one in earlier)
    was = sum((one.judge_rate or 0) * one.independent_cases for one in earlier) / size
    now, last = rate.judge_rate or 0.0, earlier[-1]
    if abs(gap_in_errors(now, rate.independent_cases, was, size)) > MOVED:
        text = f"The rate moved beyond noise: the judge passes {now:.1%}, after {was:.1%}."
        return Flag("rate_moved", text)
    if rate.method == last.method == OWN:
        change = independent_difference(last, rate)
        gap = change.value or 0.0
        if abs(gap) * Z > MOVED * abs(((change.low if gap > 0 else change.high) or 0) - gap):
            said = f"people pass {rate.value:.1%}, after {last.value:.1%}"
            return Flag("rate_moved", f"The rate moved beyond noise: {said}.")
    return None


def record_rates(found: Found, root: Path, where: str = "") -> Found:
    """Add an estimate to the history, and return it with the flags that the history adds.

    It replaces an earlier estimate of the same period. A store that cannot be written is reported.
    """
    if isinstance(found, Rates):
        by, rates = found.by, dict(found.rates)
    else:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        by, rates = (
            "",
            {found.pass_rate.period or now: replace(found.pass_rate, doubts=found.doubts)},
        )
    key = SeriesKey(found.name, found.criterion or "", where, by)
    try:
        with closing(Database(root)) as database:
            add_estimates(database, key, {part: asdict(rate) for part, rate in rates.items()})
            whole = _series(key, stored_estimates(database, key.judge)[key]).rates
    except StoreError as error:
        print(f"Not added to the history: {error}", file=sys.stderr)
        return found
    rates = {part: replace(rate, flags=whole[part].flags) for part, rate in rates.items()}
    changed: Any = {"rates": rates} if by else {"pass_rate": next(iter(rates.values()))}
    return replace(found, **changed)


def rate_history(root: Path, judge: str | None = None) -> RateHistory:
    with closing(Database(root)) as database:
        return RateHistory([_series(*one) for one in stored_estimates(database, judge).items()])


def _series(key: SeriesKey, records: Mapping[str, Any]) -> Series:
    rates = {
        part: Rate(**record | {"flags": [Flag(**flag) for flag in record["flags"]]})
        for part, record in records.items()
    }
    if key.by in ("", *PERIODS):
        order = sorted(rates, key=lambda part: (len(part) if key.by else 0, part))
        rates = with_moves({part: rates[part] for part in order})
    return Series(key.judge, key.criterion or None, key.where or None, key.by or None, rates)
