"""Counting the different judges that have been measured on the held-out cases."""

from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from heapq import nsmallest
from pathlib import Path

from calibrate.calibration.result import Calibration
from calibrate.core.identity import digest
from calibrate.judging.status import lock_under
from calibrate.metrics.base import Metric
from calibrate.project.lock import Locked
from calibrate.store.calibrations import add_look, stored_looks
from calibrate.store.database import Database, StoreError

_SAMPLE = 8
"""So many test cases stand for the set, which can then grow, or its judge be renamed."""


def with_looks(
    result: Calibration, metric: Metric, root: Path, baseline: Locked | None = None
) -> Calibration:
    """The result with every look that the store or a lock knows of. Its own is stored."""
    if not result.reference.split.test:
        return result
    entries = (one for one in (lock_under(root).entry(metric), baseline) if one)
    looks = {look for one in entries for look in one.figures.get("looks", ())}
    held, codes = result.heldout, result.reference.split.codes
    own = _identity(held) if held and len(held.answered) else None
    # A store that cannot be used is reported when the run is recorded.
    with suppress(StoreError), closing(Database(root)) as database:
        if own:
            add_look(database, result.criterion, own, nsmallest(_SAMPLE, codes))
        stored = stored_looks(database, result.criterion)
        looks.update(judge for judge, cases in stored if _mostly_in(cases, codes))
    return replace(result, looks=sorted(looks | {own} if own else looks))


def _mostly_in(cases: list[str], codes: Iterable[str]) -> bool:
    return 2 * len(set(cases).intersection(codes)) >= len(cases)


def _identity(held: Calibration) -> str:
    """Code with no version is known only by the verdicts that it gives."""
    if held.version:
        return held.version
    means = held.calls.mean().round(6).tolist()
    return digest(sorted(zip(held.reference.ids, means, strict=True)))
